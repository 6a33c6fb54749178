"""Carry a channel's exchanges to a Streamable HTTP server, each as it came.

A client's request is relayed, and its reply passed through, where one exchange with the server
can stand for the client's. The proxy's own requests, the members of a batch that was taken apart
and a call that was held for a question are posted apart from it.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import msgspec

from recorder.core.events import Event, Head, SseFields
from recorder.core.pairing import Request
from recorder.protocol import methods, wire
from recorder.protocol.wire import Message
from recorder.transports import ServerError
from recorder.transports.backs.cookies import WithCookies
from recorder.transports.backs.posting import CUT_SHORT, Post, why_refused
from recorder.transports.framing.exchanges import POSTING, HttpServer, OlderTransportError, Reply
from recorder.transports.framing.frames import Frame
from recorder.transports.framing.headers import Headers, Mirror, logged
from recorder.transports.fronts.channel import Channel
from recorder.transports.fronts.exchange import Exchange


class HttpRelay:
    """A `Carrier`. It calls `use_bridge` if the server turns out to speak HTTP+SSE."""

    def __init__(
        self, channel: Channel, server: HttpServer, mirror: Mirror, use_bridge: Callable[[], None]
    ) -> None:
        self._channel, self._session = channel, channel.session
        self._shared, self._mirror, self._use_bridge = server, mirror, use_bridge
        self._with_cookies = WithCookies(server, self._session.learn_cookie)
        self._own: dict[int, asyncio.Task[None]] = {}  # the proxy's own messages, by `seq`

    @property
    def _server(self) -> HttpServer:
        """A client's own jar drops a cookie that names the server's host, so a session has one
        here too. Stateless clients share a channel, and must not share cookies."""
        return self._shared if self._channel.stateless else self._with_cookies

    def mismatch(self, head: Head, body: bytes) -> None:
        return None

    def brings_message(self, exchange: Exchange) -> bool:
        return bool(exchange.body)

    def serve(self, exchange: Exchange) -> None:
        self._start(exchange, partial(self._relay, exchange, exchange.head, None))

    def send(self, event: Event, exchange: Exchange | None) -> None:
        if exchange and event.source == "client" and event.body is exchange.body:
            self._start(exchange, partial(self._relay, exchange, exchange.head, event))
            return
        seq = event.request if event.action == "forwarded" else event.seq
        request = self._session.state.pending.by_seq.get(seq or -1)
        headers = self._headers(event, exchange)
        if not exchange or (event.source == "proxy" and request not in exchange.requests):
            self._send_own(event, headers, request)
        elif exchange.stream or exchange.is_batch:
            self._start(exchange, partial(self._post, event, headers, request))
        else:
            self._start(exchange, partial(self._relay, exchange, Head(headers, "POST"), event))

    def end_if_done(self, exchange: Exchange) -> None:
        if exchange.tasks:
            return  # the last of them comes back here
        if all(request.sent for request in self._channel.unanswered(exchange.requests)):
            exchange.end()  # else a rule holds one

    async def close(self) -> None:
        for task in self._own.values():
            task.cancel()

    def _headers(self, event: Event, exchange: Exchange | None) -> Headers:
        """Stateless clients share a channel, and one's credentials are not for another's call."""
        if exchange and event.body == exchange.body:
            return exchange.head.headers
        paused = (each for each in self._channel.paused if each.number == event.exchange)
        caller = exchange or next(paused, None)
        given = caller.head.headers if caller else self._channel.last_headers
        return self._mirror.headers(event.message, given)

    def _send_own(self, event: Event, headers: Headers, request: Request | None) -> None:
        """It outlives the client's exchange, since it may be a write."""
        if event.method == methods.CANCELLED:
            if withdrawn := self._own.get(event.request or -1):
                withdrawn.cancel()
            if self._channel.stateless:
                return  # hanging up is the cancellation
        task = self._own[event.seq] = asyncio.create_task(self._post(event, headers, request))
        task.add_done_callback(lambda _: self._own.pop(event.seq))

    def _start(self, exchange: Exchange, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await work()
            except ServerError as error:
                self._fail(exchange, str(error))
            except Exception as error:  # whatever it is, the client gets a reply
                self._fail(exchange, f"The proxy could not relay this: {error!r}.")
            exchange.tasks.discard(task)
            self._channel.carrier.end_if_done(exchange)

        task = asyncio.create_task(run())
        exchange.tasks.add(task)

    async def _post(self, event: Event, headers: Headers, request: Request | None) -> None:
        async def on_message(message: Message) -> None:
            self._from_server(message.raw, event.exchange, event.method)
            exchange = self._channel.exchanges.get(event.exchange)
            if exchange and exchange.stream:
                await exchange.stream.room()

        try:
            await Post(self._server, headers | POSTING, on_message).send(event.message)
        except OlderTransportError as older:
            self._hand_over(older, event)
        except ServerError as error:
            self._fail_sent([request] if request else [], str(error))

    async def _relay(self, exchange: Exchange, head: Head, event: Event | None) -> None:
        try:
            with await self._server.exchange(head, event.body if event else b"") as reply:
                as_logged = Head(logged(reply.headers), status=reply.status)
                if reply.stream:
                    self._session.tell("http", "server", as_logged, exchange.number)
                    await self._relay_stream(exchange, reply.headers, reply.stream)
                else:
                    self._relay_body(exchange, reply, as_logged)
        except OlderTransportError as older:
            self._hand_over(older, event)

    def _hand_over(self, older: OlderTransportError, event: Event | None) -> None:
        """The server turned the POST away unread, so the bridge can send its message."""
        older.close()
        if self._channel.carrier is not self and self._channel.stateless:
            # It has no alias, so its answer could be taken for another client's.
            raise ServerError("The server speaks HTTP+SSE: send the request again.")
        self._use_bridge()
        if event:
            self._channel.dispatch([event])

    def _relay_body(self, exchange: Exchange, reply: Reply, head: Head) -> None:
        exchange.status, exchange.headers = reply.status, reply.headers
        is_refused = reply.status == 401 or (exchange.stream and reply.status >= 300)
        self._from_server(b"" if is_refused else reply.body, exchange.number, exchange.method, head)
        if is_refused:
            raise ServerError(why_refused(reply))
        if reply.status >= 400 and any(r.sent for r in self._channel.unanswered(exchange.requests)):
            exchange.end()  # first, so that the client gets the reply as it came
            self._fail_sent(exchange.requests, why_refused(reply))

    async def _relay_stream(
        self, exchange: Exchange, headers: Headers, frames: AsyncIterator[Frame]
    ) -> None:
        stream = exchange.streaming(headers)
        if exchange.head.verb == "GET":
            self._channel.backlog.empty_into(stream)
        async for frame in frames:
            if frame.id is not None or frame.retry is not None:
                exchange.is_resumable |= bool(frame.id)
                fields = SseFields(frame.id, frame.retry, empty=not frame.is_message)
                self._session.tell("sse", "server", msgspec.to_builtins(fields), exchange.number)
            if frame.is_message:
                exchange.frame = frame
                self._from_server(frame.data, exchange.number, exchange.method)
            else:
                stream.put(frame)
            await stream.room()
        raise ServerError(CUT_SHORT)  # for any request that is still unanswered

    def _from_server(
        self, body: bytes, exchange: int | None, method: str | None, head: Head | None = None
    ) -> None:
        if method == methods.LIST_TOOLS:
            self._mirror.learn(wire.parse(body))
        self._channel.dispatch(
            self._session.receive("server", [body] if body else [], exchange, head)
        )

    def _fail(self, exchange: Exchange, cause: str) -> None:
        if not exchange.is_resumable:  # else the client comes back for its answers
            exchange.fail(cause)
            self._fail_sent(exchange.requests, cause)

    def _fail_sent(self, requests: list[Request], cause: str) -> None:
        self._channel.fail([request for request in requests if request.sent], cause)
