"""The server entries of a config, whichever client it belongs to."""

from collections.abc import Iterator
from typing import NamedTuple

from recorder.configs.spans import Node


class LeftAlone(Exception):
    """An entry that cannot be changed safely. The text is the reason."""


class EntryForm(NamedTuple):
    """How a client spells a local server."""

    command: str = "command"
    args: str = "args"
    env: str = "env"
    type: str = "stdio"

    @property
    def is_one_list(self) -> bool:
        return self.command == self.args


OPENCODE = EntryForm(args="command", env="environment", type="local")
GOOSE = EntryForm(command="cmd", env="envs")
_OLDER_ZED = EntryForm(command="path")


class Entry(NamedTuple):
    path: tuple[str, ...]
    node: Node
    form: EntryForm = EntryForm()

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def label(self) -> str:
        return f"{self.name} (in {self.path[1]})" if self.path[0] == "projects" else self.name

    @property
    def args(self) -> Node:
        return self.node.members[self.form.args]

    @property
    def words(self) -> list[Node]:
        """The program and its arguments. Empty unless the entry has a list of them."""
        members = self.node.members
        if not isinstance(self.node.value.get(self.form.args), list):
            return []
        if self.form.is_one_list:
            return self.args.parts
        if self.form.command not in members:
            return []
        return [members[self.form.command], *self.args.parts]


_SECTIONS = [
    ("mcpServers",),
    ("projects", "*", "mcpServers"),  # Claude Code
    ("servers",),  # VS Code
    ("mcp", "servers"),  # VS Code's settings.json, and opencode 2
    ("mcp",),  # opencode 1
    ("mcp_servers",),  # Codex
    ("context_servers",),  # Zed
    ("extensions",),  # Goose
]


def find_entries(root: Node) -> list[Entry]:
    entries = []
    for section in _SECTIONS:
        for path, node in _under(root, (), (*section, "*")):
            fields = node.value
            is_typed = path[0] == "mcp" and fields.get("type") in ("local", "remote")
            if is_typed or (section == ("mcp",) and fields.keys() & {"command", "url"}):
                entries.append(Entry(path, node, OPENCODE))
            elif path[0] == "extensions" and fields.keys() & {"cmd", "uri"}:
                entries.append(Entry(path, node, GOOSE))
            elif path[0] == "context_servers" and isinstance(fields.get("command"), dict):
                entries.append(Entry(path, node.members["command"], _OLDER_ZED))
            elif section not in (("mcp",), ("extensions",)):  # these hold other things too
                entries.append(Entry(path, node))
    return entries


def _under(
    node: Node, path: tuple[str, ...], rest: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Node]]:
    if isinstance(node.value, list) and path == ("mcpServers",):  # Continue
        for item in node.parts:
            if isinstance(item.value, dict) and "name" in item.value:
                yield (*path, str(item.value["name"])), item
    elif not isinstance(node.value, dict):
        return
    elif not rest:
        yield path, node
    elif rest[0] == "*" or node.value.get(rest[0]):
        for name, member in node.members.items():
            if rest[0] in ("*", name):
                yield from _under(member, (*path, name), rest[1:])
