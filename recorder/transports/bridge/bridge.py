"""Carry a channel's exchanges over one back, and reply as a Streamable HTTP server would.

The core says which exchange each message is for (`core.multiplex`). A reply is JSON unless the
server says something before its answer. The back starts with the first message that is for it.
"""

import asyncio
import secrets
from collections.abc import Callable

from recorder.core import multiplex
from recorder.core.events import Event, Head
from recorder.core.routes import at_server
from recorder.protocol import methods, revisions, wire
from recorder.transports import Back, ServerError
from recorder.transports.bridge.link import Link, started
from recorder.transports.framing.exchanges import JSON, SESSION_ID
from recorder.transports.framing.headers import Mirror
from recorder.transports.framing.mailbox import LAGGING_BYTES
from recorder.transports.fronts.channel import Channel
from recorder.transports.fronts.exchange import Exchange

_POLL_SECONDS = 0.05
SILENT_SECONDS = 120.0
"""After so long a reply becomes a stream with keep-alives, so that the client goes on waiting."""


class Bridge:
    """A `Carrier` to its channel, and the `ClientSide` to its link."""

    def __init__(
        self,
        channel: Channel,
        new_back: Callable[[], Back],
        mirror: Mirror,
        on_exit: Callable[[], None],
    ) -> None:
        self._channel, self._session = channel, channel.session
        self._new_back, self._mirror, self._on_exit = new_back, mirror, on_exit
        self.link: Link | None = None
        self._is_closing = False
        self._session.tell("multiplexed", "host")

    def mismatch(self, head: Head, body: bytes) -> str | None:
        if not self._channel.stateless:
            return None
        return self._mirror.mismatch(wire.parse(body), head.headers)

    def brings_message(self, exchange: Exchange) -> bool:
        return exchange.head.verb == "POST"

    def serve(self, exchange: Exchange) -> None:
        verb = exchange.head.verb
        allowed = ("POST",) if self._channel.stateless else ("GET", "POST", "DELETE")
        if verb not in allowed:
            exchange.status, exchange.headers = 405, {"allow": ", ".join(allowed)}
            exchange.end()
            return
        self._end_get_streams()  # a client that opens another has most likely lost this one
        if verb == "GET":
            self._channel.backlog.empty_into(exchange.streaming())
        else:
            self._channel.interrupt("The client has ended the session.")
            exchange.status = 200
            exchange.end()

    def send(self, event: Event, exchange: Exchange | None) -> None:
        try:
            self.link = self.link or Link(started(self._new_back), self._session, self)
        except ServerError as error:
            if exchange:
                exchange.fail(str(error))
            self.dispatch(self._session.tell("failure", "server", str(error)))
            return
        self.link.send(event)
        if exchange and exchange.requests and not exchange.timer:
            loop = asyncio.get_running_loop()
            exchange.timer = loop.call_later(SILENT_SECONDS, exchange.streaming)
            if event.method == methods.INITIALIZE:
                exchange.headers = JSON | {SESSION_ID: secrets.token_hex(16)}
            elif self._channel.backlog.size and exchange.accepts_stream:
                self._channel.backlog.empty_into(exchange.streaming())  # it may never open a GET

    def end_if_done(self, exchange: Exchange) -> None:
        if exchange.ended or exchange.head.verb != "POST":
            return
        if unanswered := self._channel.unanswered(exchange.requests):
            if self._channel.stateless and exchange.stream and exchange.stream.is_lagging:
                cause = f"The client fell over {LAGGING_BYTES >> 20} MiB behind the server."
                self._channel.fail(unanswered, cause)
            return
        if exchange.answer is None:
            if exchange.requests:  # it was cancelled, and 202 is no reply to a request
                exchange.streaming()
        elif self._channel.stateless and exchange.is_batch:  # each member was refused
            exchange.status = 400
        elif exchange.answer.message.failed:
            exchange.status, exchange.headers = _status(exchange, exchange.answer), JSON
        exchange.end()

    async def close(self) -> None:
        self._is_closing = True
        if self.link:
            await self.link.close()

    def dispatch(self, events: list[Event]) -> None:
        for event in events:
            if event.method == methods.LIST_TOOLS and event.outcome:
                self._mirror.learn(event.message)
        self._channel.dispatch(events)

    async def room(self) -> None:
        """Stateless clients are not waited for, since one of them would stall all the others."""
        if self._channel.stateless:
            return
        while self._channel.backlog.is_full and self._can_pause():
            await asyncio.sleep(_POLL_SECONDS)
        for exchange in list(self._channel.exchanges.values()):
            if exchange.stream:
                await exchange.stream.room()

    def on_exit(self) -> None:
        self._end_get_streams()
        self._on_exit()

    def _can_pause(self) -> bool:
        """Whether nobody waits for what the server has yet to say."""
        return not (self._is_closing or at_server(self._session.state.pending))

    def _end_get_streams(self) -> None:
        for stream in self._channel.get_streams():
            stream.close()


def _status(exchange: Exchange, error: Event) -> int:
    if error.rule == multiplex.NAME:
        return max(400, revisions.http_status(wire.error_code(error.message), modern=True))
    if exchange.status or not wire.parse(exchange.body).modern:
        return exchange.status or 200
    return revisions.http_status(wire.error_code(error.message), modern=True)
