"""The times, durations and fresh ids in an answer, which change and tell a model nothing."""

import re
import zlib
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256

_EDGE_BYTES = 128

# These search JSON as it was sent, where a line may start after the two characters `\n`.
_START = rb"(?:\b|(?<=\\[nrt]))"
_DURATION = (
    rb"(?<![\d.])\d+(?:\.\d+)? ?"
    rb"(?:ns|us|(?:\xc2\xb5|\\u00b5)s|ms|s|secs?|(?:milli)?seconds?|mins?|minutes?)\b"
)
_ID = rb"(?<![\da-f])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=\d{0,63}[a-f])[\da-f]{16,})"
_LABEL = (
    rb"duration|elapsed|took|latency|uptime|time(?:stamp|_?ms|_?taken)|_ms\b"
    rb"|(?:execution|response|query|processing|cpu|wall)[_ ]?time"
    rb"|(?:request|trace|span|correlation|process)[_ -]?id"
)
_VOLATILE = re.compile(
    b"|".join(
        [
            rb"(?:\d{4}-\d\d-\d\d[t ]|%b)\d?\d:\d\d:\d\d(?:[.,]\d+)?" % _START,
            rb"%b1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?\b" % _START,  # seconds since 1970, or finer
            rb"%b(?! (?:left|remaining|to go))" % _DURATION,
            _ID,
            rb"req_\w{12,}",
            rb"(?:%b|%bp?pid\b)\w{0,12}[\\\"':= ]{1,8}[\w.-]{0,64}\d[\w.-]*" % (_LABEL, _START),
        ]
    ),
    re.IGNORECASE,
)
_COUNTDOWN = re.compile(
    rb"%b(?:eta|remaining)[\\\"':= ~]{1,8}\d[\dhms:. ]{0,20}" % _START, re.IGNORECASE
)
_ASKS_FOR_VOLATILE = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:time|date|datetime|timestamp|clock|uuid|random|hash|checksum)(?![a-z])"
)
_ANY_ID = re.compile(_ID, re.IGNORECASE)
_WORDLESS = re.compile(r"[\W\dA-Fa-fTZms]+")


@lru_cache(maxsize=64)
def steady_digest(text: bytes) -> bytes:
    """Equal for texts that differ only in times and ids. A job's time to go is progress."""
    parts = [_VOLATILE.sub(b"*", text), *_COUNTDOWN.findall(text)]
    return sha256(b"".join(parts)).digest()[:16]


def long_digest(parts: Iterable[memoryview]) -> bytes:
    """The same for a text too long to search, going by the start and the end of each part.

    Where those end makes no difference, so they may hold times of different lengths.
    """
    size = checksum = 0
    for part in parts:
        head, rest = bytes(part[:_EDGE_BYTES]), part[_EDGE_BYTES:]
        middle, tail = rest[:-_EDGE_BYTES], bytes(rest[-_EDGE_BYTES:])
        for piece in _VOLATILE.sub(b"*", head), middle, _VOLATILE.sub(b"*", tail):
            size, checksum = size + len(piece), zlib.crc32(piece, checksum)
    return b"%d %d" % (size, checksum)


def is_the_data(tool: str, text: str) -> bool:
    """Whether a time or an id is what was asked for: by the tool's name, or as all there is."""
    return _asks_for_volatile(tool) or bool(_WORDLESS.fullmatch(text))


@lru_cache(maxsize=256)
def _asks_for_volatile(tool: str) -> bool:
    return bool(_ASKS_FOR_VOLATILE.search(tool))


def holds_id(text: bytes) -> bool:
    return bool(_ANY_ID.search(text))
