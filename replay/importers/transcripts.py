"""OpenAI-style chats, as the MCP traffic that would have carried their tool calls.

Only tools, calls and answers are kept. What the user and the model said to each other is not.
"""

import re
from collections import deque
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, Literal

from msgspec import Struct

from recorder.protocol import wire
from recorder.protocol.identity import CALL_KEY
from recorder.protocol.revisions import LEGACY
from replay.importers.documents import Part
from replay.importers.traffic import Sent, Traffic

NAME = "transcript"

_MESSAGE_KEYS = ("messages", "traj")
_FAILURE = re.compile(r'\s*(error\b|\{\s*"error"\s*:\s*(true|"[^"]|\{\s*"))', re.IGNORECASE)
"""Chats do not mark failures. This is how tools and frameworks word them."""


class _Function(Struct):
    name: str
    arguments: Any = None


class _ToolCall(Struct):
    function: _Function
    id: str | int | None = None


class _ChatMessage(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Any = None
    tool_calls: list[_ToolCall] | None = None
    function_call: _Function | None = None
    tool_call_id: str | int | None = None


class _Definition(Struct):
    name: str
    description: str | None = None
    parameters: dict[Any, Any] | None = None


def holds_chats(value: Any) -> bool:
    """Whether this is a list of messages, an object with such a list, or a list of those."""
    first = value[0] if wire.as_list(value) else value
    return _is_chat(first) or (first is not value and "role" in wire.as_object(first))


def _is_chat(value: Any) -> bool:
    return any(key in wire.as_object(value) for key in _MESSAGE_KEYS)


def chats(file: Part, saved: datetime) -> Iterator[Traffic]:
    """Chats have no times. Each gets that of its file, and a microsecond to keep their order."""
    several = isinstance(file.value, list) and _is_chat(file.value[0])
    for index, chat in enumerate(file.items() if several else [file]):
        started = saved + timedelta(microseconds=file.first_line - 1 + index)
        yield Traffic(chat.value, NAME, started, _traffic(chat))


def _traffic(chat: Part) -> Iterator[Sent]:
    fields = wire.as_object(chat.value)
    place = next((chat.at(key) for key in _MESSAGE_KEYS if key in fields), chat)
    messages = place.read(list[_ChatMessage])
    called = {call.function.name: None for message in messages for call in _calls(message)}
    yield from _handshake(_listing(chat, list(called)))
    waiting = _OpenCalls()
    rpc_id = 1
    for index, message in enumerate(messages):
        if message.role in ("tool", "function"):
            if not (answered := waiting.take(message.tool_call_id)):
                raise place.fault("This tool answer has no call before it", index)
            yield Sent("server", wire.response(answered, _result(message.content)))
        elif calls := _calls(message):
            waiting.next_turn()
            for call in calls:
                waiting.add(call.id, rpc_id := rpc_id + 1)
                yield Sent("client", wire.request(rpc_id, "tools/call", _params(call)))
        elif any(_is_foreign_call(block) for block in wire.as_list(message.content)):
            raise place.fault("Only OpenAI-style `tool_calls` can be imported", index, "content")


class _OpenCalls:
    """The calls without an answer. Their ids may repeat or be missing: an answer belongs to the
    latest turn that has its id, and there to the earliest call."""

    def __init__(self) -> None:
        self._open: set[int] = set()
        self._turn: dict[str | int | None, deque[int]] = {}
        self._earlier: dict[str | int | None, deque[int]] = {}

    def next_turn(self) -> None:
        self._earlier |= self._turn
        self._turn = {}

    def add(self, call_id: str | int | None, rpc_id: int) -> None:
        self._open.add(rpc_id)
        for key in {call_id or None, None}:
            self._turn.setdefault(key, deque()).append(rpc_id)

    def take(self, call_id: str | int | None) -> int | None:
        for turn in (self._turn, self._earlier):
            calls = turn.get(call_id or None)
            while calls:
                if (rpc_id := calls.popleft()) in self._open:
                    self._open.remove(rpc_id)
                    return rpc_id
        return None


def _calls(message: _ChatMessage) -> list[_ToolCall]:
    legacy = [_ToolCall(message.function_call)] if message.function_call else []
    return message.tool_calls or legacy


def _is_foreign_call(block: Any) -> bool:
    fields = wire.as_object(block)
    return fields.get("type") in ("tool_use", "tool-call") or "toolUse" in fields


def _listing(chat: Part, called: list[str]) -> list[wire.Json]:
    """The tools that the chat declares, and any other that it calls."""
    tools = {}
    for key in ("tools", "functions"):
        for entry in chat.at(key).items() if wire.as_object(chat.value).get(key) else ():
            fields = wire.as_object(entry.value)
            if fields.get("type", "function") == "function":
                tool = (entry.at("function") if "function" in fields else entry).read(_Definition)
                tools[tool.name] = tool
    return [_entry(tools.get(name) or _Definition(name)) for name in tools | dict.fromkeys(called)]


def _entry(tool: _Definition) -> wire.Json:
    described = {"description": tool.description} if tool.description else {}
    schema = {"type": "object"} | (tool.parameters or {})
    return {"name": tool.name, **described, "inputSchema": schema}


def _handshake(tools: list[wire.Json]) -> Iterator[Sent]:
    who, revision = {"name": NAME, "version": "0"}, {"protocolVersion": LEGACY[-1]}
    offer = {**revision, "capabilities": {}, "clientInfo": who}
    agreement = {**revision, "capabilities": {"tools": {}}, "serverInfo": who}
    yield Sent("client", wire.request(0, "initialize", offer))
    yield Sent("server", wire.response(0, agreement))
    yield Sent("client", wire.notification("notifications/initialized", {}))
    yield Sent("client", wire.request(1, "tools/list", {}))
    yield Sent("server", wire.response(1, {"tools": tools}))


def _params(call: _ToolCall) -> wire.Json:
    arguments = call.function.arguments
    if isinstance(arguments, str):
        arguments = _written_arguments(arguments)
    params = {"name": call.function.name, "arguments": {} if arguments is None else arguments}
    return params | {"_meta": {CALL_KEY: call.id}} if call.id else params


def _written_arguments(text: str) -> Any:
    try:
        return wire.load(text.encode(errors="backslashreplace")) if text.strip() else None
    except ValueError:
        return text  # models do write broken JSON, and that is worth seeing


def _result(content: Any) -> wire.Json:
    parts = wire.as_list(content)
    if parts and all(wire.as_object(part).get("type") == "text" for part in parts):
        texts = [_text(part.get("text")) for part in parts]
    else:
        texts = [_text(content)]
    failure = {"isError": True} if _FAILURE.match(texts[0]) else {}
    return {"content": list(map(wire.text_block, texts)), **failure}


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return wire.dump(value).decode()
