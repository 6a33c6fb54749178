"""Lines as tools show them: behind the margin of `cat -n`, `grep`, a diff, blame or a log."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from recorder.redaction.lazy import lazy

LONGEST_LINE = 2000
"""How far a line is searched for its ends, from a place within it."""

_NUMBER = rb"\ *+\d++(?:\t|\xe2\x86\x92|:|-(?!\d\d-)|\ ?\|)"
_FILE_AND_NUMBER = rb"[\w./~@\\-]{1,200}?(?::\d++:|(?<=[A-Za-z])-\d++-)"
_FILE = rb"[\w~@-]*+[./][\w./~@-]++:(?!//)"
_BLAME = rb"\^?[\da-f]{7,40}+ (?:\S++ ++)?\([^()\n]{20,100}+(?<=\d)\)"
# A container's name, a time, syslog's heading or a build's step; a line's number in words.
_LOG = (
    rb"[\w.-]++(?<=[-_]\d) ++\||\d{4}-[\d-]{5}T[\d:.]++Z|\#\d++ \d++\.\d++"
    rb"|[A-Z][a-z]{2} [ \d]\d [\d:]{8} \S++ [^\s:]++:| *+L(?:ine )?\d++:"
)
MARGIN = b"(?:%b|%b|%b)?[-+]?[ \\t]*+" % (_NUMBER, _FILE_AND_NUMBER, _FILE)
"""A pattern for all that may stand before the text of a line."""
# The mark of a diff counts as indentation, as the blank of an unchanged line does. A BOM does not.
_MARGINS = [
    lazy(rb"(%b)[-+]?((?:\xef\xbb\xbf)?)[ \t]*+" % margin)
    for margin in (_BLAME, _LOG, _NUMBER, _FILE_AND_NUMBER, _FILE, b"")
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
