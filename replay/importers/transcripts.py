"""The one model of a transcript, and the MCP traffic that would have carried its tool calls."""

import re
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from recorder.core.events import Joined, Said, Usage
from recorder.protocol import wire
from recorder.protocol.identity import CALL_KEY, CONVERSATION_KEY
from recorder.protocol.methods import CALL_TOOL
from recorder.protocol.revisions import LEGACY
from recorder.quantities import as_micros
from replay.importers.traffic import Sent, Traffic

NO_CALL = "This tool answer has no call before it"
_FAILURE = re.compile(r'\s*(error\b|\{\s*"error"\s*:\s*(true|"[^"]|\{\s*"))', re.IGNORECASE)
"""Where a format does not mark failures, this is how tools and frameworks word them."""
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_COUNT = re.compile(r"[0-9]{1,12}(\.0*)?")

CallId = str | int | None


class ModelCall(Struct, eq=False):
    id: CallId
    name: str
    arguments: Any
    at: int
    result: wire.Json | None = None
    answered_at: int = 0
    joined: Joined | None = None

    def answer(self, content: Any, failed: bool | None, at: datetime | None) -> None:
        blocks = _blocks(content)
        if failed is None:
            failed = bool(_FAILURE.match(blocks[0].get("text", "")))
        self.result = {"content": blocks, "isError": True} if failed else {"content": blocks}
        self.answered_at = as_micros(at)


class Turn(Struct, eq=False):
    said: Said
    at: int
    """0 if the transcript does not say."""
    calls: list[ModelCall] = []

    def add(self, text: str = "", usage: Usage | None = None) -> None:
        whole = "\n\n".join(filter(None, [self.said.text, text]))
        self.said = replace(self.said, text=whole, usage=usage or self.said.usage)


class Dialogue(Struct):
    """One context of a model. A reader fills it, in the order in which things happened."""

    name: str = "transcript"
    identity: Any = None
    """JSON that tells it from any other conversation, and gives the session its id."""
    run: str | None = None
    """The app's id for the main conversation, which its subagents share."""
    thread: str | None = None
    """The `conversation_id` of its calls."""
    is_fork: bool = False
    """It may begin with a copy of another conversation, under new times."""
    instructions: str = ""
    tools: dict[str, wire.Json] = {}
    turns: list[Turn] = []
    _waiting: dict[CallId, deque[tuple[Turn, ModelCall]]] = {}

    def say(self, said: Said, at: datetime | None = None) -> Turn:
        turn = Turn(said, as_micros(at))
        if said.text or said.role == "assistant":
            self.turns.append(turn)
        return turn

    def call(
        self, turn: Turn, call_id: CallId, name: str, arguments: Any, at: datetime | None = None
    ) -> ModelCall:
        call = ModelCall(call_id or None, name, _written(arguments), as_micros(at) or turn.at)
        turn.calls.append(call)
        for key in {call.id, None}:
            if not self._waiting.get(key) or self._waiting[key][0][0] is not turn:
                self._waiting[key] = deque()
            self._waiting[key].append((turn, call))
        return call

    def answer(
        self, call_id: CallId, content: Any, failed: bool | None = None, at: datetime | None = None
    ) -> bool:
        """Returns whether it had a call. Ids may repeat or be missing: an answer belongs to the
        latest turn that has its id, and there to the earliest call that has no answer."""
        waiting = self._waiting.get(call_id or None)
        while waiting:
            _, call = waiting.popleft()
            if call.result is None:
                call.answer(content, failed, at)
                return True
        return False

    def declare(self, name: str, description: str | None, schema: wire.Json | None) -> None:
        described = {"description": description} if description else {}
        schema = {"type": "object"} | (schema or {})
        self.tools[name] = {"name": name, **described, "inputSchema": schema}

    @property
    def calls(self) -> list[ModelCall]:
        return [call for turn in self.turns for call in turn.calls]

    def traffic(self, saved: int) -> Traffic:
        """A conversation with no times of its own took place when its file was `saved`."""
        started = next((turn.at for turn in self.turns if turn.at), saved)
        ahead = (wire.dump(part) for call in self.calls for part in (call.arguments, call.result))
        return Traffic(self.identity, self.name, started, self._sent(), None, self.run, ahead)

    def _sent(self) -> Iterator[Sent]:
        for name in dict.fromkeys(call.name for call in self.calls if call.name not in self.tools):
            self.declare(name, None, None)
        yield from _handshake(self.name, list(self.tools.values()))
        if self.instructions:
            yield Sent("client", Said("system", self.instructions))
        rpc_id = 1
        for turn in self.turns:
            yield Sent("client", turn.said, turn.at)
            answers = []  # the model made all of a turn's calls before it saw any of these
            for call in turn.calls:
                rpc_id += 1
                yield Sent("client", call.joined or self._request(rpc_id, call), call.at)
                if call.result and not call.joined:
                    response = wire.response(rpc_id, call.result)
                    answers.append(Sent("server", response, call.answered_at))
            yield from sorted(answers, key=lambda answer: answer.at)

    def _request(self, rpc_id: int, call: ModelCall) -> bytes:
        params = {"name": call.name, "arguments": call.arguments}
        ids = {CALL_KEY: call.id, CONVERSATION_KEY: self.thread}
        if any(ids.values()):
            params["_meta"] = {key: value for key, value in ids.items() if value}
        return wire.request(rpc_id, CALL_TOOL, params)


def text_of(content: Any) -> str:
    """The words of a message: a string, or a list of strings and blocks."""
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "\n\n".join(text for text in texts if text and isinstance(text, str))


def usage_of(usage: Any, input: str, output: str, cached: str) -> Usage | None:
    """Each count is the sum of the fields named for it. Gateways leave some out, or send null."""

    def total(names: str) -> int:
        values = (str(wire.as_object(usage).get(name)) for name in names.split(" + "))
        return sum(int(float(value)) for value in values if _COUNT.fullmatch(value))

    return Usage(total(input), total(output), total(cached)) if total(input) else None


def _handshake(name: str, tools: list[wire.Json]) -> Iterator[Sent]:
    who, revision = {"name": name, "version": "0"}, {"protocolVersion": LEGACY[-1]}
    offer = {**revision, "capabilities": {}, "clientInfo": who}
    agreement = {**revision, "capabilities": {"tools": {}}, "serverInfo": who}
    yield Sent("client", wire.request(0, "initialize", offer))
    yield Sent("server", wire.response(0, agreement))
    yield Sent("client", wire.notification("notifications/initialized", {}))
    yield Sent("client", wire.request(1, "tools/list", {}))
    yield Sent("server", wire.response(1, {"tools": tools}))


def _written(arguments: Any) -> Any:
    if isinstance(arguments, str):
        try:
            arguments = wire.load(arguments.strip().encode(errors="backslashreplace") or b"{}")
        except ValueError:
            return arguments  # models do write broken JSON, and that is worth seeing
    return {} if arguments is None else arguments


def _blocks(content: Any) -> list[wire.Json]:
    """An answer as MCP content. What is not all texts and images is one text, as JSON."""
    blocks = [_block(wire.as_object(part)) for part in wire.as_list(content)]
    if blocks and all(blocks):
        return blocks
    if content is None or isinstance(content, str):
        return [wire.text_block(content or "")]
    return [wire.text_block(wire.dump(content).decode())]


def _block(part: wire.Json) -> wire.Json:
    if part.get("type") in _TEXT_BLOCKS:
        return wire.text_block(text_of(part))
    source = wire.as_object(part.get("source"))
    if inline := re.match(r"data:([^;]+);base64,", str(part.get("image_url"))):
        source = {"media_type": inline[1], "data": inline.string[inline.end() :]}
    if str(source.get("media_type")).startswith("image/"):
        return {"type": "image", "data": source.get("data"), "mimeType": source["media_type"]}
    return {}
