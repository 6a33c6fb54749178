"""A message of Anthropic's Messages API. Claude Code's transcripts hold these too."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from recorder.core.events import Said
from recorder.protocol import wire
from replay.importers.documents import Part
from replay.importers.transcripts import NO_CALL, Dialogue, Turn, text_of, usage_of

_CALLS = ("tool_use", "mcp_tool_use")
_ANSWERS = ("tool_result", "mcp_tool_result")
_CONTEXT = "input_tokens + cache_read_input_tokens + cache_creation_input_tokens"


class AnthropicMessage(Struct):
    role: Literal["system", "user", "assistant"]
    content: Any = None
    id: str | None = None
    model: str | None = None
    usage: Any = None


class _ToolUseBlock(Struct):
    name: str
    id: str | None = None
    input: Any = None


class _ResultBlock(Struct):
    tool_use_id: str
    content: Any = None
    is_error: bool | None = None


def claims(message: Any) -> bool:
    blocks = wire.as_list(wire.as_object(message).get("content"))
    return any(wire.as_object(block).get("type") in _CALLS + _ANSWERS for block in blocks)


def add(conversation: Dialogue, part: Part) -> None:
    message = part.read(AnthropicMessage)
    turn = conversation.say(Said(message.role, text_of(message.content), message.model))
    if not add_blocks(conversation, turn, part):
        raise part.fault(NO_CALL)


def add_blocks(conversation: Dialogue, turn: Turn, part: Part, at: datetime | None = None) -> bool:
    """Add a message's token counts, calls and answers. Returns whether each answer had a call."""
    message, is_whole = part.read(AnthropicMessage), True
    turn.add(usage=usage_of(message.usage, _CONTEXT, "output_tokens", "cache_read_input_tokens"))
    for block in part.at("content").items() if wire.as_list(message.content) else ():
        if block.get("type") in _CALLS:
            call = block.read(_ToolUseBlock)
            conversation.call(turn, call.id, call.name, call.input, at)
        elif block.get("type") in _ANSWERS:
            result = block.read(_ResultBlock)
            is_whole &= conversation.answer(result.tool_use_id, result.content, result.is_error, at)
    return is_whole
