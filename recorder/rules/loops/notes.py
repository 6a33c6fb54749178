"""Give a note for an answer of a deterministic tool that has been given often enough.

A model that gets the same answer again has the same input again, and so asks again. The note makes
the repeat look different. The server is always asked, so a note is about a fresh answer.
"""

from collections.abc import Iterator

from recorder.core.events import Revoked
from recorder.core.flows import Call, Decide, Flow, Proceed, reply, rewrite
from recorder.core.rule import Rule
from recorder.core.state import is_sure
from recorder.protocol import wire
from recorder.protocol.keys import AnswerDigest, CallKey, is_plain_call
from recorder.protocol.methods import CALL_TOOL
from recorder.protocol.wire import Message
from recorder.rules.loops import delivery, wording
from recorder.rules.loops.advice import advised
from recorder.rules.loops.counts import Counts, Received, Tally, counted_key

NAME = "repeats"
REPEAT_KEY = "recorder/repeat"


def _note_repeats(proceed: Proceed, call: Call) -> Flow:
    key = counted_key(call.state, call.event)
    if key and is_plain_call(call.message):  # a confirmation may have put a round back
        return _count(proceed, call, key)
    return proceed(call)


def _count(proceed: Proceed, call: Call, key: CallKey) -> Flow:
    state, policy, event = call.state, call.policy.repeats, call.event
    context = event.context
    received = state.memory(Counts).by_context.get(context) or Received()
    calls_before = received.calls

    answer = yield from proceed(call)
    request = state.pending.by_seq.get(event.seq)
    if request is None or not is_sure(state, request, answer, call.answered_on):
        return answer
    fresh = AnswerDigest.of(answer.logged, event.seq)
    earlier = state.memory(Counts).audit.get(key.exact, fresh)
    if fresh.contradicts(earlier):
        yield from _revoke(call, key.tool, earlier, fresh)
        return answer
    if received is not state.memory(Counts).by_context.get(context):
        return answer  # the counts have started anew
    tally = received.tally(policy, key, fresh.digest, call.now)
    # A call that was made before the last full answer had come does not repeat that.
    is_due = tally and tally.full >= policy.full_answers and tally.full_by <= calls_before
    if tally and is_due and state.is_deterministic(state.tool(key.tool)):
        return _note(call, key.tool, answer, tally) if delivery.has_room(answer) else answer
    return answer


def _revoke(call: Call, tool: str, earlier: AnswerDigest, fresh: AnswerDigest) -> Iterator[Decide]:
    """A tool that answers one call in two ways is not deterministic, whoever said it was."""
    if tool not in call.state.catalog.revoked:
        reason = (
            f"{tool} is not deterministic: the requests in events "
            f"{earlier.request} and {fresh.request} were the same, the answers not"
        )
        yield Decide(NAME, Revoked(), reason, tool=tool)


def _note(call: Call, tool: str, answer: Message, tally: Tally) -> Message:
    times = tally.asked + 1
    text = advised(call, wording.note(tool, times), ignored=tally.asked - tally.full)
    meta = {REPEAT_KEY: {"timesAsked": times}}
    evidence = f"the server gave the answer that was received {tally.full} times"
    is_known = call.event.conversation_id or call.policy.repeats.single_client
    alone = delivery.in_place_of(call.state, tool, answer.logged, text, meta)
    if alone and is_known and len(wire.dump(alone)) < len(wire.dump(answer.logged.result())):
        return reply(call, alone, NAME, evidence, "noted")
    reason = f"{evidence}; the note comes with it"
    return rewrite(answer, delivery.with_words(answer, text, meta), NAME, reason, "noted")


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.repeats.notes,
    steps={CALL_TOOL: _note_repeats},
    memory=Counts,
)
