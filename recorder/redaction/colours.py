"""Terminal colours, which a logger may put between a name and its value, or inside either."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from recorder.redaction.lazy import lazy
from recorder.redaction.values import SecretSpan

ESCAPE = 0x1B
_COLOUR = lazy(rb"(\x1b\[[\d;]*+[mK])")


def under_colours(find: Callable[[bytes], list[SecretSpan]], data: bytes) -> list[SecretSpan]:
    """What `find` sees once the colours are taken out, placed in the text that has them."""
    if ESCAPE not in data:
        return []
    parts = _COLOUR().split(data)
    ends = list(accumulate(map(len, parts[::2])))
    shifts = list(accumulate(map(len, parts[1::2]), initial=0))

    def place(at: int) -> int:
        return at + shifts[bisect_right(ends, at)]

    spans = find(b"".join(parts[::2]))
    return [SecretSpan(place(span.start), place(span.end - 1) + 1, span.secret) for span in spans]
