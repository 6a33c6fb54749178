"""Two recordings as their clients saw them, lined up call by call.

Equal requests are paired first, and between those, calls of the same tool. Handshakes are left
out, so that sessions of two clients or two eras can be compared.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from recorder.log.choice import Choice
from recorder.protocol.paths import Ignored
from recorder.protocol.revisions import CACHING, HANDSHAKES
from recorder.sequences import align, matches
from replay.compare.checks import Change, Check, Report, Status, changes
from replay.compare.secrets import Secrets
from replay.compare.steps import Normalised, Transcript, normalised, sent_in
from replay.compare.transcripts import read_transcripts
from replay.normalise import Follower, Normaliser
from replay.normalise.tokens import unnumbered

_NO_ANSWER = {"unanswered": True}


def read(log: Path, choice: Choice) -> list[Transcript]:
    found = read_transcripts(log, choice, "client", Secrets())
    for transcript in found:
        transcript.steps = [step for step in transcript.steps if step.method not in HANDSHAKES]
    return found


def compare(
    old: list[Transcript], new: list[Transcript], ignore: Sequence[str], patterns: Sequence[str]
) -> Report:
    ignored = Ignored([*ignore, *(f"result.{field}" for field in CACHING)])
    leader, alone = Normaliser(sent_in(old), patterns), Normaliser(sent_in(new), patterns)
    before = [step for transcript in old for step in normalised(transcript, leader)]
    after = [step for transcript in new for step in normalised(transcript, alone)]
    follower = Follower(leader, sent_in(new))
    checks = []
    for first, second in _lined_up(before, after, ignored):
        if first and second:
            follower.window, step = second.window, second.step
            expected = first.outcome or _NO_ANSWER
            request = follower.request_like(first.request, step.request)
            outcome = follower.answer_like(expected, step.answer or _NO_ANSWER, step.mints)
            found = changes(first.request | expected, request | outcome, ignored)
            checks.append(_check(first, "changed" if found else "same", found))
        elif lone := first or second:
            checks.append(_check(lone, "removed" if first else "added", []))
    has_gap = any(transcript.has_gap for transcript in (*old, *new))
    return Report(checks, follower.count, has_gap, needs_a_call=False)


def _check(each: Normalised, status: Status, found: list[Change]) -> Check:
    return Check(each.step.name, each.title, status, each.step.is_call, changes=found)


def _lined_up(
    old: list[Normalised], new: list[Normalised], ignored: Ignored
) -> Iterator[tuple[Normalised | None, Normalised | None]]:
    def question(each: Normalised) -> tuple[str, str]:
        return each.step.subject, unnumbered(ignored.without(each.request))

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
