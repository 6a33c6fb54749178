"""Pair each value of one run with the value that stands in its place in another.

A value has one counterpart in a run, so an id that turns up where another was expected is no pair.
Nor is a value that the client supplied, or that both runs have already agreed on.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from recorder.protocol import wire
from recorder.sequences import paired
from replay.normalise.leaves import opened
from replay.normalise.shapes import Piece, as_text, is_odd, pieces, shaped, values_in
from replay.normalise.traits import prefix_of, shared_ends

_WORD_WITH_A_DIGIT = re.compile(rb"(?<![\w-])[A-Za-z_-]*+\d[\w-]*")
_SHORTEST_HIDDEN_ID = 8


class Pair(NamedTuple):
    """Two different values of one shape, in the same place."""

    old: Piece
    new: Piece

    @property
    def ends(self) -> tuple[str, str]:
        return shared_ends(self.old.text, self.new.text)

    @property
    def is_half_hidden(self) -> bool:
        """Redaction goes by looks too, so it may hide one random id and not the next."""
        return (self.old.shape == "secret") != (self.new.shape == "secret")


class Counterparts:
    def __init__(self) -> None:
        self.bound: dict[str, Pair] = {}
        """By the key of the old value. Times are not bound: two are equal only by chance."""
        self.taken: set[str] = set()
        """The keys of the new values."""
        self._origins: dict[str, str] = {}
        self._unread: deque[tuple[Any, str]] = deque()

    def saw(self, old: Any, step: str = "") -> None:
        """The first run's answer to a step, or else a request. It is read only if it has to be."""
        self._unread.append((old, step))

    def origin(self, key: str) -> str | None:
        """The step whose answer first held a value. Empty if the client supplied it."""
        while self._unread:
            old, step = self._unread.popleft()
            for each in values_in(old):
                self._origins.setdefault(each, step)
        return self._origins.get(key)

    def pairs(
        self, old: Any, new: Any, reshaped: Callable[[Pair], Pair] = Pair._make
    ) -> list[Pair]:
        """The values that differ between two answers. Binds those that can be counterparts."""
        differing = (reshaped(Pair(a, b)) for a, b in self._differing(old, new) if a.text != b.text)
        found = [*{(p.old.key, p.new.key): p for p in differing if _is_pair(*p)}.values()]
        unbound = [p for p in found if p.old.shape != "time" and p.old.key not in self.bound]
        before, after = (values_in(old), values_in(new)) if unbound else ({}, {})
        for pair in unbound:
            a, b = pair.old.key, pair.new.key
            has_moved = a in after or b in before
            is_new = self.origin(a) is None and (self.origin(b) is None or b in self.bound)
            if is_new and not (has_moved or a in self.bound or b in self.taken):
                self.bound[a] = pair
                self.taken.add(b)
        return found

    def is_bound(self, pair: Pair) -> bool:
        bound = self.bound.get(pair.old.key)
        return bound is not None and bound.new.key == pair.new.key

    def _differing(self, old: Any, new: Any) -> Iterator[tuple[Piece, Piece]]:
        todo = [("", old, new)]
        while todo:
            key, old, new = todo.pop()
            if isinstance(old, str):
                if old == new:
                    continue
                old = opened(old)
            new = opened(new) if isinstance(new, str) else new
            if isinstance(old, dict) and isinstance(new, dict):
                for a, b in reversed(self._names(old, new)):
                    todo.append((a, old[a], new[b]))
                    if a != b:
                        todo.append(("", a, b))
            elif isinstance(old, list) and isinstance(new, list):
                todo += [(key, a, b) for a, b in reversed(_items(old, new))]
            elif (before := as_text(key, old)) and (after := as_text(key, new)):
                yield from _lined_up(key, before, after)

    def _names(self, old: wire.Json, new: wire.Json) -> list[tuple[str, str]]:
        """Keys side by side. They may be ids or times themselves."""
        if old.keys() == new.keys() and self.bound.keys().isdisjoint(old):
            return [(name, name) for name in old]
        renamed = {a: self.bound[a].new.text if a in self.bound else a for a in old}
        both = {a: b for a, b in renamed.items() if b in new}
        taken = set(both.values())
        gone = (a for a in old if a not in both and shaped("", a))
        come = (b for b in new if b not in taken and shaped("", b))
        return [*both.items(), *zip(gone, come, strict=False)]


def _items(old: list[Any], new: list[Any]) -> list[tuple[Any, Any]]:
    if len(old) == len(new):
        return list(zip(old, new, strict=True))
    gists = ([_WORD_WITH_A_DIGIT.sub(b"", wire.canonical(x)) for x in side] for side in (old, new))
    return [(old[i], new[j]) for i, j in paired(*gists) if i is not None and j is not None]


def _lined_up(key: str, old: str, new: str) -> Iterator[tuple[Piece, Piece]]:
    was, now = shaped(key, old), shaped(key, new)
    if _frame(old, was) == _frame(new, now):
        return zip(was, now, strict=True)
    before, after = pieces(key, old), pieces(key, new)
    shared = {each.text for each in before} & {each.text for each in after}
    gists = (
        [each.text if each.shape == "word" or each.text in shared else each.shape for each in side]
        for side in (before, after)
    )
    return ((before[i], after[j]) for i, j in paired(*gists) if i is not None and j is not None)


def _frame(text: str, values: tuple[Piece, ...]) -> list[str]:
    """The text between the values."""
    parts, done = [], 0
    for each in values:
        parts.append(text[done : each.start])
        done = each.end
    return [*parts, text[done:]]


def _is_pair(old: Piece, new: Piece) -> bool:
    shapes = {old.shape, new.shape}
    if shapes.isdisjoint(("id", "word")):
        return len(shapes) == 1
    if shapes == {"id", "secret"}:
        return min(len(old.text), len(new.text)) >= _SHORTEST_HIDDEN_ID
    prefixes = prefix_of(old.text), prefix_of(new.text)
    if shapes == {"id"} and prefixes[0] == prefixes[1]:
        return True
    # By chance, a random id may have only letters or only digits, or open as a prefix does.
    if not shapes <= {"id", "number", "word"} or len(old.text) != len(new.text):
        return False
    if prefixes[0] != prefixes[1]:
        return len(prefixes[0]) != len(prefixes[1]) and is_odd(old.text) and is_odd(new.text)
    tails = [each.text.removeprefix(prefixes[0]) for each in (old, new)]
    is_unrelated = sum(map(str.__eq__, *tails)) < len(tails[0]) // 2
    return "id" in shapes or (is_unrelated and any(map(is_odd, tails)))
