"""Match live requests to recorded ones whose secrets were redacted.

With the key that made it, a placeholder matches its own secret. Without, it matches any text.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from recorder.protocol import wire
from recorder.protocol.keys import PLACEHOLDER_START, request_key
from recorder.protocol.paths import Path
from recorder.protocol.wire import Json
from recorder.redaction import PLACEHOLDER, Redactor
from recorder.redaction.placeholders import Fillings, filling
from replay.mock.candidates import leaves

_OPENING = PLACEHOLDER_START.decode()

_Margins = tuple[tuple[Path, int, int], ...]
"""For each string with placeholders, how much text stands before the first and after the last."""
_Family = dict[_Margins, dict[tuple[str, ...], dict[bytes, dict[Path, str]]]]
"""Requests that differ only in such strings: by the text in the margins, then by their key."""


class Templates:
    """The recorded requests that hold placeholders, found by all that they say outside them."""

    def __init__(self, keys: Iterable[bytes], key: bytes | None) -> None:
        self._redactor = Redactor(key) if key else None
        self.key_mark = self._redactor.placeholder("") if self._redactor else None
        self._shapes: dict[frozenset[Path], dict[bytes, _Family]] = {}
        for recorded in (each for each in keys if PLACEHOLDER_START in each):
            values = dict(leaves(wire.load(recorded)))
            holed = {p: v for p, v in values.items() if type(v) is str and PLACEHOLDER.search(v)}
            families = self._shapes.setdefault(frozenset(holed), {})
            family = families.setdefault(_outside(values, holed), {})
            parts = {path: PLACEHOLDER.split(text) for path, text in holed.items()}
            margins = tuple((path, len(each[0]), len(each[-1])) for path, each in parts.items())
            family.setdefault(margins, {}).setdefault(_ends(holed, margins), {})[recorded] = holed

    def redacted_key(self, method: str | None, params: Json) -> bytes | None:
        """The key that a request would have in a log made on this machine."""
        if not self._redactor:
            return None
        logged = wire.parse(self._redactor.message(wire.request(0, method or "", params)))
        return request_key(method, logged.params)

    def fitting(self, method: str | None, params: Json) -> dict[bytes, Fillings]:
        """The recorded keys that a request would match if any text could be a secret."""
        values = dict(leaves([method, params]))
        found = {}
        for recorded, holed in self._candidates(values):
            parts = [filling(text, values[path]) or {} for path, text in holed.items()]
            if parts and all(parts):
                found[recorded] = {hole: text for part in parts for hole, text in part.items()}
        return found

    def _candidates(self, values: dict[Path, Any]) -> Iterator[tuple[bytes, dict[Path, str]]]:
        for shape, families in self._shapes.items():
            if shape <= values.keys():
                for margins, by_ends in families.get(_outside(values, shape), {}).items():
                    yield from by_ends.get(_ends(values, margins), {}).items()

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


def _ends(values: dict[Path, Any], margins: _Margins) -> tuple[str, ...]:
    texts = ((str(values[path]), head, tail) for path, head, tail in margins)
    return tuple(text[:head] + text[len(text) - tail :] for text, head, tail in texts)


def _readings(text: str) -> set[str]:
    """A secret may stand escaped, in JSON that a string holds."""
    readings = {text}
    with suppress(ValueError):
        readings.add(wire.load(f'"{text}"'.encode()))
    return readings
