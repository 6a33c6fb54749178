"""Where two JSON values differ. Nothing here changes its input, or recurses on its depth."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, Struct

from recorder.protocol import wire
from recorder.protocol.paths import Path, held_json, spell
from recorder.sequences import align, shared_length
from recorder.terminal import printable

ABSENT: Any = UNSET
"""The side of a difference that has nothing at that path."""

_SHOWN = 80


class Difference(Struct, frozen=True):
    """One place where two values differ. A side that has nothing there is `ABSENT`."""

    path: Path
    old: Any
    new: Any

    def __str__(self) -> str:
        start = 0
        if isinstance(self.old, str) and isinstance(self.new, str):
            shared = shared_length(self.old, self.new)
            if shared > _SHOWN * 2 // 3:
                start = shared - _SHOWN // 3
        old, new = brief(self.old, start), brief(self.new, start)
        if self.old is ABSENT:
            change = f"added {new}"
        elif self.new is ABSENT:
            change = f"removed {old}"
        else:
            change = f"{old} -> {new}"
        return f"{printable(spell(self.path))}: {change}" if self.path else change


def brief(value: Any, start: int = 0) -> str:
    """A value as one short line that is safe to print. A string is shown from `start` on."""
    if value is ABSENT:
        return "nothing"
    text = wire.dump("..." + value[start:] if start else value).decode()
    return printable(text if len(text) <= _SHOWN else text[:_SHOWN] + "...")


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
