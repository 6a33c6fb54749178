"""A tool that is asked until a job is done. How often it says "pending" is a matter of timing.

So the recorded pending answers are no steps of their own. They are what the live server may say,
with other numbers, before it gives the last answer. Anything else ends the wait and is compared.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from recorder.protocol import wire
from recorder.protocol.answers import LONG_BYTES
from recorder.protocol.keys import request_key
from recorder.protocol.tools import Tool
from replay.compare.options import CompareOptions
from replay.compare.steps import READS, Step
from replay.compare.variation import AnsweredStep
from replay.normalise.leaves import leaves, replaced
from replay.normalise.shapes import values_in
from replay.normalise.tokens import with_tokens

_NOT_YET = re.compile(
    rb'pending(?<![a-z]pending)|queued|running|processing|waiting|progress|(?:"|still )working'
    rb"|not (?:yet|ready|done|finished)|(?:done|ready|finished|completed?)\W+false"
)
_ASKING_NAME = re.compile(
    r"(?i:(?:(?:.*[_.-])?(?:get|check|poll).*|(?:job|task|run|build|batch|operation)[_.-]?)?"
    r"(?:status|progress)$|wait)(?![a-z])"
)
"""Any other word before `status` may be a verb, as in `advance_status`."""
_NUMBER = re.compile(rb"\d[\d.]*(?:e-\d+)?")
_AMOUNT = re.compile(r"(?<![\w.:-])\d++(?:\.\d+)?+(?![a-f]|[.:-]\d)")
"""A number that is no part of an id or a time."""


class Poll(Struct):
    """How the recorded client waited for the answer of a step."""

    pause: float
    """The seconds that it let pass after the last write, in which the job went on unseen."""
    pending: list[Step] = []
    """The same call, each time that it was made before the job was done."""
    joined: list[Step] = []
    """Those of them that came after the last write, and so are no steps of their own."""
    seconds: float = 0
    """The longest that the job can have taken."""


def says_pending(outcome: wire.Json | None) -> bool:
    said = wire.dump(outcome)
    return len(said) < LONG_BYTES and bool(_NOT_YET.search(said.lower()))


def may_be_polled(tool: Tool) -> bool:
    """Whether a call that is allowed to run may also run more often than it was recorded."""
    is_named_so = bool(_ASKING_NAME.match(tool.name)) and not tool.declares_writes
    return is_named_so or not tool.guess_writes()


def polls_in(steps: list[Step], tools: dict[str, Tool]) -> dict[str, Poll]:
    """By the name of each call that has to wait for a job.

    A pending answer that comes before a write stays a step: the write may be what it waits for.
    """
    reads, writes = reads_and_writes(steps, tools)
    repeated = _repeated(reads)
    sent = _ids([step.request for step in steps] if repeated else None)
    jobs = _ids([calls[0].request for calls in repeated])
    polls = {step.name: Poll(_pause(step, writes)) for step in _done_at_once(reads, writes)}
    for calls in repeated:
        gists = [gist(step.answer, step.request, CompareOptions()) for step in calls]
        *pending, last = calls[: gists.index(gists[-1]) + 1]
        own, joined = _ids(last.request), pending
        if not pending or (_ids([step.answer for step in pending]) - own) & sent:
            continue  # a later call needs the live counterpart of an id in them
        for write in writes[sent_before(pending[0], writes) : sent_before(last, writes)]:
            named = _ids([write.request, write.answer])
            if named & own or not named & jobs:  # else it is about another job
                joined = [step for step in joined if step.span.start > write.span.start]
        polls[pending[0].name] = first = Poll(_pause(pending[0], writes))
        seconds = first.pause + last.window.end - pending[0].window.start
        polls[last.name] = Poll(
            _pause(joined[0], writes) if joined else 0, pending, joined, seconds
        )
    return polls


def reads_and_writes(steps: list[Step], tools: dict[str, Tool]) -> tuple[list[Step], list[Step]]:
    reads: list[Step] = []
    writes: list[Step] = []
    for step in steps:
        if step.method != "tools/call":
            if step.method not in READS:
                writes.append(step)
        elif step.answer and not step.subject.startswith("sleep"):
            only_asks = may_be_polled(tools.get(step.subject) or Tool(step.subject))
            (reads if only_asks else writes).append(step)
    return reads, writes


def _repeated(reads: list[Step]) -> list[list[Step]]:
    """Each call that was made again after a pending answer, up to the first that was not."""
    waiting: dict[bytes, list[Step]] = {}
    ended = []
    for step in reads:
        if (is_pending := says_pending(step.answer)) or waiting:
            key = request_key(step.method, step.params)
            waiting.setdefault(key, []).append(step)
            if not is_pending:
                ended.append(waiting.pop(key))
    return [calls for calls in (*ended, *waiting.values()) if len(calls) > 1]


def _done_at_once(reads: list[Step], writes: list[Step]) -> Iterator[Step]:
    """A write said that its job was pending, and the first call that named the job did not."""
    for number, write in enumerate(writes):
        if says_pending(write.answer) and (job := _ids(write.answer) - _ids(write.request)):
            end = sent_before(writes[number + 1], reads) if number + 1 < len(writes) else None
            asking = (s for s in reads[sent_before(write, reads) : end] if _ids(s.request) & job)
            if (first := next(asking, None)) and not says_pending(first.answer):
                yield first


def sent_before(step: Step, others: list[Step]) -> int:
    """How many of them were sent before it."""
    return bisect(others, step.span.start, key=lambda other: other.span.start)


def _pause(step: Step, writes: list[Step]) -> float:
    count = sent_before(step, writes)
    is_known = count and writes[count - 1].answer
    return step.window.start - writes[count - 1].window.end if is_known else 0


def _ids(value: object) -> set[str]:
    return {key for key, each in values_in(value).items() if each.kind in ("id", "uuid")}


def is_still_pending(
    live: AnsweredStep, recorded: AnsweredStep, poll: Poll, options: CompareOptions
) -> bool:
    now = gist(live.outcome, live.request, options)
    last, *earlier = (
        gist(each, recorded.request, options)
        for each in (recorded.outcome, *(step.answer for step in poll.pending))
    )
    return now != last and _NUMBER.sub(b"0", now) in {_NUMBER.sub(b"0", each) for each in earlier}


def as_given_up(
    live: AnsweredStep, recorded: AnsweredStep, poll: Poll, options: CompareOptions
) -> AnsweredStep:
    """The live answer with the recorded numbers, if the job has just passed the point at which the
    client stopped asking. A number may be ahead by as much as the recording saw it move."""
    if not (poll.joined and says_pending(recorded.outcome)):
        return live

    def amounts(outcome: wire.Json | None, request: wire.Json) -> tuple[list[str], list[str]]:
        text = " ".join(str(leaf) for _, leaf in _plain(outcome, request, options))
        return _AMOUNT.split(text), _AMOUNT.findall(text)

    words, last = amounts(recorded.outcome, recorded.request)
    earlier = (amounts(step.answer, recorded.request) for step in poll.joined)
    first = next((numbers for said, numbers in earlier if said == words), last)
    said, now = amounts(live.outcome, live.request)
    if said != words:
        return live
    passed = {
        new: end
        for start, end, new in zip(first, last, now, strict=True)
        if (moved := float(end) - float(start)) and 0 < (float(new) - float(end)) / moved <= 1
    }

    def set_back(_: str, leaf: Any) -> Any:
        if isinstance(leaf, str):
            return _AMOUNT.sub(lambda found: passed.get(found[0], found[0]), leaf)
        return wire.load(passed[str(leaf)].encode()) if str(leaf) in passed else leaf

    outcome = replaced(live.outcome, set_back)
    is_there = amounts(outcome, live.request)[1] == last
    return AnsweredStep(live.step, live.request, outcome, live.clock) if is_there else live


def gist(outcome: wire.Json | None, request: wire.Json, options: CompareOptions) -> bytes:
    return wire.canonical(_plain(outcome, request, options))


def _plain(
    outcome: wire.Json | None, request: wire.Json, options: CompareOptions
) -> list[tuple[str, Any]]:
    """An answer without its ids and times, and with the JSON in its text spelled in one way."""
    kept, asked = options.ignored().without(outcome), values_in(request, or_words=True)
    return list(leaves(with_tokens(kept, lambda _: "0", asked, options.regexes)))
