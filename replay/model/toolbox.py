"""The mock's tools, in the form that a chat model takes."""

import contextlib
import math
import re
from collections import deque
from itertools import count
from typing import Literal

from msgspec import Struct

from recorder.protocol import methods, wire
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json, Message, as_list, as_object
from recorder.rules.repeats import REPEAT_KEY
from replay.client import Client, NoAnswer
from replay.mock import MockConnection

PASS_KEY = "recorder/pass"

_LONGEST_NAME = 64


class ToolResult(Struct, frozen=True):
    """What the model is told of a call."""

    text: str
    kind: Literal["answered", "noted", "missed", "broken"]


class _MockTransport:
    """The mock answers within `send`, so there is never anything to wait for."""

    def __init__(self, connection: MockConnection) -> None:
        self._connection = connection
        self._inbox: deque[bytes] = deque()

    def send(self, body: bytes, request_id: int = 0) -> None:
        self._inbox += self._connection.send(body)

    def receive(self, seconds: float) -> Message | None:
        return wire.parse(self._inbox.popleft()) if self._inbox else None


class Toolbox:
    def __init__(self, connection: MockConnection, misses: list[str], about: Json) -> None:
        """`about` describes the pass, and goes into the log with the handshake."""
        self._client, self._misses = Client(_MockTransport(connection)), misses
        self._listed: dict[str, Json] = {}
        self.instructions: str | None = None
        with contextlib.suppress(NoAnswer):
            welcome = _result(self._client.initialize("replay model", {PASS_KEY: about}))
            if isinstance(welcome.get("instructions"), str):
                self.instructions = welcome["instructions"]

    def functions(self) -> list[Json]:
        """The tools on offer now."""
        return [_function(name, entry) for name, entry in self._tools().items()]

    def real_name(self, name: str) -> str:
        """The server's name for what the model calls `name`."""
        return str(self._tools().get(name, {}).get("name", name))

    def call(self, name: str, arguments: Json) -> ToolResult:
        """A tool that is not on offer is called too: the policy may have a word to say."""
        entry, missed = self._tools().get(name), len(self._misses)
        params = {"name": self.real_name(name), "arguments": arguments}
        with contextlib.suppress(NoAnswer):  # a call that was cancelled in the recording
            response = self._client.request(methods.CALL_TOOL, params)
            self._client.idle(math.inf)
            result = _result(response)
            failed = "error" in response or result.get("isError") is True
            if not (failed and len(self._misses) > missed):
                is_noted = REPEAT_KEY in as_object(result.get("_meta"))
                return ToolResult(_text(response), "noted" if is_noted else "answered")
        # The mock's own words are for a developer, and would tell the model what was recorded.
        if entry:
            return ToolResult("Error: there is no answer for these arguments.", "missed")
        return ToolResult(f"Error: there is no tool named {name}.", "broken")

    def _tools(self) -> dict[str, Json]:
        """The listing, by the names that the model knows."""
        if self._client.needs_listing:
            by_name: dict[str, Json] = {}
            with contextlib.suppress(NoAnswer):  # the pages so far will do
                for page in self._client.list_tools({}):
                    by_name |= {entry["name"]: entry for entry in entries(_result(page))}
            self._listed = {}
            for name, entry in by_name.items():
                self._listed[_free_name(name, self._listed)] = entry
            self._client.idle(math.inf)
        return self._listed


def _result(response: Json) -> Json:
    return as_object(response.get("result"))


def _free_name(name: str, taken: dict[str, Json]) -> str:
    """Chat endpoints allow fewer names than MCP does: no dots, for one."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name) or "_"
    endings = (f"_{number}" if number > 1 else "" for number in count(1))
    names = (plain[: _LONGEST_NAME - len(ending)] + ending for ending in endings)
    return next(each for each in names if each not in taken)


def _function(name: str, entry: Json) -> Json:
    parameters = {"type": "object", "properties": {}} | as_object(entry.get("inputSchema"))
    described = {"name": name, "description": str(entry.get("description") or "")}
    return {"type": "function", "function": described | {"parameters": parameters}}


def _text(response: Json) -> str:
    """An answer as text. A block that has none is named, so that the model knows it was there."""
    if "error" in response:
        return f"Error: {as_object(response['error']).get('message')}"
    result = _result(response)
    parts = []
    for block in map(as_object, as_list(result.get("content"))):
        text = as_object(block.get("resource", block)).get("text")
        parts.append(text if isinstance(text, str) else f"[{block.get('uri', block.get('type'))}]")
    if not parts and "structuredContent" in result:
        return wire.dump(result["structuredContent"]).decode()
    return "\n".join(parts)
