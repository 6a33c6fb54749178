"""A read that was sent after a write and answered before it may have seen either state.

It runs first only if the recording shows that it missed the write: asked again, it got another
answer. To try both orders would pass a write that now spoils what it used to leave alone.
"""

from recorder.protocol.keys import request_key
from recorder.protocol.tools import Tool
from replay.compare.options import CompareOptions
from replay.compare.steps import Step
from replay.verify.polls import gist, reads_and_writes, says_pending, sent_before

TURN_SECONDS = 0.5
"""After this long, a call may be waiting for a later one."""


def put_in_order(steps: list[Step], tools: dict[str, Tool]) -> dict[str, str]:
    """Moves those reads. Returns the others' names, each with that of the write it overtook."""
    reads, writes = reads_and_writes(steps, tools)
    in_doubt: dict[str, str] = {}
    waiting: dict[tuple[int, bytes], list[tuple[Step, Step]]] = {}
    for read in reads:
        first = count = sent_before(read, writes)
        while first and _overtook(read, writes[first - 1]):
            first -= 1
        if not (waiting or first < count):
            continue
        question = count, request_key(read.method, read.params)
        if first < count:
            in_doubt[read.name] = writes[first].name
            waiting.setdefault(question, []).append((read, writes[first]))
            continue
        for early, write in waiting.pop(question, ()):
            was, now = (gist(s.answer, s.request, CompareOptions()) for s in (early, read))
            if was != now and not says_pending(early.answer):
                early.span = range(write.span.start - 1, write.span.start - 1)
                del in_doubt[early.name]
    steps.sort(key=lambda step: step.span.start)
    return in_doubt


def _overtook(read: Step, write: Step) -> bool:
    """A slower write stays open while the read runs, as it did."""
    return read.span.stop < write.span.stop and write.window.seconds < TURN_SECONDS
