"""A message of OpenAI's Chat Completions."""

from typing import Any, Literal

from msgspec import Struct

from recorder.core.events import Said
from recorder.protocol import wire
from replay.importers.documents import UNKNOWN, Part
from replay.importers.transcripts import NO_CALL, CallId, Dialogue, text_of


class _Function(Struct):
    name: str
    arguments: Any = None


class _ToolCall(Struct):
    function: _Function
    id: CallId = None


class _ChatMessage(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Any = None
    tool_calls: list[_ToolCall] | None = None
    function_call: _Function | None = None
    tool_call_id: CallId = None


def add(conversation: Dialogue, part: Part) -> None:
    blocks = wire.as_list(part.get("content"))
    if part.get("parts") is not None or any(map(_is_foreign_call, blocks)):
        raise part.fault(UNKNOWN)
    message = part.read(_ChatMessage)
    if message.role == "tool" or message.role == "function":
        if not conversation.answer(message.tool_call_id, message.content):
            raise part.fault(NO_CALL)
        return
    role = "system" if message.role == "developer" else message.role
    turn = conversation.say(Said(role, text_of(message.content)))
    legacy = [_ToolCall(message.function_call)] if message.function_call else []
    for call in message.tool_calls or legacy:
        conversation.call(turn, call.id, call.function.name, call.function.arguments)


def _is_foreign_call(block: Any) -> bool:
    fields = wire.as_object(block)
    return fields.get("type") == "tool-call" or "toolUse" in fields
