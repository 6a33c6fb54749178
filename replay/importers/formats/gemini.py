"""Gemini CLI's `tmp/*/chats/session-*.jsonl`, and each subagent's file in `chats/SESSION/`.

A message is written again each time that it changes. Lines that rewind or patch the history are
skipped: they change what the model has next, not what happened. Older versions wrote one object.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from msgspec import Struct

from recorder.core.events import Said
from recorder.protocol import wire
from replay.importers.documents import Part
from replay.importers.transcripts import Dialogue, text_of, usage_of

NAME = "gemini"


class _CallRecord(Struct):
    name: str
    id: str | None = None
    args: Any = None
    result: Any = None
    status: str = "success"
    timestamp: datetime | None = None
    """When its status last changed."""


class _MessageRecord(Struct, rename="camel"):
    id: str
    type: str
    timestamp: datetime
    content: Any = None
    model: str | None = None
    tokens: Any = None
    tool_calls: list[_CallRecord] = []


def claims(line: Part) -> bool:
    return bool(line.get("sessionId") and line.get("projectHash"))


def read(lines: Iterable[Part], folder: str) -> list[Dialogue]:
    """Only the name of a subagent's `folder` says whose it is."""
    conversation = Dialogue(NAME)
    messages: dict[str, _MessageRecord] = {}
    for line in lines:
        if claims(line) and not conversation.run:
            own = conversation.run = str(line.get("sessionId"))
            conversation.identity = [NAME, own, line.get("startTime")]
            if line.get("kind") == "subagent":
                conversation.run, conversation.thread = folder or own, own
        if line.get("id") and line.get("type") in ("user", "gemini"):
            message = line.read(_MessageRecord)
            messages[message.id] = message
        whole = line.at("$set") if line.get("$set") else line
        for message in (
            whole.at("messages").read(list[_MessageRecord]) if whole.get("messages") else ()
        ):
            messages.setdefault(message.id, message)
    for message in messages.values():
        _add(conversation, message)
    return [conversation] if conversation.run else []


def _add(conversation: Dialogue, message: _MessageRecord) -> None:
    text, at = text_of(message.content), message.timestamp
    if message.type == "user" and "<state_snapshot>" in text:
        conversation.say(Said("summary", text), at)
    elif message.type == "user":
        is_typed = not text.startswith(("<session_context>", "System: "))
        conversation.say(Said("user" if is_typed else "system", text), at)
    elif message.type == "gemini" and (text or message.tool_calls):
        turn = conversation.say(Said("assistant", text, message.model), at)
        turn.add(usage=usage_of(message.tokens, "input", "output + thoughts", "cached"))
        for record in message.tool_calls:
            call = conversation.call(turn, record.id, record.name, record.args)
            if record.result is not None:
                call.answer(_answer(record.result), record.status != "success", record.timestamp)


def _answer(result: Any) -> Any:
    for part in wire.as_list(result):
        wrapped = wire.as_object(wire.as_object(part).get("functionResponse"))
        if response := wire.as_object(wrapped.get("response")):
            return response.get("error") or response.get("output", response)
    return text_of(result)
