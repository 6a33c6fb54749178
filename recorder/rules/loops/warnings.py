"""Warn a model in any loop, beside the real answer; and with `stop_after`, refuse to go on."""

from contextlib import suppress

from recorder.core.events import Event
from recorder.core.flows import Call, Flow, Proceed, Written, refuse, rewrite
from recorder.core.loops import REPEATS, Progress, Verdict
from recorder.core.pairing import Request
from recorder.core.recent import remember
from recorder.core.rule import Rule
from recorder.core.state import Memory, State
from recorder.protocol.answers import AnsweredCall, asked_call, with_answer
from recorder.protocol.identity import MAX_CONTEXTS, Context
from recorder.protocol.methods import CALL_TOOL
from recorder.protocol.wire import Message
from recorder.rules.loops import delivery, wording
from recorder.rules.loops.advice import advised
from recorder.rules.server import Unanswered, list_tools

NAME = "loops"


class Conversations(Memory):
    progress: dict[Context, Progress] = {}

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if event.kind == "start":
            for context, earlier in state.start.recent:
                self._add(context, earlier)
        if not (event.outcome and request and request.source == "client") or request.cancelled:
            return
        is_own_refusal = event.outcome == "refused" and event.rule == NAME
        if event.message.final and not is_own_refusal and (asked := _asked(state, request.event)):
            said, rule = request.answer or event, None if request.answer else event.rule or ""
            arguments, at = request.params.get("arguments"), (said.at, said.seq)
            self._add(request.event.context, with_answer(asked, arguments, said.message, at, rule))

    def _add(self, context: Context, call: AnsweredCall) -> None:
        progress = self.progress.get(context) or Progress()
        remember(self.progress, context, progress, MAX_CONTEXTS)
        progress.add(progress.judge(call))
        oldest = next(iter(self.progress))
        if oldest != context and self.progress[oldest].is_over(call.asked):
            del self.progress[oldest]  # its answers may take a megabyte


def _asked(state: State, request: Event) -> AnsweredCall | None:
    """None for a request that is no model's call."""
    if request.tool is None or not (tool := state.tool(request.tool)).is_for_model:
        return None
    may_write = tool.may_write(tool.name in state.catalog.revoked)
    return asked_call(request.message.logged, tool, may_write, (request.at, request.seq))


def _watch(proceed: Proceed, call: Call) -> Flow:
    """Most calls cannot complete a loop, whatever their answer, and are not held."""
    event = call.event
    progress = call.state.memory(Conversations).progress.get(event.context)
    if progress is None or not progress.has_fruitless(event.tool or ""):
        return proceed(call)
    asked = _asked(call.state, event)
    return proceed(call) if asked is None else _judge(proceed, call, progress, asked)


def _judge(proceed: Proceed, call: Call, progress: Progress, asked: AnsweredCall) -> Flow:
    if same := _repeat_to_refuse(call, progress, asked):
        text = advised(call, wording.refusal(asked.tool, same.times), ignored=1)
        return refuse(call, text, NAME, f"the same call got the same answer {same.times} times")
    call.asks_later |= _lacks_listing(call)
    answer = yield from proceed(call)
    if not answer.final or (isinstance(answer, Written) and answer.outcome == "noted"):
        return answer
    verdict = progress.judge(_answered(call, asked, answer))
    if not ((verdict.is_repeat_loop or verdict.is_varied_loop) and delivery.has_room(answer)):
        return answer
    if _lacks_listing(call):
        with suppress(Unanswered):
            yield from list_tools(call, NAME)
    return _warned(call, progress, verdict, answer)


def _answered(call: Call, asked: AnsweredCall, answer: Message) -> AnsweredCall:
    """What the fold will make of the call."""
    arguments, at = call.event.message.logged.params.get("arguments"), (call.now, call.state.seq)
    if call.server_answer:
        return with_answer(asked, arguments, call.server_answer.logged, at, None)
    rule = answer.changes[0].rule if isinstance(answer, Written) else ""
    return with_answer(asked, arguments, answer, at, rule)


def _lacks_listing(call: Call) -> bool:
    """A client that connects anew for each call listed the tools on an earlier connection."""
    state = call.state
    return bool(state.start.recent) and call.policy.repeats.advice and not state.catalog.tools


def _repeat_to_refuse(call: Call, progress: Progress, asked: AnsweredCall) -> Verdict | None:
    """Only a call that has been made before is refused: a new one may be the way out."""
    policy = call.policy.repeats
    is_anyones = call.state.is_stateless(call.event) and not call.event.conversation_id
    if policy.stop_after is None or is_anyones:
        return None
    same = progress.would_repeat(asked)
    if same is None or same.call.key != asked.key or same.times < REPEATS - 1:
        return None
    is_stale = call.now - same.call.answered[0] >= policy.idle_seconds * 1e6
    fruitless = max(same.times - 1, progress.fruitless) + 1
    return same if fruitless >= policy.stop_after and not is_stale else None


def _warned(call: Call, progress: Progress, verdict: Verdict, answer: Message) -> Message:
    tool, others = verdict.call.tool, progress.tools_going_round(verdict)
    if verdict.is_repeat_loop:
        text = wording.repeat_warning(tool, verdict.times, others, verdict.is_exact)
        ignored, reason = verdict.times - REPEATS, "the same call got the same answer again"
    else:
        text = wording.varied_warning(tool, verdict.varied, verdict.call.nature == "failure")
        ignored, reason = verdict.varied - verdict.varied_limit, "varied calls got the same answer"
    text = advised(call, text, ignored, others, verdict.call.nature)
    fields = delivery.with_words(answer, text)
    return rewrite(answer, fields, NAME, reason, action="warned")


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.repeats.warns,
    steps={CALL_TOOL: _watch},
    memory=Conversations,
)
