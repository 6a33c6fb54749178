"""Text in the rows of a dump: `xxd`, `hexdump`, `od`, `tcpdump -X`, `curl --trace`."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction.lazy import lazy
from recorder.redaction.values import SecretSpan

_FIRST_CELLS = rb"(?::? +(?:[\da-fA-F]{2} ?){4} [\da-fA-F]{2}|(?:  +\S{1,3}| \d{3}){4} )"
_AT_OFFSET = rb"000(?:0[\da-f]*|\d{4})" + _FIRST_CELLS
CUE = rb'%b|(?:^|")%b' % (_AT_OFFSET, _FIRST_CELLS)
"""A row with its offset, or a text that starts with a row, as that of `od -An` does."""

_HAS_OFFSETS, _HAS_NONE = lazy(_AT_OFFSET), lazy(_FIRST_CELLS)
_OFFSET = rb"(?m)^(?:[^\n]{0,200}?\b(?:0x)?0[\da-f]{3,15}+(?P<colon>:)?)?"
_GROUP = rb"(?:[\da-fA-F]{2}){1,4}+(?!\S)"
_HEX_ROW = lazy(
    _OFFSET + rb" {1,9}+(?P<row>(?P<cells>%b(?:  ?%b){0,63}+)[^\r\n]*+)" % (_GROUP, _GROUP)
)
_CELL = rb"   [ -~]|  \\[0abfnrtv]| [0-3][0-7][0-7]"
_CHARACTER_ROW = lazy(_OFFSET + rb" ??(?P<row>(?:%b){1,64}+)(?=\r?$)" % _CELL)
# The bytes of a binary file would read as generated passwords. NUL is kept, for UTF-16.
_AS_TEXT = bytes(each if each in b"\0\t\r" or 32 <= each < 127 else 10 for each in range(256))
_UNPRINTED = {b"": b" ", b"\\0": b"\0", b"\\t": b"\t", b"\\r": b"\r"}


def in_dump(find: Callable[[bytes], list[SecretSpan]], data: bytes) -> Iterator[SecretSpan]:
    """Each row that has part of a secret. Its offset stays."""
    if not (_HAS_NONE().match(data) or _HAS_OFFSETS().search(data)):
        return
    for pattern, decode in ((_HEX_ROW(), _from_hex), (_CHARACTER_ROW(), _from_characters)):
        text, starts, rows, done = bytearray(), [], [], 0
        for row in pattern.finditer(data):
            # `od` prints each of its formats on a line of its own.
            between = data[done : row.start()]
            if between.count(b"\n") > 2 or PLACEHOLDER_START in between:
                text += b"\n"
            starts.append(len(text))
            rows.append(row.span("row"))
            text += decode(row)
            done = row.end()
        for first, last, _ in find(bytes(text.translate(_AS_TEXT))):
            touched = rows[max(0, bisect_right(starts, first) - 1) : bisect_right(starts, last - 1)]
            yield from (SecretSpan(start, end, data[start:end]) for start, end in touched)


def _from_hex(row: re.Match[bytes]) -> bytes:
    groups = [bytes.fromhex(group.decode()) for group in row["cells"].split()]
    # With no colon, wider groups are the little-endian words of `hexdump` and `od -x`.
    return b"".join(group if row["colon"] else group[::-1] for group in groups)


def _from_characters(row: re.Match[bytes]) -> bytes:
    cells = (row["row"][at : at + 4].strip() for at in range(0, len(row["row"]), 4))
    return b"".join(cell if len(cell) == 1 else _UNPRINTED.get(cell, b"\n") for cell in cells)
