"""The one model of a recorded call, and the pairing of a session's events into calls.

A call has two views, which differ where a rule stepped in: `request` and `answer` are the
client's, `server_request` and `server_answer` the server's. Every command shares these judgments:

- A cancelled call has no answer. One that comes anyway is its `late_answer`.
- A message of the server belongs to one call: the one that its progress token, subscription or
  HTTP exchange names; else the newest call that the server is working on; else the last one sent.

Only events are needed, so calls may come from a log, a what-if or an imported file.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, TypeVar

from msgspec import Struct

from recorder.core.catalog import Catalog
from recorder.core.events import Event, Head, Outcome, SseFields
from recorder.core.recent import remember
from recorder.protocol import wire
from recorder.protocol.keys import CallKey, key_of
from recorder.protocol.methods import ACKNOWLEDGED, CANCELLED, LISTEN, PROGRESS
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Message

MAX_CANCELLED = 1024
"""How many cancelled calls wait for a late answer."""
_MAX_REMEMBERED = 65536
"""How many progress tokens and SSE event ids still lead to their call."""
_WORK = ("tools/call", "prompts/get", "resources/read", "tasks/result")
"""The requests for whose sake a server may turn to the client."""

Ending = Literal["open", "answered", "cancelled", "failed"]
Loader = Callable[[int], Event]
"""Reads the event with a `seq` from the log, body and all."""
T = TypeVar("T")


class ServerMessage(Struct, gc=False):
    """A request or notification of the server. An `http` event marks a resumed stream."""

    event: Event
    reply: Event | None = None
    """The client's response, if this is a request."""
    is_guessed: bool = False
    """It is a request that came while several calls were open, and nothing says whose it is."""


class RecordedCall(Struct, eq=False, gc=False):
    """One request, of any method, and all that came of it."""

    request: Event
    number: int | None = None
    """Its place among the client's tool calls, from 1."""
    load: Loader | None = None
    http_request: Event | None = None
    answer: Event | None = None
    """What the asker got."""
    server_request: Event | None = None
    """The request as the server last received it. None if it never left the proxy."""
    server_answer: Event | None = None
    """The same event as `answer`, unless the proxy stepped in."""
    late_answer: Event | None = None
    failure: Event | None = None
    """The `failure`, `exit` or `timeout` that left it without the server's answer."""
    ended_by: Event | None = None
    ending: Ending = "open"
    is_doubtful: bool = False
    """Another request with its id was open, so their answers may be swapped."""
    listed: Tool | None = None
    is_revoked: bool = False
    """The tool's entry in the listing and the state of its mark, when the call ended."""
    decisions: Sequence[Event] = ()
    """Every event of the proxy for this request, except the answer."""
    lookups: Sequence[Event] = ()
    own_requests: Sequence["RecordedCall"] = ()
    """What the proxy asked the server or the user for the sake of this request."""

    # The rest is filled in only by a pairing of `everything`.
    during: Sequence[ServerMessage] = ()
    after: Sequence[ServerMessage] = ()
    maybe_during: Sequence[ServerMessage] = ()
    """The server's requests that went to a newer call, but may have been for this one."""
    http_response: Event | None = None
    is_resumable: bool = False
    retry: int | None = None
    """Whether the events of its SSE stream had ids, and the stream's `retry` field."""

    @property
    def is_tool_call(self) -> bool:
        return self.request.method == "tools/call"

    @property
    def arguments(self) -> Any:
        arguments = self.request.message.params.get("arguments")
        return {} if arguments is None else arguments

    @property
    def headers(self) -> dict[str, str]:
        return Head.of(self.http_request).headers if self.http_request else {}

    @property
    def tool(self) -> Tool:
        return self.listed or Tool(self.request.tool or "")

    @property
    def key(self) -> CallKey:
        """Equal for tool calls that ask the same."""
        required = self.listed.required if self.listed else frozenset()
        return key_of(self.request.message, self.request.tool or "", required)

    @property
    def may_write(self) -> bool:
        return self.tool.may_write(self.is_revoked)

    @property
    def outcome(self) -> Outcome | Literal["unanswered"]:
        if self.answer is None:
            return "unanswered"
        if self.answer.outcome:
            return self.answer.outcome
        return "error" if self.read(self.answer).failed else "answered"

    @property
    def server_failed(self) -> bool:
        """Whether the server answered with a protocol error or a tool's error."""
        if self.server_answer is None or self.outcome in ("answered", "noted"):
            return False
        return self.server_answer.outcome == "error" or self.read(self.server_answer).failed

    @property
    def duration_ms(self) -> float | None:
        return (self.answer.at - self.request.at) / 1000 if self.answer else None

    def read(self, event: Event) -> Message:
        """The message of one of its events. A body that was left in the log is read, not kept."""
        if self.load and not event.body:
            event = self.load(event.seq)
        return event.message


class CallPairing:
    """Takes one session's events in order, and keeps only the calls that may still change."""

    def __init__(self, everything: bool = False, load: Loader | None = None) -> None:
        """With `everything`, the server's messages are kept, and the client's notifications and
        the proxy's own requests come out as calls too. With `load`, answers need no body."""
        self.open: dict[int, RecordedCall] = {}
        """The client's requests that have not ended, by `seq`."""
        self.cancelled: dict[int, RecordedCall] = {}
        """Calls that have ended while the server still owes an answer."""
        self.catalog = Catalog()
        self.revoked: set[str] = set()
        self.tool_calls = 0
        self._load = load
        self._own: dict[int, RecordedCall] = {}
        self._owed: dict[Any, list[RecordedCall]] = {}  # by the id that the server knows
        self._http_requests: dict[int | None, Event] = {}
        self._by_exchange: dict[int | None, RecordedCall] = {}
        self._messages = _ServerMessages(self._by_exchange) if everything else None
        self._ended: list[RecordedCall] = []

    def add(self, event: Event) -> Sequence[RecordedCall]:
        """The calls that this event ends. `after` and `late_answer` may be added to them later."""
        if event.kind != "message":
            self._on_other(event)
        elif event.source == "client":
            self._from_client(event)
        elif event.source == "server":
            self._from_server(event)
        else:
            self._from_proxy(event)
        if not self._ended:
            return ()
        ended, self._ended = self._ended, []
        return ended

    def finish(self, end: Event | None = None) -> Sequence[RecordedCall]:
        """End the calls that are still open where the events run out."""
        for call in [*self._own.values(), *self.open.values()]:
            self._end(call, "open", end)
        ended, self._ended = self._ended, []
        return ended

    def _find(self, seq: int | None) -> RecordedCall | None:
        if seq is None:
            return None
        return self.open.get(seq) or self._own.get(seq)

    def _from_client(self, event: Event) -> None:
        if event.method == CANCELLED:
            if call := self._find(event.request):
                self._end(call, "cancelled", event)
        elif event.request is not None:
            if call := self._own.get(event.request):
                self._answer(call, event)
            elif self._messages:
                self._messages.add_reply(event)
        elif event.method and event.message.kind == "request":
            call = self.open[event.seq] = self._new_call(event)
            if event.method == "tools/call":
                call.number = self.tool_calls = self.tool_calls + 1
                call.listed = self.catalog.tools.get(event.tool or "")
            if event.exchange is not None:
                self._by_exchange[event.exchange] = call
            if event.target:
                self._send(call, event)
        elif event.method and event.target:
            self._notify(event)

    def _from_proxy(self, event: Event) -> None:
        call = self._find(event.request)
        if event.outcome or event.message.kind == "response":
            if call and event.target == "client":
                self._answer(call, event)
            return
        if event.action == "forwarded" and event.target == "client":
            return  # a copy of what the server said
        if call:
            call.decisions = _appended(call.decisions, event)
        if event.method == CANCELLED:
            if call:
                self._end(call, "cancelled", event)
        elif event.action == "forwarded":
            if event.message.kind == "notification":
                self._notify(event)
            elif call:
                self._send(call, event)
        elif event.message.kind == "request":
            own = self._own[event.seq] = self._new_call(event)
            if call:
                call.own_requests = _appended(call.own_requests, own)
            if event.target == "server":
                self._send(own, event)

    def _from_server(self, event: Event) -> None:
        if event.request is not None and event.method != CANCELLED:
            call = self._find(event.request) or self.cancelled.pop(event.request, None)
        elif event.method:
            if self._messages:
                self._messages.add(event)
            return
        else:  # a server that refuses a request unread does not know its id
            call = self._by_exchange.get(event.exchange)
            if call and (call.ended_by or not event.message.failed):
                return
        if call is None:
            return
        self._settle(call, event)
        if event.method == "tools/list" and not (page := call.read(event)).failed:
            cursor = wire.typed_id(call.request.message.params.get("cursor"))
            self.catalog.read_page(wire.as_object(page.read().get("result")), cursor)
        if call.ended_by:
            call.late_answer = event
            return
        call.server_answer = event
        if event.target or call.request.source == "proxy":
            self._answer(call, event)

    def _on_other(self, event: Event) -> None:
        kind, call = event.kind, self._find(event.request)
        if kind == "http" and event.source == "client":
            self._http_requests[event.exchange] = event
        elif kind == "closed":
            self._on_closed(event)
        elif kind == "decision":
            if event.action == "revoke" and event.tool:
                self.revoked.add(event.tool)
            if call:
                call.decisions = _appended(call.decisions, event)
        elif kind == "lookup" and call:
            call.lookups = _appended(call.lookups, event)
        elif kind in ("failure", "exit") and event.request is None:
            for owed in [each for same_id in self._owed.values() for each in same_id]:
                self._fail(owed, event)
        elif kind in ("failure", "timeout") and call:
            self._fail(call, event)
        elif kind == "end":
            self._ended = list(self.finish(event))
        if self._messages and kind in ("http", "sse"):
            self._messages.add_framing(event)

    def _on_closed(self, event: Event) -> None:
        """Closing its stream cancels a 2026-07-28 request. An older client may yet resume it."""
        self._http_requests.pop(event.exchange, None)
        call = self._by_exchange.pop(event.exchange, None)
        if call and not call.ended_by and event.source != "server" and call.request.message.modern:
            self._end(call, "cancelled", event)

    def _new_call(self, event: Event) -> RecordedCall:
        return RecordedCall(event, None, self._load, self._http_requests.get(event.exchange))

    def _notify(self, event: Event) -> None:
        if self._messages:
            call = self._messages.last_sent = self._new_call(event)
            call.server_request = event
            self._end(call, "answered", event)

    def _send(self, call: RecordedCall, event: Event) -> None:
        if call.server_request:  # it is sent again, and only the last attempt counts
            self._settle(call)
            call.server_answer = call.http_response = call.failure = None
        call.server_request = event
        request = event.message
        if request.id in self._owed:
            self._doubt(call, event)
        self._owed.setdefault(request.id, []).append(call)
        if self._messages:
            self._messages.sent(call, request)

    def _doubt(self, call: RecordedCall, sent: Event) -> None:
        for other in self._owed[sent.message.id].copy():
            if other.request.exchange == sent.exchange:
                other.is_doubtful = call.is_doubtful = True
                if other.ended_by:  # its id is in use again, so it gets no late answer
                    self._settle(other)
                    self.cancelled.pop(other.request.seq, None)

    def _settle(self, call: RecordedCall, answer: Event | None = None) -> None:
        """The server owes this call nothing more."""
        if call.server_request is None:
            return
        rpc_id = call.server_request.message.id
        with_same_id = self._owed.pop(rpc_id, [])
        if answer and len(with_same_id) > 1 and answer.exchange != call.request.exchange:
            for each in with_same_id:  # only the id tells them apart
                each.is_doubtful = True
        if call in with_same_id:
            with_same_id.remove(call)
        if with_same_id:
            self._owed[rpc_id] = with_same_id
        if self._messages:
            self._messages.settled(call)

    def _answer(self, call: RecordedCall, event: Event) -> None:
        call.answer = event
        self._end(call, "failed" if call.failure else "answered", event)

    def _fail(self, call: RecordedCall, event: Event) -> None:
        """A request of the client ends only with the error that the proxy then sends."""
        if call.ended_by is None and call.server_answer is None:
            call.failure = event
            if call.request.source == "proxy":
                self._end(call, "failed", event)

    def _end(self, call: RecordedCall, ending: Ending, event: Event | None) -> None:
        call.ending, call.ended_by = ending, event
        seq, tool = call.request.seq, call.request.tool
        if tool is not None:
            call.listed, call.is_revoked = self.catalog.tools.get(tool), tool in self.revoked
        if self.open.pop(seq, None):
            self._ended.append(call)
        else:
            self._own.pop(seq, None)
            if self._messages:
                self._ended.append(call)
        is_owed = call.server_request and not call.server_answer
        if is_owed and call.request.message.kind == "request":
            if self._messages:
                self._messages.settled(call)
            if oldest := remember(self.cancelled, seq, call, MAX_CANCELLED):
                self._settle(oldest)


class _ServerMessages:
    """Gives each request and notification of the server to one call."""

    def __init__(self, by_exchange: dict[int | None, RecordedCall]) -> None:
        self.last_sent: RecordedCall | None = None
        self._by_exchange = by_exchange
        self._working: dict[RecordedCall, Message] = {}  # each with its request as it was sent
        self._by_token: dict[Any, RecordedCall] = {}
        self._by_event_id: dict[str | None, RecordedCall] = {}
        self._unanswered: dict[int | None, ServerMessage] = {}

    def sent(self, call: RecordedCall, request: Message) -> None:
        self.last_sent, self._working[call] = call, request
        if "_meta" in request.params and (token := request.meta.get("progressToken")) is not None:
            remember(self._by_token, wire.typed_id(token), call, _MAX_REMEMBERED)

    def settled(self, call: RecordedCall) -> None:
        self._working.pop(call, None)

    def add(self, event: Event) -> None:
        owners = [call for call in self._owners(event) if call]
        if not owners:
            return
        message, call = ServerMessage(event), owners.pop()
        if event.message.kind == "request":
            self._unanswered[event.seq] = message
            for other in owners:
                message.is_guessed = True
                other.maybe_during = _appended(other.maybe_during, message)
        if call in self._working:
            call.during = _appended(call.during, message)
        elif event.method != PROGRESS or call.server_answer:
            call.after = _appended(call.after, message)

    def add_reply(self, event: Event) -> None:
        if message := self._unanswered.pop(event.request, None):
            message.reply = event

    def add_framing(self, event: Event) -> None:
        call = self._on_stream(event)
        if event.source == "client":
            if b"last-event-id" in event.body:
                self._resume(event)
        elif call and event.kind == "http":
            call.http_response = call.http_response or event
        elif call:
            fields = SseFields.of(event)
            if fields.retry is not None:
                call.retry = fields.retry
            if fields.id is not None:
                call.is_resumable = True
                remember(self._by_event_id, fields.id, call, _MAX_REMEMBERED)

    def _on_stream(self, event: Event) -> RecordedCall | None:
        call = self._by_exchange.get(event.exchange)
        return call if call and call.server_request else None

    def _resume(self, event: Event) -> None:
        call = self._by_event_id.get(Head.of(event).headers.get("last-event-id"))
        if call and call in self._working:
            self._by_exchange[event.exchange] = call
            call.during = _appended(call.during, ServerMessage(event))

    def _owners(self, event: Event) -> Sequence[RecordedCall | None]:
        """The calls that a message may belong to. The likeliest is the last."""
        message, on_stream = event.message, self._on_stream(event)
        if event.method == PROGRESS:
            return [self._by_token.get(wire.typed_id(message.params.get("progressToken")))]
        if on_stream and (event.method == ACKNOWLEDGED or on_stream.request.method != LISTEN):
            return [on_stream]
        if event.method == ACKNOWLEDGED:
            subscription = message.meta.get(wire.SUBSCRIPTION_KEY)
            return [call for call, sent in self._working.items() if sent.id == subscription]
        return [call for call in self._working if call.request.method in _WORK] or [self.last_sent]


def pair_calls(
    events: Iterable[Event], everything: bool = False, load: Loader | None = None
) -> Iterator[RecordedCall]:
    """A session's calls, in the order in which they end."""
    pairing = CallPairing(everything, load)
    for event in events:
        yield from pairing.add(event)
    yield from pairing.finish()


def _appended(items: Sequence[T], item: T) -> list[T]:
    """Most calls have none of these items, and share one empty tuple."""
    if not isinstance(items, list):
        return [item]
    items.append(item)
    return items
