"""Refuse a call whose arguments hold a note or a warning: models have written them over files."""

from recorder.core.events import Event
from recorder.core.flows import Call, Flow, Proceed, refuse
from recorder.core.pairing import Request
from recorder.core.recent import remember
from recorder.core.rule import Rule, in_request
from recorder.core.state import Memory, State
from recorder.protocol import wire
from recorder.protocol.identity import MAX_CONTEXTS
from recorder.protocol.methods import CALL_TOOL
from recorder.rules.loops import warnings, wording

NAME = "copies"
MAX_TOOLS = 256


class Warned(Memory):
    tools: dict[str | None, dict[str, None]] = {}
    """By conversation, the tools that it has had a note or a warning for."""

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if (event.outcome == "noted" or event.rule == warnings.NAME) and request and request.tool:
            conversation = request.event.conversation_id
            tools = self.tools.get(conversation, {})
            remember(tools, request.tool, None, MAX_TOOLS)
            remember(self.tools, conversation, tools, MAX_CONTEXTS)


def _told_of(call: Call) -> dict[str, None] | None:
    return call.state.memory(Warned).tools.get(call.event.conversation_id)


def _refuse_copies(proceed: Proceed, call: Call) -> Flow:
    if tools := _told_of(call):
        arguments = wire.dump(call.event.message.params.get("arguments"))
        names = tuple(wire.dump(f"{tool[: wording.LONGEST_NAME]} ")[1:-1] for tool in tools)
        for opening in wording.OPENING.finditer(arguments):
            if arguments.startswith(names, opening.end()):
                return _refusal(call)
    return proceed(call)


def _refusal(call: Call) -> Flow:
    yield from ()  # a flow with no effects
    return refuse(call, wording.COPY_REFUSAL, NAME, "the arguments contain a note or a warning")


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.repeats.notes or policy.repeats.warns,
    steps={CALL_TOOL: _refuse_copies},
    memory=Warned,
    # A note may stand where the log has a placeholder.
    reads_live=lambda call, event: in_request(call, event) and bool(_told_of(call)),
)
