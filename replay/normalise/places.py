"""Folders that differ between machines: the one mapping, for verify, snapshots and the mock."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from recorder.core.events import Start
from recorder.errors import UserError
from recorder.terminal import printable
from replay.normalise.leaves import replaced

Places = Mapping[str, str]
"""A folder for each name, such as `${root}`."""
Pairs = Iterable[tuple[str, str]]


class PathMap:
    """Replaces whole folders wherever text holds them, also in a `file:` URI. The longest wins,
    and of two pairs for one folder the first."""

    def __init__(self, pairs: Pairs = ()) -> None:
        self.pairs = [*pairs]
        self.forward = _Rewriter(self.pairs)
        self.back = _Rewriter((new, old) for old, new in self.pairs)


class _Rewriter:
    def __init__(self, pairs: Pairs) -> None:
        self._new: dict[str, str] = {}
        for old, new in pairs:
            self._new.setdefault(old, new)
            self._new.setdefault(_in_uri(old), _in_uri(new))
        self._is_needed = any(old != new for old, new in self._new.items())
        folders = "|".join(map(re.escape, sorted(self._new, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![\w.~}}-])(?:{folders})(?![\w-]|\.\w)")

    def __call__(self, value: Any) -> Any:
        return replaced(value, self.leaf) if self._is_needed else value

    def leaf(self, _key: str, leaf: Any) -> Any:
        if not (self._is_needed and isinstance(leaf, str)):
            return leaf
        return self._pattern.sub(lambda match: self._new[match[0]], leaf)


def _in_uri(folder: str) -> str:
    return "file://" + quote(folder.replace("\\", "/"), "/:${}", errors="replace")


def parse_maps(maps: Iterable[str]) -> list[tuple[str, str]]:
    """The values of `--map`."""
    pairs = []
    for each in maps:
        old, _, new = (part.rstrip("/\\") for part in each.partition("="))
        if not (old and new):
            raise UserError(f"--map takes two folders as OLD=NEW, not '{printable(each)}'.")
        pairs.append((old, os.path.abspath(new) if new.startswith(".") else new))
    return pairs


def places_of(start: Start) -> Places:
    """A recording's working folder and home. A log of format 1 has neither."""
    return _places(start.cwd, start.home)


def here() -> Places:
    return _places(os.getcwd(), os.path.expanduser("~"))


def _places(cwd: str | None, home: str | None) -> Places:
    """A desktop app starts its servers in `/` or in the home, and neither is a project."""
    named = {"${root}": cwd if cwd != home else None, "${home}": home}
    return {name: path for name, path in named.items() if path and os.path.basename(path)}


def between(recorded: Places, live: Places, maps: Iterable[str] = ()) -> PathMap:
    """From a recording's folders to this machine's. What the user mapped comes first."""
    unasked = ((folder, live.get(name, folder)) for name, folder in recorded.items())
    return PathMap([*parse_maps(maps), *unasked])
