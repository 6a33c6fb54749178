"""Folders that differ between machines: the one mapping, for verify, snapshots and the mock."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from recorder.core.events import Start
from recorder.errors import UserError
from recorder.protocol import wire
from recorder.terminal import printable
from recorder.transports.connect import Upstream
from replay.normalise.leaves import holds_any, replaced

Places = Mapping[str, str]
"""A folder for each name, such as `${root}`."""
Pairs = Iterable[tuple[str, str]]

HOME_VARIABLE = "USERPROFILE" if os.name == "nt" else "HOME"
_TEMP_ROOTS = [
    re.escape(tempfile.gettempdir()),
    r"(?:/private)?/tmp",
    r"(?:/private)?/var/folders/[^/\s]+/[^/\s]+/T",
    r"[A-Za-z]:\\(?:Users\\[^\\\n]{1,64}\\AppData\\Local|Windows)\\Temp",
]
TEMP_PATH = re.compile(
    rf"(?<![\w.~}}-])({'|'.join(_TEMP_ROOTS)})(?:[/\\][\w.@+~%-]*[\w@+~%-]){{1,64}}"
)
TEMP_HINTS = {"/tmp", "/var/folders/", "\\Temp", tempfile.gettempdir()}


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
        # A word of a folder, with the slash before it, is there at any depth of escaping.
        changed = (old.encode(errors="replace") for old, new in self._new.items() if old != new)
        self._hints = {max(re.findall(rb"[/\\]?\w*", old), key=len) for old in changed}
        folders = "|".join(map(re.escape, sorted(self._new, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![\w.~}}-])(?:{folders})(?![\w-]|\.\w)")

    def __call__(self, value: Any) -> Any:
        may_hold_one = self._hints and holds_any(wire.dump(value), self._hints)
        return replaced(value, self._leaf) if may_hold_one else value

    def _leaf(self, _key: str, leaf: Any) -> Any:
        if not isinstance(leaf, str):
            return leaf
        return self._pattern.sub(lambda match: self._new[match[0]], leaf)


def _in_uri(folder: str) -> str:
    start = "file:///" if folder[1:2] == ":" else "file://"  # a drive follows a third slash
    return start + quote(folder.replace("\\", "/"), "/:${}", errors="replace")


def parse_maps(maps: Iterable[str]) -> list[tuple[str, str]]:
    """The values of `--map`."""
    pairs = []
    for each in maps:
        old, _, new = (part.rstrip("/\\") for part in each.partition("="))
        if not (old and new):
            raise UserError(f"--map takes two folders as OLD=NEW, not '{printable(each)}'.")
        pairs.append((old, os.path.abspath(new) if new.startswith(".") else new))
    return pairs


def places_of(start: Start) -> dict[str, str]:
    """A recording's folders. A log of format 1 has no working folder and no home."""
    return _places(start.cwd, start.home, start.command)


def here(server: Upstream | None = None) -> dict[str, str]:
    """This process's folders, or those of a server that it starts."""
    server = server or Upstream()
    home = server.env.get(HOME_VARIABLE) or os.path.expanduser("~")
    return _places(os.path.realpath(server.cwd or "."), home, server.command)


def _places(cwd: str | None, home: str | None, command: Sequence[str]) -> dict[str, str]:
    """A desktop app starts its servers in `/` or in the home, and neither is a project.

    A temp folder on the command line is a fixture's, and has another name each time.
    """
    named = {"${root}": cwd if cwd != home else None, "${home}": home}
    places = {name: path for name, path in named.items() if path and os.path.basename(path)}
    project = PathMap(places.items())
    given = (path for path in reversed(folders_in(command)) if project.back(path) == path)
    for number, path in enumerate(filter(TEMP_PATH.match, given), 1):
        places[f"${{tmp{number if number > 1 else ''}}}"] = path
    return places


def folders_in(command: Sequence[str]) -> list[str]:
    """The absolute paths among a command's arguments. For a file, its folder."""
    paths = (word.rpartition("=")[2].rstrip("/\\") for word in command[1:])
    return [os.path.dirname(p) if os.path.splitext(p)[1] else p for p in paths if os.path.isabs(p)]


def between(recorded: Places, live: Places, maps: Iterable[str] = ()) -> PathMap:
    """From a recording's folders to this machine's. What the user mapped comes first."""
    unasked = ((folder, live.get(name, folder)) for name, folder in recorded.items())
    return PathMap([*parse_maps(maps), *unasked])


def by_name(recorded: Places, live: Places, maps: Iterable[str] = ()) -> PathMap:
    """From the names that a snapshot has for folders, to the folders of either run.

    A name that the recording lacks is not used, so that both runs write a folder alike.
    """
    live = {name: folder for name, folder in live.items() if name in recorded}
    named = PathMap(recorded.items()).back
    mapped = ((named(old), new) for old, new in parse_maps(maps))
    return PathMap([*mapped, *live.items(), *recorded.items()])
