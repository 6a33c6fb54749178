"""A tool that is asked until a job is done. How often it says "pending" is a matter of timing.

So the recorded pending answers are no steps of their own. They are what the live server may say,
with other numbers, before it gives the last answer. Anything else ends the wait and is compared.
"""

import re

from recorder.protocol import wire
from recorder.protocol.answers import LONG_BYTES
from recorder.protocol.keys import request_key
from recorder.protocol.tools import Tool
from replay.compare.options import CompareOptions
from replay.compare.steps import Step
from replay.compare.variation import AnsweredStep
from replay.normalise.leaves import leaves
from replay.normalise.shapes import values_in
from replay.normalise.tokens import with_tokens

_NOT_YET = re.compile(
    rb'pending(?<![a-z]pending)|queued|running|processing|waiting|progress|(?:"|still )working'
    rb"|not (?:yet|ready|done|finished)|(?:done|ready|finished|completed?)\W+false"
)
_ASKING_NAME = re.compile(r"(?i)(?!set|update).*(?:status|progress)|wait")
_IDLE_NAME = re.compile(r"(?i)wait|sleep")
_NUMBER = re.compile(rb"\d[\d.]*(?:e-\d+)?")


def says_pending(outcome: wire.Json | None) -> bool:
    said = wire.dump(outcome)
    return len(said) < LONG_BYTES and bool(_NOT_YET.search(said.lower()))


def may_be_polled(tool: Tool) -> bool:
    """Whether a call that is allowed to run may also run more often than it was recorded."""
    is_named_so = bool(_ASKING_NAME.match(tool.name)) and not tool.declares_writes
    return is_named_so or not tool.guess_writes()


def with_polls_joined(steps: list[Step], tools: dict[str, Tool]) -> list[Step]:
    """The last call of each poll takes the earlier ones as its `pending`.

    A write ends the polls that it may bear on: their next answer could be its doing.
    """
    polls: dict[bytes, list[Step]] = {}
    ended: list[list[Step]] = []
    for step in steps:
        if step.method != "tools/call" or step.answer is None:
            continue
        tool = tools.get(step.subject) or Tool(step.subject)
        if tool.guess_writes() and not _IDLE_NAME.match(tool.name):
            touched = [key for key, poll in polls.items() if _may_bear_on(step, poll[0])]
            ended += map(polls.pop, touched)
        is_pending = says_pending(step.answer)
        if (is_pending or polls) and may_be_polled(tool):
            key = request_key(step.method, step.params)
            polls.setdefault(key, []).append(step)
            if not is_pending:
                ended.append(polls.pop(key))
    repeated = [poll for poll in (*ended, *polls.values()) if len(poll) > 1]
    sent = _ids([step.request for step in steps] if repeated else None)
    joined: set[str] = set()
    for poll in repeated:
        gists = [_gist(step.answer, step.request, CompareOptions()) for step in poll]
        *pending, last = poll[: gists.index(gists[-1]) + 1]
        minted = _ids([step.answer for step in pending]) - _ids(last.request)
        if minted.isdisjoint(sent):  # or a later call needs the live counterpart
            last.pending = pending
            joined.update(step.name for step in pending)
    return [step for step in steps if step.name not in joined]


def _may_bear_on(write: Step, poll: Step) -> bool:
    """It does not if the poll names its job by an id that the write does not mention."""
    ids = _ids(poll.request)
    return write.subject != poll.subject and not (ids and ids.isdisjoint(_ids(write.request)))


def _ids(value: object) -> set[str]:
    return {key for key, each in values_in(value).items() if each.kind in ("id", "uuid")}


def is_still_pending(live: AnsweredStep, recorded: AnsweredStep, options: CompareOptions) -> bool:
    now = _gist(live.outcome, live.request, options)
    last, *earlier = (
        _gist(each, recorded.request, options)
        for each in (recorded.outcome, *(step.answer for step in recorded.step.pending))
    )
    return now != last and _NUMBER.sub(b"0", now) in {_NUMBER.sub(b"0", each) for each in earlier}


def _gist(outcome: wire.Json | None, request: wire.Json, options: CompareOptions) -> bytes:
    """An answer without its ids and times, and with the JSON in its text spelled in one way."""
    kept, asked = options.ignored().without(outcome), values_in(request, or_words=True)
    return wire.canonical(list(leaves(with_tokens(kept, lambda _: "0", asked, options.regexes))))
