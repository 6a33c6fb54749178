"""Add one line after the real answer when calls go round, or one error keeps coming back."""

from recorder.core.events import Event
from recorder.core.flows import Call, Flow, Proceed, Written, rewrite
from recorder.core.loops import AnsweredCall, Trail
from recorder.core.pairing import Request
from recorder.core.recent import remember
from recorder.core.rule import Rule
from recorder.core.state import Memory, State
from recorder.protocol import wire
from recorder.protocol.keys import call_key
from recorder.protocol.methods import CALL_TOOL
from recorder.protocol.wire import Message
from recorder.rules.counts import MAX_SCOPES

NAME = "loops"


class Trails(Memory):
    by_conversation: dict[str | None, Trail] = {}

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if request and request.tool and request.source == "client" and event.kind == "message":
            is_first = event.source == "server" or not request.is_answered
            if event.message.kind == "response" and event.message.final and is_first:
                trail, step = self.step(state, request, event.message, event.outcome == "noted")
                trail.add(step)
                remember(self.by_conversation, request.conversation, trail, MAX_SCOPES)

    def step(
        self, state: State, request: Request, answer: Message, noted: bool = False
    ) -> tuple[Trail, AnsweredCall]:
        """An answered call as the next step of its conversation's trail, not yet added."""
        trail = self.by_conversation.get(request.conversation) or Trail()
        name, arguments = request.tool or "", wire.as_object(request.params.get("arguments"))
        key = call_key(name, arguments, state.tool(name).required).loose
        may_write = state.may_write(name)
        return trail, trail.step(request.seq, name, key, arguments, answer, may_write, noted)


def _warn_of_loops(proceed: Proceed, call: Call) -> Flow:
    state = call.state
    answer = yield from proceed(call)
    request = state.pending.by_seq.get(call.event.seq)
    if request is None or not answer.final or isinstance(answer, Written):
        return answer
    trail, step = state.memory(Trails).step(state, request, answer.logged)
    loop = trail.loop(step)
    if loop is None or (loop.kind == "repeat" and not answer.failed):
        return answer
    if loop.kind == "cycle":
        tools = ", ".join(each.tool for each in loop.steps[: loop.period])
        finding = f"the last calls go round ({tools}) and their answers do not change"
    else:
        finding = (
            f"{step.tool} has failed with this error at least {len(loop.steps)} times in a row"
        )
    line = f"Warning from the recorder proxy: {finding}."
    document = answer.document()
    if isinstance(error := document.get("error"), dict):
        changes = {"error": error | {"message": f"{error.get('message', '')}\n{line}"}}
    else:
        result = wire.as_object(document.get("result"))
        content = [*wire.as_list(result.get("content")), wire.text_block(line)]
        changes = {"result": result | {"content": content}}
    return rewrite(answer, changes, NAME, finding, action="warned")


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.repeats.warn_loops,
    steps={CALL_TOOL: _warn_of_loops},
    memory=Trails,
)
