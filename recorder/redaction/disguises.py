"""Text in disguise: coloured, escaped for a string, a page or a URL, misread as UTF-8, or dumped.

Each disguise is taken off, and what is found then is hidden where it stands in the original.
"""

import html
import re
from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import unquote_to_bytes

from recorder.redaction import dumps
from recorder.redaction.lazy import lazy
from recorder.redaction.values import SecretSpan

_Find = Callable[[bytes], list[SecretSpan]]

CUE = rb"\\u00(?:[2-7]|1[bB]|00)|[\x00\x1b]|%0[Aa]|%22|&quot;|&#x27;|&#39;|\\_|" + dumps.CUE
"""What can hide a cue or a known secret from the quick scan, as JSON's escape of a letter can."""

_COLOUR = lazy(rb"\x1b\[[\d;]*+[mK]")
# A server that reads a UTF-16 file as UTF-8 gives a NUL with each letter, and a garbled BOM.
_UTF16 = lazy(rb"\0\w\0\w\0\w\0")
_UTF16_FILLER = lazy(rb"\0|\xef\xbf\xbd\xef\xbf\xbd|\xc3\xbf\xc3\xbe")

_ESCAPED_LINE = lazy(rb"""\\[n"][^\n]*?\\[n"][^\n]*+""")
# The last string of a text that was cut short has no closing quote.
_STRING = lazy(rb"""(?<![\w\\])b?(["'])((?:(?!\1)[^\\]|\\.)*+)\1?""")
_IN_STRING = lazy(rb"""\\[nrt"'\\/]""")

_MARGIN = 500
"""How much is read on each side of a stretch of escapes."""
_HTML = rb"&#?\w{2,5};|<br ?/?>\n?"
# A sign that a stretch is escaped, and all of its escapes. One first byte makes the search quick.
_MARKUP = [
    (lazy(rb"(?s)%b(?:.{0,%d}?%b)*+" % (sign, 2 * _MARGIN, sign)), lazy(escape))
    for sign, escape in {
        rb"&(?:quot|lt|#x27|#3[49]);": _HTML,
        rb"<br ?/?>": _HTML,
        rb"\\_": rb"\\[_*]",  # Markdown
        rb"%(?:0[Aa]|22)": rb"%[\dA-Fa-f]{2}|\+",
        rb"\$\n(?=[^\n]*+(?<=\$)\n|\Z)": rb"(?:\^M)?\$\n|\^I",  # `cat -A`
        rb"\0": rb"\0",  # a process's environment
    }.items()
]
_MEANINGS = {b"\\n": b"\n", b"\\r": b"\r", b"\\t": b"\t", b"^I": b"\t", b"+": b" "}


def in_each_view(find: _Find, data: bytes) -> list[SecretSpan]:
    """What `find` sees in the text as it is, and under each of its disguises."""
    spans = [*find(data), *dumps.in_dump(partial(in_each_view, find), data)]
    if 0 in data and _UTF16().search(data):
        return spans + _decoded(_UTF16_FILLER(), _nothing, find, data)
    if 0 in data and b"\0-" in data:  # a process's arguments
        spans += find(data.replace(b"\0", b" "))
    if 27 in data:
        spans += _decoded(_COLOUR(), _nothing, find, data)
    for escape, start, end in _escaped(data):
        found = _decoded(escape, _meaning, find, data[start:end])
        spans += (SecretSpan(start + a, start + z, secret) for a, z, secret in found)
    return spans


def _escaped(data: bytes) -> Iterator[tuple[re.Pattern[bytes], int, int]]:
    """Each string that holds a text, in a repr or in broken JSON; then each stretch of markup."""
    for line in _ESCAPED_LINE().finditer(data):
        for string in _STRING().finditer(data, data.rfind(b"\n", 0, line.start()) + 1, line.end()):
            if _ESCAPED_LINE().search(string[2]):
                yield _IN_STRING(), *string.span(2)
    for stretches, escape in _MARKUP:
        for stretch in stretches().finditer(data):
            start, end = max(0, stretch.start() - _MARGIN), stretch.end() + _MARGIN
            if start:
                start = data.find(b"\n", start, stretch.start()) + 1 or start
            if end < len(data):
                end = data.rfind(b"\n", stretch.end(), end) + 1 or end
            yield escape(), start, end


def _nothing(escape: re.Match[bytes]) -> bytes:
    return b""


def _meaning(escape: re.Match[bytes]) -> bytes:
    text = escape[0]
    if text.startswith(b"&"):
        return html.unescape(text.decode()).encode()
    if text.startswith(b"%"):
        return unquote_to_bytes(text)
    return _MEANINGS.get(text) or (text[1:] if text.startswith(b"\\") else b"\n")


def _decoded(
    escape: re.Pattern[bytes], meaning: Callable[[re.Match[bytes]], bytes], find: _Find, data: bytes
) -> list[SecretSpan]:
    """What `find` sees once each escape is replaced. No span cuts an escape in two."""
    spans = find(escape.sub(meaning, data))
    wanted = sorted({at for start, end, _ in spans for at in (start, end - 1)}, reverse=True)
    places: dict[int, tuple[int, int]] = {}
    shift = 0
    for each in escape.finditer(data):
        if not wanted:
            break
        size = len(meaning(each))
        while wanted and (at := wanted[-1] + shift) < each.start() + size:
            places[wanted.pop()] = (at, at + 1) if at < each.start() else each.span()
        shift += len(each[0]) - size
    places |= {at: (at + shift, at + shift + 1) for at in wanted}
    return [SecretSpan(places[a][0], places[z - 1][1], secret) for a, z, secret in spans]
