"""The mock's tools, in the form that a chat model takes."""

import contextlib
import math
import re
from collections import deque
from collections.abc import Container, Mapping
from itertools import count
from typing import Literal

from msgspec import Struct

from recorder.protocol import methods, wire
from recorder.protocol.tools import Tool, entries
from recorder.protocol.wire import Json, Message, as_list, as_object
from recorder.rules.loops.notes import REPEAT_KEY
from replay.client import Client, ClientTransport, NoAnswer
from replay.mock import MockConnection

PASS_KEY = "recorder/pass"

_LONGEST_NAME = 64


class ToolResult(Struct, frozen=True):
    """What the model is told of a call."""

    text: str
    kind: Literal["answered", "noted", "missed", "broken"]


class MockTransport:
    """The mock answers within `send`, so there is never anything to wait for."""

    def __init__(self, connection: MockConnection) -> None:
        self._connection = connection
        self._inbox: deque[bytes] = deque()

    def send(self, body: bytes, request_id: int = 0) -> None:
        self._inbox += self._connection.send(body)

    def receive(self, seconds: float) -> Message | None:
        return wire.parse(self._inbox.popleft()) if self._inbox else None


class _OfferedTool(Struct, frozen=True):
    server: str
    entry: Json


class Toolbox:
    """The tools of one or more servers, each under a name of its own."""

    def __init__(
        self, servers: Mapping[str, ClientTransport], misses: list[str], about: Json
    ) -> None:
        """`about` describes the pass, and goes into the log with the handshake."""
        self._clients = {name: Client(transport) for name, transport in servers.items()}
        self._misses = misses
        self._listed: dict[str, _OfferedTool] = {}
        self.instructions: list[str] = []
        for client in self._clients.values():
            with contextlib.suppress(NoAnswer):
                welcome = _result(client.initialize("replay model", {PASS_KEY: about}))
                if isinstance(welcome.get("instructions"), str):
                    self.instructions.append(welcome["instructions"])

    def functions(self) -> list[Json]:
        """The tools on offer now."""
        return [_function(name, tool.entry) for name, tool in self._tools().items()]

    def real_name(self, name: str) -> str:
        """The server's name for what the model calls `name`."""
        tool = self._tools().get(name)
        return str(tool.entry["name"]) if tool else name

    def offered_name(self, server: str, real_name: str) -> str:
        for name, tool in self._tools().items():
            if (tool.server, tool.entry["name"]) == (server, real_name):
                return name
        return _free_name(real_name, self._listed)

    def call(self, name: str, arguments: Json) -> ToolResult:
        """A tool that is not listed is asked of the first server: its policy may say why."""
        tool, missed = self._tools().get(name), len(self._misses)
        server = tool.server if tool else next(iter(self._clients))
        if response := self.send(server, self.real_name(name), arguments):
            result = _result(response)
            failed = response.get("error") is not None or result.get("isError") is True
            if not (failed and len(self._misses) > missed):
                is_noted = REPEAT_KEY in as_object(result.get("_meta"))
                return ToolResult(as_text(response), "noted" if is_noted else "answered")
        # The mock's own words are for a developer, and would tell the model what was recorded.
        if tool:
            return ToolResult("Error: there is no answer for these arguments.", "missed")
        return ToolResult(f"Error: there is no tool named {name}.", "broken")

    def send(self, server: str, real_name: str, arguments: Json) -> Json | None:
        """The response, or None for a call that was cancelled in the recording."""
        client, response = self._clients[server], None
        params = {"name": real_name, "arguments": arguments}
        with contextlib.suppress(NoAnswer):
            response = client.request(methods.CALL_TOOL, params)
            client.idle(math.inf)
        return response

    def _tools(self) -> dict[str, _OfferedTool]:
        """The listings, by the names that the model knows."""
        if any(client.needs_listing for client in self._clients.values()):
            self._listed = {}
            for server, client in self._clients.items():
                for name, entry in _listing(client).items():
                    if Tool.of(entry).is_for_model:
                        self._listed[_free_name(name, self._listed)] = _OfferedTool(server, entry)
        return self._listed


def _listing(client: Client) -> dict[str, Json]:
    by_name: dict[str, Json] = {}
    with contextlib.suppress(NoAnswer):  # the pages so far will do
        for page in client.list_tools({}):
            by_name |= {entry["name"]: entry for entry in entries(_result(page))}
    client.idle(math.inf)
    return by_name


def _result(response: Json) -> Json:
    return as_object(response.get("result"))


def _free_name(name: str, taken: Container[str]) -> str:
    """Chat endpoints allow fewer names than MCP does: no dots, for one."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name) or "_"
    endings = (f"_{number}" if number > 1 else "" for number in count(1))
    names = (plain[: _LONGEST_NAME - len(ending)] + ending for ending in endings)
    return next(each for each in names if each not in taken)


def _function(name: str, entry: Json) -> Json:
    parameters = {"type": "object", "properties": {}} | as_object(entry.get("inputSchema"))
    described = {"name": name, "description": str(entry.get("description") or "")}
    return {"type": "function", "function": described | {"parameters": parameters}}


def as_text(response: Json) -> str:
    """An answer as text. A block that has none is named, so that the model knows it was there."""
    if response.get("error") is not None:
        return f"Error: {as_object(response['error']).get('message')}"
    result = _result(response)
    parts = []
    for block in map(as_object, as_list(result.get("content"))):
        text = as_object(block.get("resource", block)).get("text")
        parts.append(text if isinstance(text, str) else f"[{block.get('uri', block.get('type'))}]")
    if not parts and "structuredContent" in result:
        return wire.dump(result["structuredContent"]).decode()
    return "\n".join(parts)
