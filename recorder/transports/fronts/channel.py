"""One log session of the Streamable HTTP front, with the exchanges that are open in it.

A client's request is relayed, and its reply passed through, where one exchange with the server
can stand for the client's. The proxy's own requests, the members of a batch that was taken apart
and a call that was held for a question are posted apart from it.
"""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from recorder.core.events import Event, Head, Side
from recorder.core.pairing import Request
from recorder.protocol import wire
from recorder.protocol.wire import Message
from recorder.session import Session
from recorder.transports import STOPPED, ServerError, owed_answers
from recorder.transports.backs.posting import CUT_SHORT, Post, why_refused
from recorder.transports.bridge.bridge import Bridge
from recorder.transports.framing.exchanges import POSTING, HttpServer, OlderTransportError, Reply
from recorder.transports.framing.frames import Frame
from recorder.transports.framing.headers import Headers, Mirror, logged, unlogged
from recorder.transports.framing.mailbox import Mailbox
from recorder.transports.fronts.alarm import Alarm
from recorder.transports.fronts.replying import Exchange

_MAX_PAUSED = 64


class Channel:
    def __init__(
        self,
        session: Session,
        server: HttpServer | None,
        new_bridge: "Callable[[Channel], Bridge]",
        mirror: Mirror,
        stateless: bool,
        on_exit: "Callable[[Channel], None]",
    ) -> None:
        """Without a `server`, or if that turns out to speak HTTP+SSE, it gets a bridge."""
        self.stateless = stateless
        self.last_used = time.monotonic()
        self._session, self._mirror = session, mirror
        self._new_bridge, self._on_exit = new_bridge, on_exit
        self._server = server or new_bridge(self)
        self._alarm = Alarm(session, self._dispatch)
        self._numbers = itertools.count(1)
        self._exchanges: dict[int | None, Exchange] = {}
        self._held: set[Exchange] = set()  # those that wait for the rules, not for the server
        self._own: dict[int, asyncio.Task[None]] = {}  # the proxy's own messages, by `seq`
        self._paused: list[Exchange] = []
        self._backlog = Mailbox()
        self._last_headers: Headers = {}

    @property
    def is_bridged(self) -> bool:
        return isinstance(self._server, Bridge)

    @property
    def is_idle(self) -> bool:
        return not (self._exchanges or self._own)

    def open(self, head: Head, body: bytes) -> Exchange:
        session, number = self._session, next(self._numbers)
        exchange = self._exchanges[number] = Exchange(number, head, body)
        if changed := unlogged(head.headers.items() - self._last_headers.items()):
            session.learn(changed)  # credentials are passed on, and the server may echo them
        self._last_headers = head.headers
        session.tell("http", "client", Head(logged(head.headers, body), head.verb), number)
        if not body:
            self._start(exchange, self._relay, exchange, head, body)
            return exchange
        first = session.state.seq
        sends = session.receive("client", [body], number)
        opened = map(session.state.pending.by_seq.get, range(first, session.state.seq))
        exchange.requests = [
            request for request in opened if request and request.source == "client"
        ]
        self._dispatch(sends)
        self._end_unless_busy(exchange)
        return exchange

    def leave(self, exchange: Exchange) -> None:
        """The reply is over, or the client has hung up, which the server then sees too."""
        del self._exchanges[exchange.number]
        self._held.discard(exchange)
        self.last_used = time.monotonic()
        exchange.hang_up()
        if exchange.stream:
            exchange.stream.close()
        self._paused.append(exchange)
        self._close_answered()

    def interrupt(self) -> None:
        requests = owed_answers(self._session)
        for request in requests:
            self._give_up(request, STOPPED)
        for request in requests:
            if exchange := self._exchanges.get(request.exchange):
                exchange.hang_up()
                exchange.end()

    async def close(self) -> None:
        self._close_answered(keep=0)
        self._alarm.cancel()
        for task in self._own.values():
            task.cancel()
        if isinstance(self._server, Bridge):
            await self._server.close()
        self._session.close()

    def unasked(self, line: bytes) -> None:
        self._dispatch(self._session.receive("server", [line]))

    def stderr(self, lines: list[bytes]) -> None:
        self._session.stderr(lines)

    async def exited(self, status: int) -> None:
        self._on_exit(self)
        legs = [leg for exchange in self._exchanges.values() for leg in exchange.legs]
        if legs := [*legs, *self._own.values()]:
            await asyncio.wait(legs)  # they may still hold the server's last answers
        self._dispatch(self._session.tell("exit", "server", {"status": status}))

    def _close_answered(self, keep: int = _MAX_PAUSED) -> None:
        """To the core, a closed exchange's requests are given up. So one stays open for as long
        as the client may resume its stream to get an answer."""
        paused, self._paused = self._paused, []
        for index, exchange in enumerate(paused):
            is_recent = index >= len(paused) - keep
            if is_recent and exchange.is_resumable and self._unanswered(exchange.requests):
                self._paused.append(exchange)
            else:
                source: Side = "server" if exchange.ended else "client"
                self._dispatch(self._session.tell("closed", source, exchange=exchange.number))

    def _dispatch(self, events: list[Event]) -> None:
        for event in events:
            exchange = self._exchanges.get(event.exchange)
            if event.target == "server":
                self._to_server(event, exchange)
            elif exchange and exchange.takes(event):
                exchange.deliver(event)
            elif event.message.method and (event.exchange is None or not self.stateless):
                self._to_listeners(Frame(event.body, name="message"))
        for exchange in tuple(self._held):
            self._end_unless_busy(exchange)
        self._alarm.set()

    def _end_unless_busy(self, exchange: Exchange) -> None:
        self._held.discard(exchange)
        if exchange.legs:
            return  # the last of them comes back here
        if any(not request.sent for request in self._unanswered(exchange.requests)):
            self._held.add(exchange)
        else:
            exchange.end()

    def _unanswered(self, requests: list[Request]) -> list[Request]:
        pending = self._session.state.pending.by_seq
        return [request for request in requests if request.seq in pending and not request.cancelled]

    def _to_listeners(self, frame: Frame) -> None:
        """What belongs to no open POST goes on a GET stream, or waits for one."""
        streams = [e.stream for e in self._exchanges.values() if e.stream and e.head.verb == "GET"]
        if not self.stateless:
            streams = streams[-1:] or [self._backlog]
        for stream in streams:
            if not stream.is_full:
                stream.put(frame)

    def _to_server(self, event: Event, exchange: Exchange | None) -> None:
        message = event.message
        if exchange and event.source == "client" and event.body is exchange.body:
            return self._start(exchange, self._relay, exchange, exchange.head, event.body)
        pending = self._session.state.pending.by_seq
        request = pending.get(event.seq)
        if request is None and message.kind == "request":  # a rule passes on the client's
            request = pending.get(event.request or -1)
        # Stateless clients share a channel, and one's credentials are not for another's call.
        caller = exchange or next((e for e in self._paused if e.number == event.exchange), None)
        given = caller.head.headers if caller else self._last_headers
        is_same = exchange and event.body == exchange.body
        headers = given if is_same else self._mirror.headers(message, given)
        if not exchange or (event.source == "proxy" and request not in exchange.requests):
            self._send_own(event, headers | POSTING, request)
        elif exchange.stream or exchange.body.lstrip().startswith(b"["):
            self._start(exchange, self._post, event, headers | POSTING, request)
        else:
            self._start(exchange, self._relay, exchange, Head(headers, "POST"), event.body)
        return None

    def _send_own(self, event: Event, headers: Headers, request: Request | None) -> None:
        """It outlives the client's exchange, since it may be a write."""
        if event.method == "notifications/cancelled":
            if withdrawn := self._own.get(event.request or -1):
                withdrawn.cancel()
            if self.stateless:
                return  # hanging up is the cancellation
        task = self._own[event.seq] = asyncio.create_task(self._post(event, headers, request))
        task.add_done_callback(lambda _: self._own.pop(event.seq))

    def _start(self, exchange: Exchange, work: Callable[..., Awaitable[None]], *args: Any) -> None:
        async def run() -> None:
            try:
                await self._by_either_transport(work, *args)
            except ServerError as error:
                self._fail(exchange, str(error))
            except Exception as error:  # whatever it is, the client gets a reply
                self._fail(exchange, f"The proxy could not relay this: {error!r}.")
            exchange.legs.discard(leg)
            self._end_unless_busy(exchange)

        leg = asyncio.create_task(run())
        exchange.legs.add(leg)

    async def _post(self, event: Event, headers: Headers, request: Request | None) -> None:
        async def take(message: Message) -> None:
            self._from_server(message.raw, event.exchange, event.method)
            if (exchange := self._exchanges.get(event.exchange)) and exchange.stream:
                await exchange.stream.room()

        try:
            await self._by_either_transport(
                lambda: Post(self._server, dict(headers), take).send(event.message)
            )
        except ServerError as error:
            self._tell_failure([request] if request else [], str(error))

    async def _relay(self, exchange: Exchange, head: Head, body: bytes) -> None:
        async with self._server.exchange(head, body) as reply:
            told = Head(logged(reply.headers), status=reply.status)
            self._session.tell("http", "server", told, exchange.number)
            if reply.stream:
                await self._relay_stream(exchange, reply.headers, reply.stream)
            else:
                self._relay_body(exchange, reply)

    async def _by_either_transport(self, work: Callable[..., Awaitable[None]], *args: Any) -> None:
        try:
            await work(*args)
        except OlderTransportError as older:
            older.close()
            if not self.is_bridged:
                self._server = self._new_bridge(self)
            await work(*args)

    def _relay_body(self, exchange: Exchange, reply: Reply) -> None:
        exchange.status, exchange.headers = reply.status, reply.headers
        if reply.status == 401 or (exchange.stream and reply.status >= 300):
            raise ServerError(why_refused(reply))
        if reply.body:
            self._from_server(reply.body, exchange.number, exchange.method)
        if reply.status >= 400 and any(each.sent for each in self._unanswered(exchange.requests)):
            exchange.end()  # first, so that the client gets the reply as it came
            self._tell_failure(exchange.requests, why_refused(reply))

    async def _relay_stream(
        self, exchange: Exchange, headers: Headers, frames: AsyncIterator[Frame]
    ) -> None:
        stream = exchange.streaming(headers)
        if exchange.head.verb == "GET":
            self._backlog.empty_into(stream)
        async for frame in frames:
            if frame.id is not None or frame.retry is not None:
                exchange.is_resumable |= bool(frame.id)
                self._session.tell("sse", "server", _as_logged(frame), exchange.number)
            if frame.is_message:
                exchange.frame = frame
                self._from_server(frame.data, exchange.number, exchange.method)
            else:
                stream.put(frame)
            await stream.room()
        raise ServerError(CUT_SHORT)  # for any request that is still unanswered

    def _from_server(self, body: bytes, exchange: int | None, asked: str | None) -> None:
        if asked == "tools/list":
            self._mirror.learn(wire.parse(body))
        self._dispatch(self._session.receive("server", [body], exchange))

    def _fail(self, exchange: Exchange, cause: str) -> None:
        if not exchange.is_resumable:  # else the client comes back for its answers
            exchange.fail(cause)
            self._tell_failure(exchange.requests, cause)

    def _tell_failure(self, requests: list[Request], cause: str) -> None:
        for request in self._unanswered(requests):
            if request.sent:
                self._give_up(request, cause)

    def _give_up(self, request: Request, cause: str) -> None:
        self._dispatch(self._session.tell("failure", "server", cause, request=request.seq))


def _as_logged(frame: Frame) -> wire.Json:
    fields = {"id": frame.id, "retry": frame.retry, "empty": None if frame.is_message else True}
    return {key: value for key, value in fields.items() if value is not None}
