"""Text as tools show it: in colours, and behind the margin of `cat -n`, `grep`, a diff or blame."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

from recorder.redaction.lazy import lazy
from recorder.redaction.values import SecretSpan

LONGEST_LINE = 2000
"""How far a line is searched for its ends, from a place within it."""

_ESCAPE = 0x1B
_COLOUR = lazy(rb"(\x1b\[[\d;]*+[mK])")
_NUMBER = rb"\ *+\d++(?:\t|\xe2\x86\x92|:|-(?!\d\d-)|\ ?\|)"
_FILE_AND_NUMBER = rb"[\w./~@\\-]{1,200}?(?::\d++:|(?<=[A-Za-z])-\d++-)"
_FILE = rb"[\w~@-]*+[./][\w./~@-]++:(?!//)"
_BLAME = rb"\^?[\da-f]{7,40}+ (?:\S++ ++)?\([^()\n]{20,100}+(?<=\d)\)"
MARGIN = b"(?:%b|%b|%b)?[-+]?[ \\t]*+" % (_NUMBER, _FILE_AND_NUMBER, _FILE)
"""A pattern for all that may stand before the text of a line."""
# The mark of a diff counts as indentation, as the blank of an unchanged line does. A BOM does not.
_MARGINS = [
    lazy(rb"(%b)[-+]?((?:\xef\xbb\xbf)?)[ \t]*+" % margin)
    for margin in (_BLAME, _NUMBER, _FILE_AND_NUMBER, _FILE, b"")
]


class ShownLine(NamedTuple):
    """Offsets in the whole text: the line's start, its own first column, its text, and its end."""

    start: int
    column: int
    text: int
    end: int
    margin: re.Pattern[bytes]
    """The lines around it have the same kind of margin."""

    @property
    def indent(self) -> int:
        return self.text - self.column


def line_at(data: bytes, at: int) -> ShownLine:
    """The line with the offset `at`, which is past its margin."""
    limit = max(0, at - LONGEST_LINE)
    start = data.rfind(b"\n", limit, at) + 1 or limit
    margin = next(margin() for margin in _MARGINS if margin().match(data, start, at))
    end = data.find(b"\n", at, at + LONGEST_LINE)
    return _line(data, start, min(len(data), at + LONGEST_LINE) if end < 0 else end, margin)


def following(data: bytes, line: ShownLine) -> Iterator[ShownLine]:
    start = data.find(b"\n", line.end, line.end + 2) + 1
    while 0 < start < len(data):
        end = data.find(b"\n", start)
        yield _line(data, start, len(data) if end < 0 else end, line.margin)
        start = end + 1


def preceding(data: bytes, line: ShownLine) -> Iterator[ShownLine]:
    while data.endswith(b"\n", 0, line.start):
        line = _line(data, data.rfind(b"\n", 0, line.start - 1) + 1, line.start - 1, line.margin)
        yield line


def _line(data: bytes, start: int, end: int, margin: re.Pattern[bytes]) -> ShownLine:
    end -= data.endswith(b"\r", start, end)
    if (found := margin.match(data, start, end)) is None:
        return ShownLine(start, start, start, end, margin)
    return ShownLine(start, found.end(1) + len(found[2]), found.end(), end, margin)


def in_both_views(find: Callable[[bytes], list[SecretSpan]], data: bytes) -> list[SecretSpan]:
    """What `find` sees in the text, and what it sees there once the colours are taken out."""
    if b"\0-" in data:  # a process's arguments, as /proc has them
        return find(data) + in_both_views(find, data.replace(b"\0", b" "))
    if _ESCAPE not in data:
        return find(data)
    parts = _COLOUR().split(data)
    ends = list(accumulate(map(len, parts[::2])))
    shifts = list(accumulate(map(len, parts[1::2]), initial=0))

    def place(at: int) -> int:
        return at + shifts[bisect_right(ends, at)]

    spans = find(b"".join(parts[::2]))
    return find(data) + [SecretSpan(place(a), place(z - 1) + 1, secret) for a, z, secret in spans]
