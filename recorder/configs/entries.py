"""The server entries of a config, whichever client it belongs to."""

from collections.abc import Iterator
from typing import NamedTuple

from recorder.configs.spans import Node


class LeftAlone(Exception):
    """An entry that cannot be changed safely. The text is the reason."""


class Entry(NamedTuple):
    path: tuple[str, ...]
    node: Node

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def label(self) -> str:
        return f"{self.name} (in {self.path[1]})" if self.path[0] == "projects" else self.name


_SECTIONS = [
    ("mcpServers",),
    ("projects", "*", "mcpServers"),  # Claude Code
    ("servers",),  # VS Code
    ("mcp", "servers"),  # VS Code's settings.json
    ("mcp_servers",),  # Codex
]


def find_entries(root: Node) -> list[Entry]:
    return [entry for section in _SECTIONS for entry in _under(root, (), (*section, "*"))]


def _under(node: Node, path: tuple[str, ...], rest: tuple[str, ...]) -> Iterator[Entry]:
    if not isinstance(node.value, dict):
        return
    if not rest:
        yield Entry(path, node)
    elif rest[0] == "*" or node.value.get(rest[0]):
        for name, member in node.members.items():
            if rest[0] in ("*", name):
                yield from _under(member, (*path, name), rest[1:])
