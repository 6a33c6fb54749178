"""An item of OpenAI's Responses API. Codex's transcripts hold these too."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from recorder.core.events import Said
from recorder.protocol import wire
from replay.importers.documents import Part
from replay.importers.transcripts import NO_CALL, Dialogue, Turn, text_of

_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "mcp_call")
ANSWERS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")


class ResponseItem(Struct):
    type: str = "message"
    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: Any = None
    call_id: str | None = None
    name: str = "local_shell"
    namespace: str | None = None
    arguments: Any = None
    input: str | None = None
    """The free text that a custom tool takes in place of arguments."""
    action: Any = None
    output: Any = None
    error: Any = None


def claims(item: Any) -> bool:
    return wire.as_object(item).get("type") in (*_CALLS, *ANSWERS, "reasoning")


def add(conversation: Dialogue, part: Part) -> None:
    if part.get("type") in ANSWERS:
        item = part.read(ResponseItem)
        if not conversation.answer(item.call_id, item.output):
            raise part.fault(NO_CALL)
    else:
        add_said(conversation, part)


def add_said(
    conversation: Dialogue, part: Part, at: datetime | None = None, model: str | None = None
) -> None:
    """Add a message or a call."""
    if part.get("type") not in (*_CALLS, "message", "agent_message", None):
        return
    item = part.read(ResponseItem)
    if item.type in _CALLS:
        name = f"{item.namespace.rstrip('_')}__{item.name}" if item.namespace else item.name
        arguments = item.arguments or item.action if item.input is None else {"input": item.input}
        turn = _response(conversation, at, model)
        call = conversation.call(turn, item.call_id, name, arguments, at)
        if item.type == "mcp_call":  # the provider made it, and it comes with its answer
            call.answer(item.error or item.output, bool(item.error), at)
    elif item.role == "assistant":
        _response(conversation, at, model).add(text_of(item.content))
    else:
        role = "system" if item.role == "developer" else item.role
        conversation.say(Said(role, text_of(item.content)), at)


def _response(conversation: Dialogue, at: datetime | None, model: str | None) -> Turn:
    """Items do not name their response. One goes on until it is counted, or has an answer."""
    for last in conversation.turns[-1:]:
        is_over = last.said.usage or any(call.result for call in last.calls)
        if last.said.role == "assistant" and not is_over:
            return last
    return conversation.say(Said("assistant", model=model), at)
