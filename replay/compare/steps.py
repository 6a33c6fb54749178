"""A recording as the steps that can be checked: each request, with the substance of its answer.

Left out are pings, subscription streams, a `server/discover` probe that the server refused, and
the polls of a task that was still working. The pages of a tool listing are one step.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from recorder.core.events import Event, Side
from recorder.errors import UserError
from recorder.protocol import wire
from recorder.protocol.revisions import HANDSHAKES, INCIDENTAL, SUBSCRIBING, without
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json, as_object
from replay.compare.differences import brief
from replay.compare.secrets import Secrets
from replay.normalise import Normaliser
from replay.normalise.times import Window

_SETTINGS = ("logging/setLevel", *SUBSCRIBING)
_USUAL = {"isError": False, "resultType": "complete"}


class Ask(Struct):
    """A request that the server made, and the client's reply: its `result` or `error`."""

    method: str
    params: Json
    reply: Json | None = None

    @property
    def question(self) -> Json:
        return {"method": self.method, "params": without(self.params, "_meta")}


class Step(Struct):
    method: str
    params: Json
    name: str = ""
    """Such as `get_doc-2`, for the second call of that tool: a test's id and a file's name."""
    answer: Json | None = None
    """What `substance` makes of it."""
    refused: bool = False
    pages: int = 1
    asks: list[Ask] = []
    shares_asks: bool = False
    """Other requests were open, so the asks may have been for one of those."""
    roots: Json | None = None
    """The client's last reply to `roots/list` before this step."""

    @property
    def subject(self) -> str:
        """The tool, or for other requests the method."""
        return str(self.params.get("name")) if self.method == "tools/call" else self.method

    @property
    def is_call(self) -> bool:
        """False for what only opens a session or finds out what the server offers."""
        return self.method not in HANDSHAKES + _SETTINGS and not self.method.endswith("/list")

    @property
    def lack(self) -> str:
        """Why there is no answer to compare with. Empty if there is one."""
        if self.refused:
            return "the proxy refused it"
        return "the recording has no answer to it" if self.answer is None else ""

    @property
    def failed(self) -> bool:
        answer = self.answer or {}
        return "error" in answer or as_object(answer.get("result")).get("isError") is True

    @property
    def mints(self) -> bool:
        return self.method not in (*HANDSHAKES, "tools/list", "prompts/list")

    @property
    def request(self) -> Json:
        """What was asked, less what tells only which client asked."""
        params = {} if self.method in HANDSHAKES else without(self.params, "_meta")
        if self.method == "tools/call":
            params["arguments"] = params.get("arguments") or {}
        return params

    def outcome(self, answer: Json, asks: list[Ask]) -> Json:
        """What is compared: an answer to this step, and what the server asked on the way."""
        asked = [ask.question for ask in asks if not self.shares_asks]
        return answer | {"asked": asked} if asked else answer


class Transcript(Struct):
    """One session."""

    steps: list[Step]
    window: Window
    roots: Json | None
    """The client's first reply to `roots/list`."""
    has_gap: bool


def substance(method: str, response: Json) -> Json:
    """`{"result": ...}` or `{"error": ...}`, less what two equal answers may differ in."""
    if response.get("error") is not None:
        return {"error": response["error"]}
    if not isinstance(result := response.get("result"), dict):
        return {"result": result}
    result = without(result, "_meta")
    for key, usual in _USUAL.items():
        if type(result.get(key)) is type(usual) and result[key] == usual:
            del result[key]
    if method == "initialize" and "serverInfo" in result:  # a new release is what gets verified
        result["serverInfo"] = {"name": as_object(result["serverInfo"]).get("name")}
    if method == "tools/list":
        tools = {entry["name"]: entry for entry in entries(result)}
        if len(tools) == len(wire.as_list(result.get("tools"))):
            result["tools"] = tools
    return {"result": result}


def with_page(listing: Json, page: Json) -> Json:
    """A tool listing and its next page as one answer."""
    if "error" in page:
        return page
    before, after = as_object(listing.get("result")), as_object(page["result"])
    return {"result": after | {"tools": as_object(before.get("tools")) | listed_tools(page)}}


def listed_tools(listing: Json | None) -> Json:
    return as_object(as_object(as_object(listing).get("result")).get("tools"))


def next_cursor(listing: Json | None) -> Any:
    return as_object(as_object(listing).get("result")).get("nextCursor")


def is_working(answer: Json) -> bool:
    return as_object(answer.get("result")).get("status") == "working"


def transcripts(
    sessions: Iterable[Iterable[Event]], side: Side, secrets: Secrets
) -> list[Transcript]:
    """Each session as that side saw it."""
    found = [_Reader(side, secrets).read(events) for events in sessions]
    seen: Counter[str] = Counter()
    for transcript in found:
        for step in transcript.steps:
            slug = _slug(step.subject)
            seen[slug.lower()] += 1  # some file systems ignore case
            step.name = f"{slug}-{seen[slug.lower()]}"
    return found


def _slug(subject: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", subject)[:80]


class Normalised(Struct):
    """A step with tokens in it."""

    step: Step
    request: Json
    outcome: Json | None
    count: int
    """How many values of the outcome were replaced."""
    window: Window

    @property
    def title(self) -> str:
        is_tool_call = self.step.method == "tools/call"
        shown = self.request.get("arguments") if is_tool_call else self.request
        return f"{self.step.name} {brief(shown)}" if shown else self.step.name


def sent_in(sessions: list[Transcript]) -> Iterator[Json]:
    return (step.request for transcript in sessions for step in transcript.steps)


def normalised(transcript: Transcript, normaliser: Normaliser) -> Iterator[Normalised]:
    normaliser.window = transcript.window
    normaliser.request(transcript.roots)
    for step in transcript.steps:
        request, before, outcome = normaliser.request(step.request), normaliser.count, None
        if step.answer is not None:
            asked = normaliser.answer(step.outcome({}, step.asks))
            for ask in step.asks:
                normaliser.request(ask.reply)
            outcome = asked | normaliser.answer(step.answer, step.mints)
        yield Normalised(step, request, outcome, normaliser.count - before, transcript.window)


class _Reader:
    def __init__(self, side: Side, secrets: Secrets) -> None:
        self._side, self._secrets = side, secrets
        self._steps: list[Step] = []
        self._open: dict[int, Step] = {}
        self._unsent: dict[int, Event] = {}
        self._asks: dict[int, Ask] = {}
        self._roots: list[Json] = []

    def read(self, events: Iterable[Event]) -> Transcript:
        start, end, has_gap = 0, 0, False
        for event in events:
            start, end = start or event.at, event.at
            has_gap |= event.kind == "gap"
            if event.kind == "message":
                (self._as_server if self._side == "server" else self._as_client)(event)
        window = Window(start / 1e6, end / 1e6)
        return Transcript(_folded(self._steps), window, next(iter(self._roots), None), has_gap)

    def _as_client(self, event: Event) -> None:
        if event.source == "client" and event.message.kind == "request":
            self._open[event.seq] = self._add(event)
        elif event.outcome:
            self._on_answer(event)

    def _as_server(self, event: Event) -> None:
        kind, request = event.message.kind, -1 if event.request is None else event.request
        if kind == "request" and event.target == "server":
            # The answer names the client's request if the proxy only rewrote it.
            unsent = self._unsent.get(request)
            is_rewritten = unsent is not None and unsent.message.id == event.message.id
            if is_rewritten:
                del self._unsent[request]
            self._open[request if is_rewritten else event.seq] = self._add(event)
        elif kind == "request" and event.source == "client":
            self._unsent[event.seq] = event
        elif kind == "request" and event.source == "server":
            self._on_ask(event)
        elif kind == "response" and event.source == "server":
            self._on_answer(event)
        elif kind == "response" and request in self._asks:
            ask, reply = self._asks.pop(request), self._document(event)
            ask.reply = {key: reply[key] for key in ("result", "error") if key in reply}
            self._roots += [ask.reply] if ask.method == "roots/list" else []
        elif event.outcome and (unsent := self._unsent.pop(request, None)):
            if event.outcome == "refused":
                self._add(unsent).refused = True
        elif event.method == "notifications/cancelled":
            self._open.pop(request, None)

    def _document(self, event: Event) -> Json:
        try:
            return as_object(wire.load(self._secrets.hide(event.body)))
        except ValueError as error:
            raise UserError(f"Event {event.seq} cannot be compared: it holds {error}.") from error

    def _add(self, event: Event) -> Step:
        request = self._document(event)
        step = Step(str(request.get("method")), as_object(request.get("params")))
        step.roots = self._roots[-1] if self._roots else None
        self._steps.append(step)
        return step

    def _on_answer(self, event: Event) -> None:
        if step := self._open.pop(-1 if event.request is None else event.request, None):
            step.answer = substance(step.method, self._document(event))

    def _on_ask(self, event: Event) -> None:
        request = self._document(event)
        ask = self._asks[event.seq] = Ask(request["method"], as_object(request.get("params")))
        if ask.method not in INCIDENTAL:
            calls = [step for step in self._open.values() if step.is_call]
            for step in calls:
                step.asks.append(ask)
                step.shares_asks |= len(calls) > 1


def _folded(steps: list[Step]) -> list[Step]:
    kept: list[Step] = []
    listing: Step | None = None
    for step in steps:
        answer, cursor = step.answer or {}, step.params.get("cursor")
        if step.method == "tools/list":
            if listing and cursor is not None and cursor == next_cursor(listing.answer):
                if answer:
                    listing.answer = with_page(listing.answer or {}, answer)
                    listing.pages += 1
                continue
            listing = step
        if not (
            step.method in ("ping", "subscriptions/listen")
            or (step.method == "server/discover" and "result" not in answer)
            or (step.method == "tasks/get" and is_working(answer))
        ):
            kept.append(step)
    return kept
