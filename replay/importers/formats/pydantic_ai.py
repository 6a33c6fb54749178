"""A message of pydantic-ai, as `all_messages_json()` writes it."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from recorder.core.events import Said
from recorder.protocol import wire
from replay.importers.documents import Part
from replay.importers.transcripts import NO_CALL, Dialogue, text_of, usage_of


class _MessagePart(Struct):
    part_kind: str
    content: Any = None
    timestamp: datetime | None = None
    tool_name: str | None = None
    tool_call_id: str | None = None
    args: Any = None
    outcome: str = "success"


class _ModelMessage(Struct):
    kind: str
    parts: list[_MessagePart]
    timestamp: datetime | None = None
    instructions: str | None = None
    model_name: str | None = None
    usage: Any = None


def claims(message: Any) -> bool:
    fields = wire.as_object(message)
    return "parts" in fields and fields.get("kind") in ("request", "response")


def add(conversation: Dialogue, part: Part) -> None:
    message = part.read(_ModelMessage)
    conversation.instructions = conversation.instructions or message.instructions or ""
    if message.kind == "response":
        _add_response(conversation, message)
        return
    for each in message.parts:
        kind, at = each.part_kind, each.timestamp
        if kind in ("tool-return", "retry-prompt") and each.tool_name:
            failed = kind == "retry-prompt" or each.outcome != "success"
            if not conversation.answer(each.tool_call_id, each.content, failed, at):
                raise part.fault(NO_CALL)
        elif kind in ("user-prompt", "system-prompt", "retry-prompt"):
            said = Said("user" if kind == "user-prompt" else "system", text_of(each.content))
            conversation.say(said, at)


def _add_response(conversation: Dialogue, message: _ModelMessage) -> None:
    turn = conversation.say(Said("assistant", model=message.model_name), message.timestamp)
    turn.add(usage=usage_of(message.usage, "input_tokens", "output_tokens", "cache_read_tokens"))
    for each in message.parts:
        if each.part_kind == "text":
            turn.add(text_of(each.content))
        elif each.part_kind == "tool-call" and each.tool_name:
            conversation.call(turn, each.tool_call_id, each.tool_name, each.args)
