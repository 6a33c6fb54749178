"""The events that one input causes, numbered as they are decided."""

from typing import Any

from recorder.core import flows
from recorder.core.events import Event, Kind, Side
from recorder.core.flows import Authorship, Written
from recorder.core.pairing import Request
from recorder.core.state import State
from recorder.protocol import methods, wire
from recorder.protocol.wire import storable


class Output:
    def __init__(self, state: State) -> None:
        self._state = state
        self.events: list[Event] = []
        """Those that are not yet in the state. The input itself may be the first."""
        self.now = 0
        self.own_ids = f"recorder-{state.start.id}-"
        """How the ids of the proxy's own requests begin."""

    @property
    def next_seq(self) -> int:
        return self._state.seq + len(self.events)

    def emit(
        self, kind: Kind, body: bytes, target: Side | None, request: int, exchange: int | None
    ) -> Event:
        event = Event(self.next_seq, self.now, kind, "proxy", body, exchange, target, request)
        self.events.append(event)
        return event

    def send(self, message: Written, target: Side, request: int, exchange: int | None) -> Event:
        """The message's event names the first rule that had a hand in it. Any others get a
        decision each."""
        first, *others = message.changes
        for change in others:
            body = wire.dump({"action": change.action})
            event = self.emit("decision", body, None, request, exchange)
            event.rule, event.action = change.rule, change.action
            event.reason = storable(change.reason)
        event = self.emit("message", message.raw, target, request, exchange)
        event.message = message
        event.method, event.tool = message.method, storable(message.tool)
        event.rule, event.action, event.reason = first.rule, first.action, storable(first.reason)
        return event

    def withdraw(self, request: Request, reason: str) -> None:
        body = wire.notification(methods.CANCELLED, {"requestId": request.id})
        message = flows.written(body, Authorship("proxy", "notified", reason))
        self.send(message, request.answerer, request.seq, request.exchange)

    def refuse(self, event: Event, code: int, text: str, author: Authorship) -> None:
        rpc_id = event.message.id if event.message.kind == "request" else None
        message = flows.written(wire.error(rpc_id, code, text), author)
        refusal = self.send(message, "client", event.seq, event.exchange)
        refusal.method, refusal.outcome = event.method, "refused"

    def fail(
        self, seq: int, rpc_id: Any, method: str | None, exchange: int | None, text: str
    ) -> None:
        body = wire.error(rpc_id, wire.INTERNAL_ERROR, text)
        message = flows.written(body, Authorship("proxy", "answered", text))
        event = self.send(message, "client", seq, exchange)
        event.method, event.outcome = method, "error"
