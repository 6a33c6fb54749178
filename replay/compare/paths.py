"""Paths into JSON values: how they are spelled, which ones to ignore, and where two values differ.

A path runs on into a string that holds a JSON object or array, so `content[0].text.rows` is the
key `rows` of the JSON in a result's first text block. No function here changes its input, and
none recurses on a value's depth.
"""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from os.path import commonprefix
from typing import Any

from msgspec import UNSET, Struct

from recorder.errors import UserError
from recorder.protocol import wire
from recorder.terminal import printable
from replay.compare.alignment import align

Path = tuple[str | int, ...]

ABSENT: Any = UNSET
"""The side of a difference that has nothing at that path."""

_PLAIN_KEY = re.compile(r'[^\s.\[\]"*?]+')
_STEP = r'\[(\d+|\*)\]|\[("(?:[^"\\]|\\.)*")\]|(?:^|(?<=.)\.)([^.\[\]"]+)'
_OPENS_JSON = re.compile(r"\s*[\[{]")
_SHOWN = 80


def spell(path: Path) -> str:
    """`("a", 0, "b.c")` as `a[0]["b.c"]`, which `Ignored` reads back."""
    steps = (
        f".{step}" if isinstance(step, str) and _PLAIN_KEY.fullmatch(step) else f"[{_json(step)}]"
        for step in path
    )
    return "".join(steps).removeprefix(".")


def held_json(value: Any) -> Any:
    """The object or array that a string holds. None for any other string or value."""
    if not (isinstance(value, str) and _OPENS_JSON.match(value)):
        return None
    try:
        return wire.load(value.encode(errors="backslashreplace"))
    except ValueError:
        return None


def members(value: Any) -> Iterable[tuple[Any, Any]]:
    """The steps that lead out of an object or array, each with what it leads to."""
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()


_Globs = tuple[str, ...]


class Ignored:
    """The paths that a user left out, with all that lies under them.

    `*` is any one key or index, or part of a key. `**` is any number of steps.
    """

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._patterns = _skipping_stars(map(_parse, patterns))

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def without(self, value: Any) -> Any:
        """The value less its ignored keys. An ignored array item becomes null, so that the others
        keep their index. Text that lost part of its JSON is spelled anew."""
        root = [value]
        todo: list[tuple[Any, Any, set[_Globs]]] = [(root, 0, self._patterns)] if self else []
        texts = []
        while todo:
            parent, at, patterns = todo.pop()
            item = parent[at]
            if held := held_json(item):
                texts.append((parent, at, item, wire.canonical(held)))
                item = held
            if not isinstance(item, dict | list):
                continue
            parent[at] = copy = item.copy()
            for step, _ in members(item):
                left = _after(patterns, step)
                if () not in left:
                    todo += [(copy, step, left)] if left else []
                elif isinstance(copy, dict):
                    del copy[step]
                else:
                    copy[step] = None
        for parent, at, text, before in reversed(texts):
            after = wire.canonical(parent[at])
            parent[at] = text if after == before else after.decode()
        return root[0]


def _parse(pattern: str) -> _Globs:
    try:
        if not re.fullmatch(f"(?:{_STEP})+", pattern):
            raise ValueError(pattern)
        return tuple(
            re.sub(r"[*?\[]", r"[\g<0>]", wire.load(quoted.encode())) if quoted else index or key
            for index, quoted, key in re.findall(_STEP, pattern)
        )
    except ValueError:
        raise UserError(
            f"'{printable(pattern)}' is not a path. "
            'Paths look like arguments.text, result.rows[*].id, **.etag or result["a.b"].'
        ) from None


def _skipping_stars(patterns: Iterable[_Globs]) -> set[_Globs]:
    """The patterns, and what is left of each when a leading `**` stands for no step."""
    found = set()
    for pattern in patterns:
        found.add(pattern)
        while pattern[:1] == ("**",):
            found.add(pattern := pattern[1:])
    return found


def _after(patterns: set[_Globs], step: str | int) -> set[_Globs]:
    """What is left of the patterns that take this step."""
    return _skipping_stars(
        pattern if pattern[0] == "**" else pattern[1:]
        for pattern in patterns
        if pattern and fnmatchcase(str(step), pattern[0])
    )


class Difference(Struct, frozen=True):
    """One place where two values differ. A side that has nothing there is `ABSENT`."""

    path: Path
    old: Any
    new: Any

    def __str__(self) -> str:
        start = 0
        if isinstance(self.old, str) and isinstance(self.new, str):
            shared = len(commonprefix([self.old, self.new]))  # noqa: RUF071, for this is text
            start = shared - _SHOWN // 3 if shared > _SHOWN * 2 // 3 else 0
        old, new = brief(self.old, start), brief(self.new, start)
        if self.old is ABSENT or self.new is ABSENT:
            change = f"added {new}" if self.old is ABSENT else f"removed {old}"
        else:
            change = f"{old} -> {new}"
        return f"{printable(spell(self.path))}: {change}" if self.path else change


def brief(value: Any, start: int = 0) -> str:
    """A value as one short line that is safe to print. A string is shown from `start` on."""
    if value is ABSENT:
        return "nothing"
    text = _json("..." + value[start:] if start else value)
    return printable(text if len(text) <= _SHOWN else text[:_SHOWN] + "...")


def _json(value: Any) -> str:
    return wire.dump(value).decode()


def differences(old: Any, new: Any) -> Iterator[Difference]:
    """The deepest places where two values differ, in document order; none if they are equal.

    Key order and the spelling of numbers do not count, and `true` is not `1`. An item put into
    an array, or taken out, is one difference. Items go by their old index, if they have one.
    """
    todo = [Difference((), old, new)]
    while todo:
        here = todo.pop()
        if not _same(here.old, here.new):
            inside = list(_pairs(here.old, here.new))
            todo += (Difference((*here.path, step), a, b) for step, a, b in reversed(inside))
            if not inside:
                yield here


def _same(old: Any, new: Any) -> bool:
    if old is ABSENT or new is ABSENT:
        return False
    if isinstance(old, str):
        return bool(old == new)
    return wire.canonical(old) == wire.canonical(new)


def _pairs(old: Any, new: Any) -> Iterator[tuple[str | int, Any, Any]]:
    """The members of two unequal values, side by side; none if they cannot be taken apart."""
    if isinstance(old, str) and isinstance(new, str):
        old, new = held_json(old), held_json(new)
        if _same(old, new):
            return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield key, old.get(key, ABSENT), new.get(key, ABSENT)
    elif isinstance(old, list) and isinstance(new, list):
        for gone, come in align(list(map(wire.canonical, old)), list(map(wire.canonical, new))):
            yield from ((i, old[i], new[j]) for i, j in zip(gone, come, strict=False))
            yield from ((i, old[i], ABSENT) for i in gone[len(come) :])
            yield from ((j, ABSENT, new[j]) for j in come[len(gone) :])
