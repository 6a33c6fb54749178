"""What a server is seen to vary in: the only ground, beside the user's word, for an excuse.

A time varies if it follows the clock. Any other value varies if two fresh processes of the server
gave different values of one shape in the same place.
"""

import time
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import Any

from msgspec import Struct

from recorder.protocol import wire
from recorder.protocol.wire import Json
from replay.compare.checks import Change, changes
from replay.compare.options import CompareOptions
from replay.compare.steps import Step, Transcript
from replay.normalise.counterparts import Counterparts, Pair
from replay.normalise.shapes import Piece, is_odd, shaped, values_in
from replay.normalise.times import Clock
from replay.normalise.tokens import time_token, with_tokens
from replay.normalise.traits import ANY_VERSION, alphabet, is_about_as_long, uuid_version

_RANDOM = ("uuid", "tmp", "handle")
"""Where these vary, it is not because they are made from the clock's seconds."""
_DAY = 86_400
_DISTINCTIVE_LENGTH, _FEW_PAIRS = 16, 32


class AnsweredStep(Struct):
    """What one run asked at a step, and what came back."""

    step: Step
    request: Json
    outcome: Json
    clock: Clock
    spelled: bytes = b""
    """Equal for equal outcomes, which need no other work."""

    def __post_init__(self) -> None:
        self.spelled = wire.canonical(self.outcome)

    def moved(self, change: Callable[[Any], Any]) -> "AnsweredStep":
        """With other folders."""
        request, outcome = change(self.request), change(self.outcome)
        is_kept = request is self.request and outcome is self.outcome
        return self if is_kept else AnsweredStep(self.step, request, outcome, self.clock)


def observation(step: Step, transcript: Transcript) -> AnsweredStep:
    outcome = step.outcome(step.answer or {}, step.server_requests)
    return AnsweredStep(step, step.request, outcome, Clock(transcript.window.start, step.window))


class Comparison:
    """One run held against an earlier one, step by step."""

    def __init__(self, options: CompareOptions) -> None:
        self.counterparts = Counterparts()
        self._options = options
        self._following: set[tuple[str, str]] = set()

    def pairs(self, old: AnsweredStep, new: AnsweredStep) -> list[Pair]:
        """The values that differ but keep their shape. Each step must come here, in order."""
        self.counterparts.saw(old.request)
        found = []
        if old.spelled != new.spelled:
            reshaped = partial(_as_numbers, old.clock, new.clock)
            found = self.counterparts.pairs(old.outcome, new.outcome, reshaped)
        self.counterparts.saw(old.outcome, old.step.name)
        kept = [pair for pair in found if self._keeps_its_shape(pair, old.clock, new.clock)]
        if len(kept) == len(found):
            return kept
        # All times get one token, which must not hide that one now stands in another's place.
        masked = {each.text for pair in kept for each in pair if each.shape == "time"}
        astray = {p.new.text for p in found if p not in kept and {p.old.text, p.new.text} <= masked}
        return [pair for pair in kept if pair.new.text not in astray]

    def _keeps_its_shape(self, pair: Pair, then: Clock, now: Clock) -> bool:
        old, new = pair.old.text, pair.new.text
        if pair.old.kind in self._options.exact or pair.new.kind in self._options.exact:
            return False
        if pair.is_half_hidden:
            return self.counterparts.is_bound(pair)
        if pair.old.shape == "time":
            before, after = then.read(old), now.read(new)
            if before and after and before.is_like(after):
                self._following.add((old, new))  # a later answer may show it again
            return (old, new) in self._following
        if pair.old.shape == "uuid" and old.isupper() != new.isupper():
            return False
        if pair.old.shape == "id" and not is_about_as_long(len(old), len(new)):
            return False
        if (
            pair.old.kind == "id"
            and len({alphabet(x, varying_as=(old, new)) for x in (old, new)}) > 1
        ):
            return False
        return pair.old.shape in ("secret", "folder") or self.counterparts.is_bound(pair)

    def changes(
        self, old: AnsweredStep, new: AnsweredStep, excused: Sequence[Pair]
    ) -> list[Change]:
        """How two outcomes differ, apart from those values."""
        # A long value is itself wherever its text stands, so most answers need no walk.
        was, now = old.spelled, new.spelled
        for place, pair in enumerate(excused[:_FEW_PAIRS]):
            if min(len(each.text) for each in pair) >= _DISTINCTIVE_LENGTH:
                was = was.replace(pair.old.text.encode(errors="replace"), b"\0%d\0" % place)
                now = now.replace(pair.new.text.encode(errors="replace"), b"\0%d\0" % place)
        if was == now:
            return []
        numbers: Counter[str] = Counter()
        before, after = {}, {}
        for pair in excused:
            numbers[kind := pair.old.kind] += 1
            token = f"<{kind}-{numbers[kind]}>"
            if pair.old.shape in ("time", "folder"):
                token = f"<{kind}>"
            before[pair.old.key] = after[pair.new.key] = token
            if pair.old.shape == "time":  # two runs may overlap, and so have a second in common
                before[pair.new.key] = after[pair.old.key] = token
        ignored = self._options.ignored(old.step.ignore)
        return changes(
            self._masked(ignored.without(old.outcome), before),
            self._masked(ignored.without(new.outcome), after),
        )

    def _masked(self, outcome: Json, tokens: dict[str, str]) -> Json:
        masked = with_tokens(outcome, lambda p: tokens.get(p.key), tokens, self._options.regexes)
        return wire.as_object(masked)


def _as_numbers(then: Clock, now: Clock, pair: Pair) -> Pair:
    """A random number may look like a Unix time, but two are far from the call and each other."""
    old, new = pair
    if not (old.text + new.text).isdecimal():
        return pair
    sides = (then, old), (now, new)
    readings = [clock.read(each.text) for clock, each in sides if each.shape == "time"]
    distances = [each.distance for each in readings if each]
    if not distances or any(abs(a - b) < _DAY for a, b in combinations([0, *distances], 2)):
        return pair
    return Pair(old._replace(shape="number"), new._replace(shape="number"))


def shifted_time(found: list[Change], then: Clock, now: Clock) -> str:
    """Two times always differ between runs, so say if their distance from the call does."""
    for change in found:
        sides = change.difference.old, change.difference.new
        old, new = (
            [each.text for each in shaped("", str(side)) if each.shape == "time"] for side in sides
        )
        before, after = old and then.read(old[0]), new and now.read(new[0])
        if before and after and old[0] != new[0] and not before.is_like(after):
            return f"{time_token(before)} is now {time_token(after)}"
    return ""


def not_seen(kind: str) -> str:
    advice = f"--varies {kind}, or a suite whose data is in ${{tmp}}, would settle it"
    return f"a second run could not show that such a value varies; {advice}"


class Variation:
    """What is known of the values of one live run."""

    def __init__(self, options: CompareOptions) -> None:
        self.varied: dict[str, Pair] = {}
        """By the key of the run's own value, which is the pair's `old`."""
        self.steady: set[str] = set()
        self._options = options
        self._asked = {f"pattern-{n + 1}" for n in range(len(options.patterns))}  # no ids
        self._likely: dict[str, list[Piece]] = {}
        self._not_before = 0.0

    def is_in_doubt(
        self, seen: AnsweredStep, settled: Iterable[str], suspects: Container[str] = ()
    ) -> bool:
        """Whether an answer has a value that only a second run can tell about.

        A word that can be spoken is none, unless it is among the `suspects`.
        """
        self._asked.update(settled, values_in(seen.request, or_words=True))
        outcome = self._options.ignored(seen.step.ignore).without(seen.outcome)
        if self._options.patterns:
            outcome = with_tokens(outcome, lambda _: None, (), self._options.regexes, True)
        doubtful = [
            each
            for key, each in values_in(outcome, seen.step.mints).items()
            if key not in self._asked and self._may_vary(each, seen)
            if each.shape != "word" or is_odd(key) or key in suspects
        ]
        self._asked.update(each.key for each in doubtful)
        self._likely[seen.step.name] = [each for each in doubtful if each.shape in _RANDOM]
        if any(each.shape not in _RANDOM for each in doubtful):
            self._not_before = seen.clock.call.end + 1
        return bool(doubtful)

    def _may_vary(self, value: Piece, seen: AnsweredStep) -> bool:
        if value.kind in (*self._options.varies, *self._options.exact) or value.shape == "folder":
            return False
        if value.shape == "time":
            reading = seen.clock.read(value.text)
            return reading is not None and not reading.is_now
        return seen.step.mints or value.shape not in ("id", "number")

    def follows_the_clock(self, pairs: Iterable[Pair]) -> None:
        """Takes pairs whose new value is of this run: their times need no second run."""
        for old, new in pairs:
            if new.shape == "time":
                self.varied[new.key] = Pair(new, old)
                self._asked.add(new.key)

    def wait(self) -> None:
        """What is made from the clock's seconds looks fixed to a run within the same second."""
        time.sleep(max(0, self._not_before - time.time()))

    def learn(self, runs: Iterable[tuple[AnsweredStep | None, AnsweredStep | None]]) -> None:
        """Takes each step of this run, beside the same step of a second."""
        comparison = Comparison(self._options)
        earlier: set[str] = set()
        for first, second in runs:
            if first and second:
                for pair in comparison.pairs(first, second):
                    if pair.old.shape != "secret" or comparison.counterparts.is_bound(pair):
                        self.varied.setdefault(pair.old.key, pair)
                own, kept = (values_in(each.outcome, True).keys() for each in (first, second))
                self.steady |= (own & kept) - earlier  # later, it may be the first run's leftover
                earlier |= own

    def unsettled(self, seen: AnsweredStep) -> str | None:
        """The kind of a value that is likely to vary, and for which the second run had none."""
        values = self._likely.get(seen.step.name, ())
        unseen = (
            each for each in values if not (each.key in self.varied or each.key in self.steady)
        )
        return next((each.kind for each in unseen), None)

    def excuses(self, pair: Pair) -> bool:
        """For a pair whose new value is of this run."""
        old, seen = pair.old, self.varied.get(pair.new.key)
        if old.shape in ("time", "folder"):
            return True
        if seen and seen.old.shape == "time":
            return False  # it follows the clock, at another distance
        if pair.new.kind in self._options.varies:
            return True
        return seen is not None and could_be_a_third(old, seen)


def could_be_a_third(recorded: Piece, seen: Pair) -> bool:
    """Whether what gave two live values could have given the recorded one, which may be fixed."""
    live = seen.old.text, seen.new.text
    if recorded.shape == "secret":
        return True
    if recorded.shape == "uuid":
        return uuid_version(*live) in (ANY_VERSION, uuid_version(recorded.text))
    is_a_name = recorded.shape == "tmp" and recorded.text.isalpha()
    if is_a_name and len(recorded.text) != len(live[0]) == len(live[1]):
        return False
    prefix, suffix = seen.ends
    return recorded.text.startswith(prefix) and recorded.text.endswith(suffix)
