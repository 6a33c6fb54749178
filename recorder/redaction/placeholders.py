"""Whether a logged value could be the redacted form of another: a placeholder fits any text."""

from decimal import Decimal
from typing import Any

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction.values import PLACEHOLDER

_OPENING = PLACEHOLDER_START.decode()

Fillings = dict[str, str]
"""The live text that stands in the place of each placeholder."""


def filling(recorded: Any, live: Any) -> Fillings | None:
    """How a recorded string becomes the live value, if it can. Nothing backtracks."""
    if type(recorded) is not str or _OPENING not in recorded:
        return None
    if type(live) not in (str, int, Decimal):
        return None
    text, holes = str(live), PLACEHOLDER.findall(recorded)
    first, *literals = PLACEHOLDER.split(recorded)
    if not (holes and text.startswith(first) and text.endswith(literals[-1])):
        return None
    found, start, stop = {}, len(first), len(text) - len(literals[-1])
    for hole, literal in zip(holes[:-1], literals, strict=False):
        end = text.find(literal, start + 1, stop)
        if end < 0:
            return None
        found[hole], start = text[start:end], end + len(literal)
    return found | {holes[-1]: text[start:stop]} if start <= stop else None


def stands_for(logged: Any, value: Any) -> bool:
    """The same for two JSON values, which must otherwise be alike down to the order of keys."""
    pairs = [(logged, value)]
    while pairs:
        logged, value = pairs.pop()
        if type(logged) is type(value) and type(value) in (dict, list):
            if len(logged) != len(value):
                return False
            pairs += zip(logged, value, strict=True)
            if type(value) is dict:
                pairs += zip(logged.values(), value.values(), strict=True)
        elif repr(logged) != repr(value) and filling(logged, value) is None:
            return False
    return True
