"""The MCP client of one pass: the mock's tools, in the form that a chat model takes."""

import re
from collections import deque
from itertools import count
from typing import Literal

from msgspec import Struct

from recorder import __version__
from recorder.protocol import wire
from recorder.protocol.revisions import LEGACY
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json, Message, as_list, as_object
from recorder.rules.repeats import REPEAT_KEY
from replay.mock import Connection

PASS_KEY = "recorder/pass"

_LONGEST_NAME = 64


class Result(Struct, frozen=True):
    """What the model is told of a call."""

    text: str
    kind: Literal["answered", "noted", "missed", "broken"]


class Toolbox:
    def __init__(self, connection: Connection, misses: list[str], about: Json) -> None:
        """`about` describes the pass, and goes into the log with the handshake."""
        self._connection, self._misses = connection, misses
        self._ids = count(1)
        self._listed: dict[str, Json] | None = None
        client = {"name": "replay model", "version": __version__}
        hello = {"protocolVersion": LEGACY[-1], "capabilities": {}, "clientInfo": client}
        welcome = self._ask("initialize", hello | {"_meta": {PASS_KEY: about}})
        instructions = welcome and welcome.result().get("instructions")
        self.instructions = instructions if isinstance(instructions, str) else None
        self._send(wire.notification("notifications/initialized", {}))

    def functions(self) -> list[Json]:
        """The tools on offer now."""
        return [_function(name, entry) for name, entry in self._tools().items()]

    def real_name(self, name: str) -> str:
        """The server's name for what the model calls `name`."""
        return str(self._tools().get(name, {}).get("name", name))

    def call(self, name: str, arguments: Json) -> Result:
        """A tool that is not on offer is called too: the policy may have a word to say."""
        entry, missed = self._tools().get(name), len(self._misses)
        answer = self._ask("tools/call", {"name": self.real_name(name), "arguments": arguments})
        if answer and not (answer.failed and len(self._misses) > missed):
            is_noted = REPEAT_KEY in as_object(answer.result().get("_meta"))
            return Result(_text(answer), "noted" if is_noted else "answered")
        # The mock's own words are for a developer, and would tell the model what was recorded.
        if entry:
            return Result("Error: there is no answer for these arguments.", "missed")
        return Result(f"Error: there is no tool named {name}.", "broken")

    def _tools(self) -> dict[str, Json]:
        """The listing, by the names that the model knows."""
        if self._listed is None:
            listed: dict[str, Json] = {}
            cursors = [None]
            while answer := self._ask("tools/list", {"cursor": cursors[-1]} if cursors[1:] else {}):
                page = answer.result()
                for entry in entries(page):
                    listed[_free_name(entry["name"], listed)] = entry
                if page.get("nextCursor") in cursors:
                    break
                cursors.append(page["nextCursor"])
            self._listed = listed
        return self._listed

    def _ask(self, method: str, params: Json) -> Message | None:
        """The answer; None for a request that was cancelled in the recording, and is now again."""
        answer = self._send(wire.request(rpc_id := next(self._ids), method, params))
        if answer is None:
            self._send(wire.notification("notifications/cancelled", {"requestId": rpc_id}))
        return answer

    def _send(self, line: bytes) -> Message | None:
        answer, to_send = None, deque([line])
        while to_send:
            for message in map(wire.parse, self._connection.send(to_send.popleft())):
                if message.kind == "response":
                    answer = message
                elif message.method == "notifications/tools/list_changed":
                    self._listed = None
                elif message.method == "ping":
                    to_send.append(wire.response(message.id, {}))
                elif message.kind == "request":
                    to_send.append(wire.error(message.id, wire.METHOD_NOT_FOUND, "Not supported."))
        return answer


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


def _text(answer: Message) -> str:
    """An answer as text. A block that has none is named, so that the model knows it was there."""
    document = answer.document()
    if "error" in document:
        return f"Error: {as_object(document['error']).get('message')}"
    result = as_object(document.get("result"))
    parts = []
    for block in map(as_object, as_list(result.get("content"))):
        text = as_object(block.get("resource", block)).get("text")
        parts.append(text if isinstance(text, str) else f"[{block.get('uri', block.get('type'))}]")
    if not parts and "structuredContent" in result:
        return wire.dump(result["structuredContent"]).decode()
    return "\n".join(parts)
