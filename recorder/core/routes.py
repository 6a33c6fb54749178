"""The part of the state that a session has while its HTTP exchanges share one server connection.

A server answers a line that it cannot read with an error that has no id. Any request that is open
then may be the cause. Each is cleared when the server names it, and those that are left get the
errors. So no request fails while another could be at fault.
"""

from typing import Any

from msgspec import Struct

from recorder.core.events import Event, Head
from recorder.core.pairing import Pending, Request
from recorder.protocol import methods, wire
from recorder.protocol.wire import Message


class Routes(Struct):
    listening: int | None = None
    """The exchange of the client's newest GET stream."""
    mismatches: dict[int | None, str] = {}
    """By exchange, a header that is at odds with the body."""
    errors: list[str] = []
    """What the errors with no id said, until each is given to a request."""
    suspects: list[int] = []
    """The requests that may have caused them, oldest first."""

    @property
    def has_culprit(self) -> bool:
        """Whether the first error is now known to be the first suspect's."""
        return 0 < len(self.suspects) <= len(self.errors)

    def apply(self, pending: Pending, event: Event) -> None:
        """Fold an event that `pending` has already seen."""
        if event.kind == "message":
            if event.source == "server":
                self._server_sent(pending, event)
            elif event.action == "forwarded" and event.message.kind == "request":
                request = pending.by_seq.get(event.request or -1)
                if request and request.id != event.message.id:
                    request.alias = event.message.id
                    pending.by_alias[event.message.id] = request
        elif event.kind == "http" and event.source == "client":
            head = Head.of(event)
            if head.verb == "GET":
                self.listening = event.exchange
            if head.mismatch:
                self.mismatches[event.exchange] = head.mismatch
        elif event.kind == "closed":
            self.mismatches.pop(event.exchange, None)
            if self.listening == event.exchange:
                self.listening = None
        if self.errors:
            self._drop_ended(pending)

    def _server_sent(self, pending: Pending, event: Event) -> None:
        message, named = event.message, event.request
        if message.kind != "response":
            if request := named_request(pending, message):
                request.is_read, named = True, request.seq
        elif named is None and message.id is None and message.failed:
            self._add_error(pending, message)
        if named in self.suspects:
            self.suspects.remove(named)

    def _add_error(self, pending: Pending, error: Message) -> None:
        if wire.error_code(error) == wire.METHOD_NOT_FOUND:
            return  # the server could read the message, so it had no id: it was a notification
        self.errors.append(f"The server sent an error with no id{wire.quoted(error.raw)}.")
        self.suspects = [request.seq for request in at_server(pending) if not request.is_read]

    def _drop_ended(self, pending: Pending) -> None:
        """Drop one error together with each suspect that was cancelled or has failed."""
        still_open = {request.seq for request in at_server(pending)}
        left = [seq for seq in self.suspects if seq in still_open]
        del self.errors[: len(self.suspects) - len(left)]
        self.suspects = left
        if not (self.errors and self.suspects):
            self.errors, self.suspects = [], []


def at_server(pending: Pending) -> list[Request]:
    """The requests that the server has, and whose answer someone waits for. Oldest first."""
    return [
        request
        for request in pending.by_seq.values()
        if request.sent and request.answerer == "server" and not request.cancelled
    ]


def cancelled_subscription(
    pending: Pending, cancellation: Message, exchange: int | None
) -> Request | None:
    """The one kind of client's request that a server may cancel."""
    rpc_id = wire.typed_id(cancellation.params.get("requestId"))
    request = pending.answered_by("server", rpc_id, exchange)
    return request if request and request.method == methods.LISTEN else None


def named_request(pending: Pending, message: Message) -> Request | None:
    """The request that a server's notification names, by its alias or its own progress token."""
    token = message.params.get("progressToken")
    names: list[Any] = [
        message.meta.get(wire.SUBSCRIPTION_KEY),
        token,
        message.params.get("requestId"),
    ]
    for name in names:
        if isinstance(name, str) and name in pending.by_alias:
            return pending.by_alias[name]
    if token is not None:
        for request in reversed(at_server(pending)):
            if not request.alias and request.meta.get("progressToken") == token:
                return request
    return None
