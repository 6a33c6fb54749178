"""Warn a model in any loop, beside the real answer; and with `stop_after`, refuse to go on."""

from collections.abc import Iterable

from recorder.core.events import Event
from recorder.core.flows import Call, Flow, Proceed, Written, refuse, rewrite
from recorder.core.loops import REPEATS, Progress, Verdict
from recorder.core.pairing import Request
from recorder.core.recent import remember
from recorder.core.rule import Rule
from recorder.core.state import Memory, State
from recorder.protocol.answers import AnsweredCall, asked_call, with_answer
from recorder.protocol.identity import MAX_CONTEXTS, Context, context_of
from recorder.protocol.methods import CALL_TOOL
from recorder.protocol.wire import Message
from recorder.rules.loops import delivery, wording
from recorder.rules.loops.advice import advised
from recorder.rules.loops.counts import MAX_OPEN_CALLS

NAME = "loops"


class Conversations(Memory):
    progress: dict[Context, Progress] = {}
    open: dict[int, AnsweredCall] = {}
    """The calls that the client has no answer to yet. The server's is filled in when it comes."""

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if event.kind == "start":
            for context, earlier in state.start.recent:
                self.add(context, [earlier])
        if request is None or request.tool is None or request.source != "client":
            return
        if event.seq == request.seq:
            if (asked := _asked(state, event)) is not None:
                remember(self.open, request.seq, asked, MAX_OPEN_CALLS)
        elif request.cancelled:
            self.open.pop(request.seq, None)
        elif (call := self.open.get(request.seq)) and event.kind == "message":
            if event.source == "server" or (event.outcome and not request.is_answered):
                answer = event.message if event.source == "server" else event.rule or ""
                arguments, at = request.params.get("arguments"), (event.at, event.seq)
                call = self.open[request.seq] = with_answer(call, arguments, answer, at)
            if event.outcome:
                del self.open[request.seq]
                if event.message.final and not _is_own_refusal(event):
                    self.add(context_of(request.conversation, request.meta), [call])

    def add(self, context: Context, calls: Iterable[AnsweredCall]) -> None:
        progress = self.progress.get(context)
        if progress is None or len(self.progress) > 1:
            progress = progress or Progress()
            remember(self.progress, context, progress, MAX_CONTEXTS)
        for call in calls:
            progress.add(progress.judge(call))


def _is_own_refusal(event: Event) -> bool:
    return event.outcome == "refused" and event.rule == NAME


def _asked(state: State, request: Event) -> AnsweredCall | None:
    """None for a call that no model has made."""
    tool = state.tool(request.tool or "")
    if not tool.is_for_model:
        return None
    may_write = state.may_write(tool.name)
    return asked_call(request.message.logged, tool, may_write, (request.at, request.seq))


def _watch(proceed: Proceed, call: Call) -> Flow:
    """Most calls cannot complete a loop, whatever their answer, and are not held."""
    event = call.event
    context = context_of(event.conversation_id, event.message.logged.meta)
    progress = call.state.memory(Conversations).progress.get(context)
    if progress is None or event.tool is None or not progress.has_fruitless(event.tool):
        return proceed(call)
    asked = _asked(call.state, event)
    return proceed(call) if asked is None else _judge(proceed, call, progress, asked)


def _judge(proceed: Proceed, call: Call, progress: Progress, asked: AnsweredCall) -> Flow:
    if same := _repeat_to_refuse(call, progress, asked):
        text = advised(call, wording.refusal(asked.tool, same.times), ignored=1)
        return refuse(call, text, NAME, f"the same call got the same answer {same.times} times")
    answer = yield from proceed(call)
    author = answer.changes[0].rule if isinstance(answer, Written) else ""
    if not answer.final or (isinstance(answer, Written) and answer.outcome == "noted"):
        return answer
    said = call.server_answer.logged if call.server_answer else author
    arguments = call.event.message.logged.params.get("arguments")
    verdict = progress.judge(with_answer(asked, arguments, said, (call.now, call.state.seq)))
    if verdict.is_repeat_loop or verdict.is_varied_loop:
        return _warned(call, progress, verdict, answer)
    return answer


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
        text = wording.repeat_warning(tool, verdict.times, others)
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
