"""Which recorded call a message of the server, or a part of an HTTP response, belongs to."""

from collections.abc import Sequence
from typing import Any

from recorder.core.events import Event, Head, SseFields
from recorder.core.recent import remember
from recorder.log.calls import RecordedCall, ServerMessage, appended
from recorder.protocol import wire
from recorder.protocol.methods import ACKNOWLEDGED, LISTEN, PROGRESS
from recorder.protocol.wire import Message

_MAX_REMEMBERED = 65536
"""How many progress tokens and SSE event ids still lead to their call."""
_WORK = ("tools/call", "prompts/get", "resources/read", "tasks/result")
"""The requests for whose sake a server may turn to the client."""


class Attribution:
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
                other.maybe_during = appended(other.maybe_during, message)
        if call in self._working:
            call.during = appended(call.during, message)
        elif event.method != PROGRESS or call.server_answer:
            call.after = appended(call.after, message)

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
            call.during = appended(call.during, ServerMessage(event))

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
