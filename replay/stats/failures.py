"""Failed calls, grouped by cause.

A cause is the opening of an error, less its numbers and the words that it echoes from the call.
What follows the opening, such as a quoted file, differs from one failure to the next.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from recorder.protocol.answers import error_text, without_echoes
from recorder.protocol.wire import Message

_OPENING_CHARACTERS = 240
_SHORTEST_OPENING = 16
_QUOTE_BEGINS = re.compile(r"(?<=:) *\r?\n|\r?\n\s*\n")
_CAUSES_COMPARED = 20
_NUMBER = re.compile(r"(?i)(\b(?:code|status|http|errno)\W{1,3}\d{1,3}\b)|\b(?=\w*\d)\w+")
_BLANKS = re.compile(r"\*(?:\W*\*)+")


class Place(Struct, frozen=True, gc=False):
    """A tool call, numbered from 0 as in `replay --json`."""

    session: str
    call: int


class Failure(Struct):
    tool: str
    outcome: str
    """`error`, or `refused` by the proxy."""
    cause: str
    example: str
    example_at: Place
    count: int = 0


class Failures:
    def __init__(self) -> None:
        self._by_shape: dict[tuple[str, str, str], Failure] = {}

    def add(self, tool: str, outcome: str, answer: Message, arguments: Any, place: Place) -> None:
        opening = _opening(answer)
        shape = _shape(opening, arguments)
        key = tool, outcome, shape
        if key not in self._by_shape:
            self._by_shape[key] = Failure(*key, opening, place)
        self._by_shape[key].count += 1

    def shapes(self) -> list[Failure]:
        return list(self._by_shape.values())

    def include(self, shapes: Iterable[Failure]) -> None:
        for failure in shapes:
            key = failure.tool, failure.outcome, failure.cause
            self._by_shape.setdefault(key, replace(failure, count=0)).count += failure.count

    def causes(self) -> list[Failure]:
        return [joined(group) for group in grouped(self._by_shape.values())]


def _shape(text: str, arguments: Any) -> str:
    """With `*` for echoed words and for numbers, but `status 404` and `status 500` stay apart."""
    shape = _NUMBER.sub(lambda number: number[1] or "*", without_echoes(text, arguments))
    return _BLANKS.sub("*", shape)


def grouped(failures: Iterable[Failure]) -> list[list[Failure]]:
    """The failures of each cause, the commonest first.

    A word of the server's own that happens to be in the arguments is blanked too, and would split
    a cause. So two shapes are one cause if each fits the other's example.
    """
    by_tool: defaultdict[tuple[str, str], dict[str, list[Failure]]] = defaultdict(dict)
    for new in sorted(failures, key=lambda failure: -failure.count):
        groups = by_tool[new.tool, new.outcome]
        alike = (
            shape
            for shape, group in islice(groups.items(), _CAUSES_COMPARED)
            if _fits(shape, new.example) and _fits(new.cause, group[0].example)
        )
        groups.setdefault(next(alike, new.cause), []).append(new)
    every = (group for groups in by_tool.values() for group in groups.values())
    return sorted(every, key=lambda group: -sum(failure.count for failure in group))


def joined(group: list[Failure]) -> Failure:
    """A group as one failure, under the shape that has the most left of the text."""
    cause = max((failure.cause for failure in group), key=len)
    return replace(group[0], cause=cause, count=sum(failure.count for failure in group))


def _opening(answer: Message) -> str:
    text = error_text(answer)
    if "Traceback (most recent call last):" in text:  # which ends with its cause
        text = text.rstrip().rpartition("\n")[2]
    quote = _QUOTE_BEGINS.search(text, _SHORTEST_OPENING, _OPENING_CHARACTERS)
    return " ".join(text[: quote.start() if quote else _OPENING_CHARACTERS].split())


def _fits(shape: str, text: str) -> bool:
    """Whether the text is the shape with something in place of each `*`."""
    parts = shape.split("*")
    if len(parts) == 1 or not (text.startswith(parts[0]) and text.endswith(parts[-1])):
        return shape == text
    at = len(parts[0])
    for part in parts[1:-1]:
        at = text.find(part, at)
        if at < 0:
            return False
        at += len(part)
    return at <= len(text) - len(parts[-1])
