"""A run's requests and answers as a snapshot holds them: the same on every machine.

A value that varies becomes a token with its shape, and a folder its name. Everything else stays,
but for secrets. One that the user supplied leaves no trace. One that the server always gives
leaves a fingerprint, so that another value is a change.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

from recorder.protocol import wire
from recorder.protocol.wire import Json, as_object
from replay.compare.options import CompareOptions
from replay.compare.secrets import Secrets
from replay.compare.variation import AnsweredStep, Variation
from replay.normalise.counterparts import Pair
from replay.normalise.leaves import holds_any
from replay.normalise.places import TEMP_HINTS, PathMap
from replay.normalise.shapes import Piece
from replay.normalise.times import Clock
from replay.normalise.tokens import LOOKALIKE, SHORT_ID, time_token, with_tokens
from replay.normalise.traits import alphabet, own_prefix, uuid_version

_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_CLOCKS = (b"0:00:00", b" 0:00", b" 00:00", b"T0:00", b"T00:00")
"""A time of day has one of these, with zeros for its digits."""
_HINTS = [hint.encode() for hint in ("[redacted:", '"blob', '"data', "u003c", *TEMP_HINTS)]
_MINUTES = re.compile(rb":(?<=\d:)\d\d")
_DATED = re.compile(rb"-(?<=\D(\d{4}-))(\d\d-\d\d)[T ]\d\d:\d\d(?::\d\d)?")
_DAY = 86_400
_AFTER_A_VAGUE_NAME = rb"(?i:authorization|token)\W{1,8}"
"""A plain word there is a status or a coin. After `password` it is a password."""


def _may_need_a_token(document: bytes, clock: Clock) -> bool:
    """Where nothing is seen to vary. A time from days before the run does not follow the clock."""
    day, hints = _around(int(clock.began // _DAY), int(clock.call.end // _DAY))
    if _MINUTES.search(document):
        times = _DATED.sub(lambda at: at[0] if at[1] + at[2] >= day else b"", document)
        if holds_any(times.translate(_ZEROS), _CLOCKS):
            return True
    return holds_any(document, hints) or (
        b"<" in document and bool(LOOKALIKE.search(document.decode(errors="replace")))
    )


@lru_cache(maxsize=16)
def _around(first_day: int, last_day: int) -> tuple[bytes, list[bytes]]:
    """The earliest date that may be of a run, and the hints, with how its Unix times begin."""
    earliest, latest = max(0, first_day - 2) * _DAY, (last_day + 3) * _DAY
    unix = (b"%d" % opening for opening in range(earliest // 10**6, latest // 10**6 + 1))
    return time.strftime("%Y-%m-%d", time.gmtime(earliest)).encode(), [*_HINTS, *unix]


class Documents:
    """Takes the steps of one run, in order."""

    def __init__(
        self,
        options: CompareOptions,
        variation: Variation,
        secrets: Secrets | None,
        keep_binary: bool = False,
    ) -> None:
        """Without `secrets`, as for a redacted log, a placeholder stays as it is."""
        self.count = 0
        """How many values of answers were replaced."""
        self._options, self._varied, self._secrets = options, variation.varied, secrets
        self._keep_binary = keep_binary
        self._sent: set[str] = set()
        """The values that are fixed, or that the client had before any answer held them."""
        self._tokens: dict[str, Callable[[str], str]] = {}
        """For each value that varies, its token in the snapshot of a given name."""
        self._supplied: dict[str, str] = {}
        self._numbers: Counter[str] = Counter()

    def keep(self, keys: Iterable[str]) -> None:
        """Values that are known to be fixed. Once a day, `opens 09:00:00` is also the time."""
        self._sent.update(keys)

    def of(self, seen: AnsweredStep, names: PathMap) -> Json:
        outcome = self._options.ignored(seen.step.ignore).without(seen.outcome)
        asked = {"method": seen.step.method, "params": seen.request}
        document = as_object(names.back(asked | outcome))
        is_plain = not (self._varied or self._options.patterns or self._options.varies)
        if is_plain and not _may_need_a_token(wire.dump(document), seen.clock):
            return document
        self._supplied, self._numbers = {}, Counter()
        rest = self._varied, self._options.regexes, self._keep_binary
        params = with_tokens(document.pop("params"), lambda p: self._in_request(p, seen), *rest)
        answer = with_tokens(document, lambda p: self._in_answer(p, seen), *rest)
        return {"method": seen.step.method, "params": params, **answer}

    def _in_request(self, value: Piece, seen: AnsweredStep) -> str | None:
        if value.key not in self._tokens:
            self._sent.add(value.key)
        return self._token(value, seen)

    def _in_answer(self, value: Piece, seen: AnsweredStep) -> str | None:
        token = self._token(value, seen)
        self.count += token is not None and value.shape != "folder"
        return token

    def _token(self, value: Piece, seen: AnsweredStep) -> str | None:
        if value.key in self._tokens:
            return self._tokens[value.key](seen.step.name)
        is_supplied = value.key in self._sent
        if value.shape == "secret":
            if is_supplied or (self._secrets and value.text in self._secrets.supplied):
                if value.key not in self._supplied:
                    self._supplied[value.key] = f"<secret-{self._next('secret')}>"
                return self._supplied[value.key]
        elif is_supplied or value.kind in self._options.exact:
            return None
        if token := self._new_token(value, seen):
            self._tokens[value.key] = token
            return token(seen.step.name)
        if value.shape == "secret" and self._secrets:
            named = _AFTER_A_VAGUE_NAME + re.escape(value.text.encode())
            may_be_a_word = not seen.step.mints or bool(re.search(named, seen.spelled))
            return self._secrets.fingerprint(value.text, may_be_a_word)
        return None

    def _new_token(self, value: Piece, seen: AnsweredStep) -> Callable[[str], str] | None:
        if value.shape == "folder":
            return lambda _: "/tmp"
        pair = self._varied.get(value.key)
        if pair and pair.old.shape == "number":
            value = pair.old  # though it may look like a Unix time
        if value.shape == "time":
            reading = seen.clock.read(value.text)
            if reading and (pair or reading.is_now):
                return lambda _: time_token(reading)
            return None
        is_said_to = value.kind in self._options.varies and (seen.step.mints or value.kind != "id")
        if not (pair or is_said_to):
            return None
        prefix = suffix = ""
        if pair and value.shape not in ("uuid", "handle"):
            prefix, suffix = pair.ends
        elif value.shape == "id":
            prefix = own_prefix(value.text)
        traits = self._traits(value, pair, len(value.text) - len(prefix + suffix))
        rest = "".join(f", {each}" for each in traits if each) + f">{suffix}"
        kind = "secret" if pair and pair.is_half_hidden else value.kind
        if kind == "uuid" and value.text.isupper():
            kind = "UUID"
        # The next run may hide other ids than this one, which must not shift the numbers.
        number, origin = self._next("id" if kind == "secret" else kind), seen.step.name
        name = f"{kind}-{number}"
        return lambda at: f"{prefix}<{name}{'' if at == origin else f' from {origin}'}{rest}"

    def _traits(self, value: Piece, pair: Pair | None, length: int) -> list[str]:
        """What its token says of a value. Of a UUID's version, nothing if that is the usual one."""
        first, second = (pair.old.text, pair.new.text) if pair else (value.text, value.text)
        if value.shape == "uuid":
            return [uuid_version(first, second).removeprefix("v4")]
        if value.shape == "secret" and self._secrets:
            return self._secrets.traits(value.text)
        if pair and pair.is_half_hidden:
            return [f"{length} chars"]
        if value.kind == "id" and length > SHORT_ID:
            return [f"{length} chars", alphabet(first, second, varying_as=(first, second))]
        return []

    def _next(self, kind: str) -> int:
        self._numbers[kind] += 1
        return self._numbers[kind]
