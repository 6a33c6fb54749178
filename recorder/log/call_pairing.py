"""Pair a session's events into recorded calls, one event at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from recorder.core.catalog import Catalog
from recorder.core.events import Event
from recorder.core.recent import remember
from recorder.core.state import MAX_CANCELLED
from recorder.log.attribution import Attribution
from recorder.log.calls import Ending, Loader, RecordedCall, appended
from recorder.protocol import wire
from recorder.protocol.methods import CANCELLED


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
        self._messages = Attribution(self._by_exchange) if everything else None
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
            call.decisions = appended(call.decisions, event)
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
                call.own_requests = appended(call.own_requests, own)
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
                call.decisions = appended(call.decisions, event)
        elif kind == "lookup" and call:
            call.lookups = appended(call.lookups, event)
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


def pair_calls(
    events: Iterable[Event], everything: bool = False, load: Loader | None = None
) -> Iterator[RecordedCall]:
    """A session's calls, in the order in which they end."""
    pairing = CallPairing(everything, load)
    for event in events:
        yield from pairing.add(event)
    yield from pairing.finish()
