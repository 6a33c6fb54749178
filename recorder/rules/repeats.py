"""Answer a question that has been answered often enough with a short note.

A model that gets the same answer again has the same input again, and so asks again. The note
makes the repeat look different. It is given only when the log shows that this scope has already
received that very answer, and it gives no advice.
"""

import re

from recorder.core.counts import Scope, Tally
from recorder.core.flows import Call, Flow, Proceed, refuse, reply, rewrite
from recorder.core.state import State, is_sure
from recorder.protocol import wire
from recorder.protocol.keys import AnswerDigest, CallKey, is_plain_call
from recorder.protocol.wire import Json, Message, as_list, as_object
from recorder.rules.determinism import audit

RULE = "repeats"
REPEAT_KEY = "recorder/repeat"

_NOTE = (
    "Note from the recorder proxy: {tool} was asked this {times} times. The answer is unchanged."
)
_LONGEST_NAME = 200
_ANY_NOTE = re.compile(
    rb"Note from the recorder proxy: (.{1,1200}?) was asked this \d+ times\. The answer is"
)


def note_repeats(state: State, proceed: Proceed, call: Call) -> Flow:
    tool = call.event.tool
    if tool is None:
        return proceed(call)
    scope = state.counts.scopes.get(call.event.conversation_id)
    if scope and scope.noted and _holds_a_note(call, scope):
        return _refuse_copy(call)
    question = state.question(tool, call.event.message.logged)
    if question and is_plain_call(call.message):  # a confirmation may have put a round back
        return _count(state, proceed, call, question)
    return proceed(call)


def _count(state: State, proceed: Proceed, call: Call, question: CallKey) -> Flow:
    counts, event = state.counts, call.event
    scope = counts.scopes.get(event.conversation_id) or Scope()
    anonymous = state.is_anonymous(event)
    due = _answers_due(state, scope, call, question)

    spelling = scope.spellings.get(question.exact)
    if (
        spelling
        and due.get(spelling.tally.answer) is spelling.tally
        and spelling.epoch == counts.writes
    ):
        certain = all(
            other.seq == event.seq or other.cancelled or other.exchange != event.exchange
            for other in state.pending.namesakes("server", call.message.id)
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
    return {t.answer: t for t in tallies if state.counts.is_due(scope, t, call.now)}


def _parts(question: CallKey, tally: Tally) -> tuple[Json, Json]:
    times = tally.asked + 1
    text = _NOTE.format(tool=question.tool[:_LONGEST_NAME], times=times)
    return wire.text_block(text), {REPEAT_KEY: {"timesAsked": times}}


def _note(state: State, call: Call, question: CallKey, tally: Tally, evidence: str) -> Message:
    block, meta = _parts(question, tally)
    result: Json = {"content": [block], "_meta": meta}
    if state.tool(question.tool).structured or question.tool in state.counts.structured:
        # Clients reject a success that lacks the structured part, and hide the text beside one.
        result["isError"] = True
    return reply(call, result, RULE, f"answered in full {tally.full} times; {evidence}", "noted")


def _with_note(answer: Message, question: CallKey, tally: Tally) -> Message:
    """The earlier answers may have gone to other clients, so this one is given in full too."""
    block, meta = _parts(question, tally)
    result = answer.result()
    result["content"] = [*as_list(result.get("content")), block]
    result["_meta"] = as_object(result.get("_meta")) | meta
    reason = "the caller is unknown, so the note follows the full answer"
    return rewrite(answer, {"result": result}, RULE, reason, "noted")


def _holds_a_note(call: Call, scope: Scope) -> bool:
    if call.event.body.find(b"recorder") < 0 and call.event.body.find(b"\\u") < 0:
        return False
    named = set(_ANY_NOTE.findall(wire.dump(call.event.message.params.get("arguments"))))
    return bool(named) and any(wire.dump(t[:_LONGEST_NAME])[1:-1] in named for t in scope.noted)


def _refuse_copy(call: Call) -> Flow:
    text = (
        "The recorder proxy refused this call: its arguments contain the proxy's note about a "
        "repeated call. That note is not the tool's answer, which was given earlier."
    )
    yield from ()  # a flow with no effects
    return refuse(call, text, RULE, "the arguments contain a repeat note")
