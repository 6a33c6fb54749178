"""Answer a question that has been answered often enough with a short note.

A model that gets the same answer again has the same input again, and so asks again. The note
makes the repeat look different. It is given only when the log shows that this scope has already
received that very answer, and it gives no advice.
"""

from recorder.core.flows import Call, Flow, Proceed, reply, rewrite
from recorder.core.rule import Rule
from recorder.core.state import State, is_sure
from recorder.protocol import wire
from recorder.protocol.keys import AnswerDigest, CallKey, is_plain_call
from recorder.protocol.methods import CALL_TOOL
from recorder.protocol.wire import Json, Message, as_list, as_object
from recorder.rules.counts import Counts, Scope, Tally, counted_key
from recorder.rules.determinism import audit

NAME = "repeats"
REPEAT_KEY = "recorder/repeat"

_NOTE = (
    "Note from the recorder proxy: {tool} was asked this {times} times. The answer is unchanged."
)
LONGEST_NAME = 200


def _note_repeats(proceed: Proceed, call: Call) -> Flow:
    tool = call.event.tool
    key = None if tool is None else counted_key(call.state, tool, call.event.message.logged)
    if key and is_plain_call(call.message):  # a confirmation may have put a round back
        return _count(call.state, proceed, call, key)
    return proceed(call)


def _count(state: State, proceed: Proceed, call: Call, question: CallKey) -> Flow:
    counts, event = state.memory(Counts), call.event
    scope = counts.scopes.get(event.conversation_id) or Scope()
    anonymous = state.is_stateless(event) and not event.conversation_id
    due = _answers_due(state, scope, call, question)

    spelling = scope.spellings.get(question.exact)
    if (
        spelling
        and due.get(spelling.tally.answer) is spelling.tally
        and spelling.epoch == counts.writes
    ):
        certain = all(
            other.seq == event.seq or other.cancelled or other.exchange != event.exchange
            for other in state.pending.with_same_id("server", call.message.id)
        )
        if certain and state.is_trusted(state.tool(question.tool)) and not anonymous:
            return _note(state, call, question, spelling.tally, "the server was not asked")

    answer = yield from proceed(call)
    request = state.pending.by_seq.get(event.seq)
    if request is None or not is_sure(state, request, answer, call.answered_on):
        return answer
    heard = AnswerDigest.of(answer.logged, event.seq)
    yield from audit(state, question, heard)
    if heard.digest not in due or call.cancelled:
        return answer
    tally = _answers_due(state, scope, call, question).get(heard.digest)
    has_changed = counts.audit.get(question.exact, heard).digest != heard.digest
    if tally is None or has_changed:
        return answer
    if anonymous:
        return _with_note(answer, question, tally)
    return _note(state, call, question, tally, "the server gave the same answer again")


def _answers_due(state: State, scope: Scope, call: Call, question: CallKey) -> dict[bytes, Tally]:
    """The answers to this question, in any spelling, that a note could now stand for."""
    is_known = question.loose in scope.tallies or question.exact in scope.spellings
    if not (is_known and state.is_deterministic(state.tool(question.tool))):
        return {}
    tallies = list(scope.tallies.get(question.loose, ()))
    if spelling := scope.spellings.get(question.exact):
        tallies.append(spelling.tally)  # a listing can change which arguments are optional
    return {
        t.answer: t
        for t in tallies
        if state.memory(Counts).is_due(call.policy.repeats, scope, t, call.now)
    }


def _parts(question: CallKey, tally: Tally) -> tuple[Json, Json]:
    times = tally.asked + 1
    text = _NOTE.format(tool=question.tool[:LONGEST_NAME], times=times)
    return wire.text_block(text), {REPEAT_KEY: {"timesAsked": times}}


def _note(state: State, call: Call, question: CallKey, tally: Tally, evidence: str) -> Message:
    block, meta = _parts(question, tally)
    result: Json = {"content": [block], "_meta": meta}
    if state.tool(question.tool).structured or question.tool in state.memory(Counts).structured:
        # Clients reject a success that lacks the structured part, and hide the text beside one.
        result["isError"] = True
    return reply(call, result, NAME, f"answered in full {tally.full} times; {evidence}", "noted")


def _with_note(answer: Message, question: CallKey, tally: Tally) -> Message:
    """The earlier answers may have gone to other clients, so this one is given in full too."""
    block, meta = _parts(question, tally)
    result = answer.result()
    result["content"] = [*as_list(result.get("content")), block]
    result["_meta"] = as_object(result.get("_meta")) | meta
    reason = "the caller is unknown, so the note follows the full answer"
    return rewrite(answer, {"result": result}, NAME, reason, "noted")


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.repeats.notes,
    steps={CALL_TOOL: _note_repeats},
    memory=Counts,
)
