"""One log session of the Streamable HTTP front, with the exchanges that are open in it.

The channel is the client's half: it gives the session what the client sends, and puts each event
for the client into the right reply. Its `Carrier` is the server's half.
"""

import functools
import itertools
import time
from typing import Protocol

from recorder.core.events import Event, Head, Side
from recorder.core.pairing import Request
from recorder.session import Session
from recorder.terminal import warn
from recorder.transports import owed_answers
from recorder.transports.framing.frames import Frame
from recorder.transports.framing.headers import Headers, logged, unlogged
from recorder.transports.framing.mailbox import LAGGING_BYTES, Mailbox
from recorder.transports.fronts.alarm import Alarm
from recorder.transports.fronts.exchange import Exchange

_MAX_PAUSED = 64


class Carrier(Protocol):
    """Takes a channel's messages to the server: `HttpRelay` to a URL, `Bridge` to any back."""

    def mismatch(self, head: Head, body: bytes) -> str | None:
        """A header that is at odds with the body, if the server will not check that itself."""

    def brings_message(self, exchange: Exchange) -> bool: ...

    def serve(self, exchange: Exchange) -> None:
        """Take an exchange that brings none, such as a GET."""

    def send(self, event: Event, exchange: Exchange | None) -> None: ...

    def end_if_done(self, exchange: Exchange) -> None:
        """End the reply, unless more is to come."""

    async def close(self) -> None: ...


class Channel:
    carrier: Carrier

    def __init__(self, session: Session, stateless: bool) -> None:
        self.session, self.stateless = session, stateless
        self.last_used = time.monotonic()
        self.last_headers: Headers = {}
        self.exchanges: dict[int | None, Exchange] = {}
        self.paused: list[Exchange] = []
        """Exchanges that are over, but whose client may resume the stream to get an answer."""
        self.backlog = Mailbox()
        """Messages that wait for the client to open a stream."""
        self._waiting: list[int] = []  # their events, if the backlog has not been emptied since
        self._alarm = Alarm(session, self.dispatch)
        self._numbers = itertools.count(1)

    @property
    def is_idle(self) -> bool:
        """A request of the proxy's own outlives the client's exchange, since it may be a write."""
        return not (self.exchanges or self.session.is_asking)

    def open(self, head: Head, body: bytes) -> Exchange:
        session, number = self.session, next(self._numbers)
        exchange = self.exchanges[number] = Exchange(number, head, body)
        if changed := unlogged(head.headers.items() - self.last_headers.items()):
            session.learn(changed)  # credentials are passed on, and the server may echo them
        self.last_headers = head.headers
        mismatch = self.carrier.mismatch(head, body)
        as_logged = Head(logged(head.headers, body), head.verb, mismatch=mismatch)
        if not self.carrier.brings_message(exchange):
            session.tell("http", "client", as_logged, number)
            self.carrier.serve(exchange)
            return exchange
        first = session.state.seq
        sends = session.receive("client", [body], number, as_logged)
        for request in map(session.state.pending.by_seq.get, range(first, session.state.seq)):
            if request and request.source == "client":
                exchange.requests.append(request)
        self.dispatch(sends)
        self.carrier.end_if_done(exchange)
        if not exchange.requests or exchange.is_batch:  # a cancellation ends another POST
            for other in list(self.exchanges.values()):
                self.carrier.end_if_done(other)
        return exchange

    def leave(self, exchange: Exchange) -> None:
        """The reply is over, or the client has hung up, which the server then sees too."""
        del self.exchanges[exchange.number]
        self.last_used = time.monotonic()
        exchange.hang_up()
        if exchange.stream:
            exchange.stream.close()
        self.paused.append(exchange)
        self._close_answered()

    def interrupt(self, cause: str) -> None:
        """Give each waiting request an error."""
        requests = owed_answers(self.session)
        self.fail(requests, cause)
        for request in requests:
            if exchange := self.exchanges.get(request.exchange):
                exchange.hang_up()
                exchange.end()

    async def close(self) -> None:
        self._close_answered(keep=0)
        self._alarm.cancel()
        await self.carrier.close()
        if self.backlog.size:
            self.session.tell("undelivered", "host", self._waiting)
        self.session.close()

    def dispatch(self, events: list[Event]) -> None:
        """Send what the session has decided."""
        delivered = []
        for event in events:
            exchange = self.exchanges.get(event.exchange)
            if event.target == "server":
                self.carrier.send(event, exchange)
            elif exchange and exchange.takes(event):
                exchange.deliver(event)
                delivered.append(exchange)
            elif event.message.method and (event.exchange is None or not self.stateless):
                self._to_get_streams(event)
        for exchange in delivered:
            self.carrier.end_if_done(exchange)
        self._alarm.set()

    def unanswered(self, requests: list[Request]) -> list[Request]:
        pending = self.session.state.pending.by_seq
        return [request for request in requests if request.seq in pending and not request.cancelled]

    def fail(self, requests: list[Request], cause: str) -> None:
        """Tell the session that these requests will get no answer."""
        for request in self.unanswered(requests):
            self.dispatch(self.session.tell("failure", "server", cause, request=request.seq))

    def get_streams(self) -> list[Mailbox]:
        """The client's open GET streams, oldest first."""
        gets = (exchange for exchange in self.exchanges.values() if exchange.head.verb == "GET")
        return [exchange.stream for exchange in gets if exchange.stream]

    def _close_answered(self, keep: int = _MAX_PAUSED) -> None:
        """To the core, a closed exchange's requests are given up. So one stays open for as long
        as the client may resume its stream to get an answer."""
        paused, self.paused = self.paused, []
        for index, exchange in enumerate(paused):
            is_recent = index >= len(paused) - keep
            if is_recent and exchange.is_resumable and self.unanswered(exchange.requests):
                self.paused.append(exchange)
            else:
                source: Side = "server" if exchange.ended else "client"
                self.dispatch(self.session.tell("closed", source, exchange=exchange.number))

    def _to_get_streams(self, event: Event) -> None:
        """What belongs to no open POST goes on a GET stream, or waits for one."""
        streams = self.get_streams()
        if not self.stateless:
            streams = streams[-1:] or [self.backlog]
        streams = [stream for stream in streams if not stream.is_lagging]
        if not streams:
            self.session.tell("undelivered", "host", [event.seq])
            if not self.stateless:
                _warn_of_loss()
        elif streams == [self.backlog]:
            if not self.backlog.size:
                self._waiting.clear()
            self._waiting.append(event.seq)
        frame = Frame(event.body, name="message")
        for stream in streams:
            stream.put(frame)


@functools.cache
def _warn_of_loss() -> None:
    warn(
        f"Over {LAGGING_BYTES >> 20} MiB of notifications wait for a client that reads no stream. "
        "Later ones are only logged."
    )
