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

    One that comes before a write stays a step too: the write may be what it has to wait for.
    """
    polls, writes = _polls_and_writes(steps, tools)
    sent = _ids([step.request for step in steps] if polls else None)
    jobs = _ids([poll[0].request for poll in polls])
    joined: set[str] = set()
    for poll in polls:
        gists = [_gist(step.answer, step.request, CompareOptions()) for step in poll]
        *pending, last = poll[: gists.index(gists[-1]) + 1]
        own = _ids(last.request)
        if (_ids([step.answer for step in pending]) - own) & sent:
            continue  # a later call needs the live counterpart of an id in them
        last.pending, since = pending, poll[0].span.start
        for write in (each for each in writes if since < each.span.start < last.span.start):
            named = _ids([write.request, write.answer])
            if named & own or not named & jobs:  # else it is about another job
                pending = [step for step in pending if step.span.start > write.span.start]
        joined.update(step.name for step in pending)
    return [step for step in steps if step.name not in joined]


def _polls_and_writes(
    steps: list[Step], tools: dict[str, Tool]
) -> tuple[list[list[Step]], list[Step]]:
    waiting: dict[bytes, list[Step]] = {}
    ended, writes = [], []
    for step in steps:
        if step.method != "tools/call" or not step.answer or step.subject.startswith("sleep"):
            continue
        if not may_be_polled(tools.get(step.subject) or Tool(step.subject)):
            writes.append(step)
        elif (is_pending := says_pending(step.answer)) or waiting:
            key = request_key(step.method, step.params)
            waiting.setdefault(key, []).append(step)
            if not is_pending:
                ended.append(waiting.pop(key))
    return [poll for poll in (*ended, *waiting.values()) if len(poll) > 1], writes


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
