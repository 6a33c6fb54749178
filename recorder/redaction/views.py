"""Text as tools show it: coloured, misread, or behind the margin of `cat -n`, `grep` or a diff."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from recorder.redaction.dumps import in_dump
from recorder.redaction.lazy import lazy
from recorder.redaction.values import SecretSpan

LONGEST_LINE = 2000
"""How far a line is searched for its ends, from a place within it."""

_ESCAPE = 0x1B
_COLOUR = lazy(rb"\x1b\[[\d;]*+[mK]")
# A server that reads a UTF-16 file as UTF-8 gives a NUL with each letter, and a garbled BOM.
_UTF16 = lazy(rb"\0\w\0\w\0\w\0")
_UTF16_FILLER = lazy(rb"\0|\xef\xbf\xbd\xef\xbf\xbd|\xc3\xbf\xc3\xbe")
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


def in_each_view(find: Callable[[bytes], list[SecretSpan]], data: bytes) -> list[SecretSpan]:
    """What `find` sees in the text, and in the text that it stands for, if it is in disguise."""
    spans = find(data)
    if 0 in data and _UTF16().search(data):
        spans = spans + _without(_UTF16_FILLER(), find, data)
    if b"\0-" in data:  # a process's arguments, as /proc has them
        data = data.replace(b"\0", b" ")
        spans = spans + find(data)
    if _ESCAPE in data:
        spans = spans + _without(_COLOUR(), find, data)
    return [*spans, *in_dump(partial(in_each_view, find), data)]


def _without(
    noise: re.Pattern[bytes], find: Callable[[bytes], list[SecretSpan]], data: bytes
) -> list[SecretSpan]:
    """What `find` sees once the noise is taken out, at its place in the whole."""
    spans = find(noise.sub(b"", data))
    places, shift, gaps = {}, 0, noise.finditer(data)
    gap = next(gaps, None)
    for at in sorted({at for start, end, _ in spans for at in (start, end - 1)}):
        while gap and gap.start() <= at + shift:
            shift, gap = shift + len(gap[0]), next(gaps, None)
        places[at] = at + shift
    return [SecretSpan(places[start], places[end - 1] + 1, secret) for start, end, secret in spans]
