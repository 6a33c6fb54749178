"""Two recordings as their clients saw them, lined up call by call.

Equal requests are paired first, and between those, calls of the same tool. Handshakes are left
out, so that sessions of two clients or two eras can be compared. There is no server to ask, so a
value is seen to vary only where a recording has two answers to one request.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from recorder.log.choice import Choice
from recorder.protocol import wire
from recorder.protocol.keys import request_key
from recorder.protocol.revisions import CACHING, HANDSHAKES
from recorder.protocol.wire import Json
from recorder.sequences import align, matches
from replay.compare.checks import Check, Report
from replay.compare.options import CompareOptions
from replay.compare.secrets import Secrets
from replay.compare.steps import Transcript
from replay.compare.transcripts import read_transcripts
from replay.compare.variation import (
    AnsweredStep,
    Comparison,
    Variation,
    could_be_a_third,
    shifted_time,
)
from replay.normalise.counterparts import Counterparts, Pair
from replay.normalise.places import PathMap, between
from replay.normalise.shapes import values_in
from replay.normalise.times import Clock
from replay.normalise.tokens import with_tokens

_NO_ANSWER = {"unanswered": True}


def read(log: Path, choice: Choice) -> list[Transcript]:
    """Within a run, a listing counts once: a client that reconnects asks for it again and again."""
    found = read_transcripts(log, choice, "client", Secrets())
    listings: list[Json | None] = []
    for transcript in found if choice.run or choice.last else ():
        steps, transcript.steps = transcript.steps, []
        for step in steps:
            if step.method == "tools/list":
                if step.answer in listings:
                    continue
                listings.append(step.answer)
            transcript.steps.append(step)
    return found


def compare(old: list[Transcript], new: list[Transcript], options: CompareOptions) -> Report:
    uncached = [*options.ignore, *(f"result.{field}" for field in CACHING)]
    options = replace(options, ignore=uncached)
    then, now = ({k: v for each in side for k, v in each.places.items()} for side in (old, new))
    paths = between(options.folders(then), now, options.maps)
    before, after = _observations(old), _observations(new)
    has_one_key = len({each.key_mark for each in (*old, *new)}) == 1
    comparison, variation = Comparison(options), Variation(options)
    varied = cache(lambda: _varying(before) | _varying(after))

    def is_excused(pair: Pair, first: AnsweredStep) -> bool:
        if (
            pair.old.shape == "secret"
            and not has_one_key
            and pair.old.key in values_in(first.request)
        ):
            return True  # the client's own, of which two keys can tell nothing
        if variation.excuses(pair):
            return True
        sides = [(a, varied()[b.key]) for a, b in (pair, pair[::-1]) if b.key in varied()]
        if pair.is_half_hidden:  # no log tells the hidden value's length
            return any(seen.is_half_hidden for _, seen in sides)
        return bool(sides) and all(could_be_a_third(*side) for side in sides)

    checks, count = [], 0
    for first, second in _lined_up(before, after, paths, options):
        if first and second:
            if first.spelled != second.spelled:
                first = first.moved(paths.forward)
            pairs = comparison.pairs(first, second)
            excused = [pair for pair in pairs if is_excused(pair, first)]
            count += len(excused)
            checks.append(_check(comparison, first, second, pairs, excused))
        elif lone := first or second:
            checks.append(Check.of(lone.step, "removed" if first else "added"))
    has_gap = any(transcript.has_gap for transcript in (*old, *new))
    return Report([each.under(options) for each in checks], count, has_gap, needs_a_call=False)


def _check(
    comparison: Comparison,
    old: AnsweredStep,
    new: AnsweredStep,
    pairs: list[Pair],
    excused: list[Pair],
) -> Check:
    found = comparison.changes(old, new, excused)
    if not found:
        return Check.of(old.step, "same")
    if len(pairs) == len(excused) or comparison.changes(old, new, pairs):
        reason = shifted_time(found, old.clock, new.clock)
        return replace(Check.of(old.step, "changed", reason), changes=found)
    kinds = " ".join(sorted({f"--varies {p.old.kind}" for p in pairs if p not in excused}))
    reason = f"neither log shows that the server varies so; {kinds}, or a suite, would settle it"
    return replace(Check.of(old.step, "unsure", reason), changes=found)


def _observations(transcripts: list[Transcript]) -> list[AnsweredStep]:
    """Here the arguments are compared too, so they are part of the outcome."""
    return [
        AnsweredStep(step, request, request | (step.answer or _NO_ANSWER), clock)
        for transcript in transcripts
        for step in transcript.steps
        if step.method not in HANDSHAKES
        for request, clock in [(step.request, Clock(transcript.window.start, step.window))]
    ]


def _varying(run: list[AnsweredStep]) -> dict[str, Pair]:
    """The values in which two answers to the same request differ, by the key of either."""
    last: dict[bytes, AnsweredStep] = {}
    found: dict[str, Pair] = {}
    for each in run:
        question = request_key(each.step.method, each.request)
        if earlier := last.get(question):
            pairs = Counterparts().pairs(earlier.outcome, each.outcome)
            found |= {
                value.key: pair for pair in pairs for value in pair if value.shape != "number"
            }
        last[question] = each
    return found


def _lined_up(
    old: list[AnsweredStep], new: list[AnsweredStep], paths: PathMap, options: CompareOptions
) -> Iterator[tuple[AnsweredStep | None, AnsweredStep | None]]:
    def question(each: AnsweredStep) -> tuple[str, bytes]:
        """Ids, times and secrets are left out."""
        request = options.ignored().without(paths.forward(each.request))
        blanked = with_tokens(request, lambda value: None if value.shape == "number" else "")
        return each.step.subject, wire.canonical(blanked)

    if [each.request for each in old] == [each.request for each in new]:
        yield from zip(old, new, strict=True)
        return
    before, after = list(map(question, old)), list(map(question, new))
    pairs = matches(before, after)
    for gone, come in align(before, after):
        same_tool = matches([before[i][0] for i in gone], [after[j][0] for j in come])
        pairs += ((gone[i], come[j]) for i, j in same_tool)
    i = j = 0
    for next_i, next_j in [*sorted(pairs), (len(old), len(new))]:
        yield from ((each, None) for each in old[i:next_i])
        yield from ((None, each) for each in new[j:next_j])
        if next_i < len(old):
            yield old[next_i], new[next_j]
        i, j = next_i + 1, next_j + 1
