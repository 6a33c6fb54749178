"""Lists of messages, as a program keeps them for a model's API: bare, or within an object."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from recorder.core.events import Said
from recorder.protocol import wire
from replay.importers.documents import Part
from replay.importers.formats import anthropic, chat, pydantic_ai, responses
from replay.importers.transcripts import Dialogue, text_of

_DIALECTS = (pydantic_ai, responses, anthropic)
"""Each `claims` a message that only it would write. Any other list is an OpenAI chat."""


class _Definition(Struct):
    name: str
    description: str | None = None
    parameters: dict[Any, Any] | None = None
    input_schema: dict[Any, Any] | None = None


def is_message(value: Any) -> bool:
    return "role" in wire.as_object(value) or pydantic_ai.claims(value) or responses.claims(value)


def holds_chats(value: Any) -> bool:
    """Whether this is a list of messages, an object with such a list, or a list of those."""
    first = value[0] if wire.as_list(value) else value
    return _is_chat(first) or (first is not value and is_message(first))


def _is_chat(value: Any) -> bool:
    fields = wire.as_object(value)
    items = [*wire.as_list(fields.get("input")), *wire.as_list(fields.get("output"))]
    return "messages" in fields or "traj" in fields or any(map(is_message, items))


def read(file: Part) -> Iterator[Dialogue]:
    several = isinstance(file.value, list) and _is_chat(file.value[0])
    for each in file.items() if several else [file]:
        fields = wire.as_object(each.value)
        conversation = Dialogue(identity=each.value)
        conversation.instructions = text_of(fields.get("system") or fields.get("instructions"))
        declare_tools(conversation, each)
        if isinstance(prompt := fields.get("input"), str):  # Responses' short form of one message
            conversation.say(Said("user", prompt))
        messages = _messages(each)
        claimed = (it for it in _DIALECTS if any(it.claims(one.value) for one in messages))
        dialect = next(claimed, chat)
        for message in messages:
            dialect.add(conversation, message)
        yield conversation


def _messages(each: Part) -> list[Part]:
    fields = wire.as_object(each.value)
    for key in ("messages", "traj"):
        if key in fields:
            return each.at(key).items()
    lists = [each.at(key) for key in ("input", "output") if wire.as_list(fields.get(key))]
    return [message for place in lists or [each] for message in place.items()]


def declare_tools(conversation: Dialogue, request: Part) -> None:
    for key in ("tools", "functions"):
        for entry in request.at(key).items() if wire.as_object(request.value).get(key) else ():
            fields = wire.as_object(entry.value)
            if fields.get("type", "function") == "function" or "input_schema" in fields:
                tool = (entry.at("function") if "function" in fields else entry).read(_Definition)
                schema = tool.parameters or tool.input_schema
                conversation.declare(tool.name, tool.description, schema)
