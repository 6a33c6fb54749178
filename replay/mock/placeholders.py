"""Match live requests to recorded ones whose secrets were redacted.

With the key that made it, a placeholder matches its own secret. Without, it matches any text.
"""

from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any
from urllib.parse import unquote, unquote_plus

from recorder import wire
from recorder.log.redaction import PLACEHOLDER, Redactor
from recorder.wire import Json
from replay.mock.meaning import key_of, leaves
from replay.paths import Path

_OPENING = "[redacted:"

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


class Templates:
    """The recorded questions that hold placeholders, found by all that they say outside them."""

    def __init__(self, keys: Iterable[bytes], key: bytes | None) -> None:
        self._redactor = Redactor(key) if key else None
        self._shapes: dict[frozenset[Path], dict[bytes, list[tuple[bytes, dict[Path, str]]]]] = {}
        for recorded in (each for each in keys if _OPENING.encode() in each):
            values = dict(leaves(wire.load(recorded)))
            holed = {p: v for p, v in values.items() if type(v) is str and PLACEHOLDER.search(v)}
            of_shape = self._shapes.setdefault(frozenset(holed), {})
            of_shape.setdefault(_outside(values, holed), []).append((recorded, holed))

    def redacted_key(self, method: str | None, params: Json) -> bytes | None:
        """The key that a request would have in a log made on this machine."""
        if not self._redactor:
            return None
        logged = wire.parse(self._redactor.message(wire.request(0, method or "", params)))
        return key_of(method, logged.params)

    def fitting(self, method: str | None, params: Json) -> dict[bytes, Fillings]:
        """The recorded keys that a request would match if any text could be a secret."""
        values = dict(leaves([method, params]))
        found = {}
        for shape, of_shape in self._shapes.items():
            if shape <= values.keys():
                for recorded, holed in of_shape.get(_outside(values, shape), ()):
                    parts = [filling(text, values[path]) for path, text in holed.items()]
                    if all(parts):
                        found[recorded] = {k: v for part in parts for k, v in (part or {}).items()}
        return found

    def proves(self, fillings: Fillings) -> bool:
        """Whether this machine's key makes each placeholder of the text that fills it."""
        redactor = self._redactor
        return redactor is not None and all(
            hole in (text, *map(redactor.placeholder, _readings(text)))
            for hole, text in fillings.items()
        )


def _outside(values: dict[Path, Any], holes: Iterable[Path]) -> bytes:
    kept = values.keys() - holes
    return b"".join(sorted(wire.canonical([list(path), values[path]]) for path in kept))


def _readings(text: str) -> set[str]:
    """A secret may stand in a URL, or in JSON that a string holds."""
    readings = {text, unquote(text), unquote_plus(text)}
    with suppress(ValueError):
        readings.add(wire.load(f'"{text}"'.encode()))
    return readings
