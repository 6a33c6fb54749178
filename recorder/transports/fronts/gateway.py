"""The Streamable HTTP front: it finds each request's log session, and keeps their number bounded.

There is one for each session id that the server gives, and one for all stateless requests.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from recorder.core.events import Head
from recorder.core.recent import remember
from recorder.protocol import methods, wire
from recorder.session import Session, Setup
from recorder.transports import STOPPED, Back
from recorder.transports.bridge.bridge import Bridge
from recorder.transports.bridge.relay import HttpRelay
from recorder.transports.framing.exchanges import SESSION_ID, HttpServer, Reply, refusal
from recorder.transports.framing.headers import Mirror
from recorder.transports.fronts.channel import Channel
from recorder.transports.fronts.closing import Closing
from recorder.transports.fronts.exchange import Exchange
from recorder.transports.fronts.listening import Listen

_SWEEP_SECONDS = 1.0
_SPARE_SECONDS = 60.0
"""How long a session with a server of its own must be idle before a newcomer takes its place."""
_MAX_ENDED = 1024


class Gateway:
    """An `HttpServer`, in front of `server` or, without one, of a `new_back()` for each session."""

    def __init__(
        self, setup: Setup, listen: Listen, new_back: Callable[[], Back], server: HttpServer | None
    ) -> None:
        self._setup, self._listen = setup, listen
        self._new_back, self._server = new_back, server
        self._mirror = Mirror()
        self._open: dict[Channel, str | None] = {}  # with the id by which each is found
        self._by_id: dict[str, Channel] = {}
        self._ended: dict[str, bool] = {}
        self._stateless: Channel | None = None
        self._gives_ids = True  # as the server's last handshake showed
        self._closing = Closing()
        self._sweeper = asyncio.create_task(self._sweep())

    async def exchange(self, head: Head, body: bytes) -> Reply:
        session_id = head.headers.get(SESSION_ID)
        is_handshake = not session_id and _is_initialize(body)
        known = self._by_id.get(session_id) if session_id else self._stateless
        if is_handshake:
            await self._closing.room(self._open, self._listen.max_sessions)
        elif known and isinstance(known.carrier, Bridge) and known.carrier.link:
            await known.carrier.link.room()  # a back that does not read slows its clients down
        channel = self._by_id.get(session_id) if session_id else None
        if not channel and session_id and not self._server:
            return refusal(404, "This session has ended: initialize a new one.")
        channel = channel or self._channel_for(session_id, is_handshake)
        if not channel:
            return refusal(503, self._listen.full, wire.parse(body).id)
        exchange = channel.open(head, body)
        try:
            reply = await exchange.reply
            if is_handshake and reply.status == 200:
                if SESSION_ID in reply.headers or not wire.parse(reply.body).failed:
                    self._on_handshake(channel, reply.headers.get(SESSION_ID))
            elif channel.stateless and _is_bridged(channel) and _is_failed_probe(exchange, reply):
                self._retire(channel)  # a legacy server has no use for a stateless process
            elif session_id and _ends_session(head, reply) and not channel.stateless:
                remember(self._ended, session_id, True, _MAX_ENDED)
                self._retire(channel)
        except BaseException:
            self._leave(channel, exchange)
            raise
        # A copy, since the exchange holds its reply, and a cycle would keep their bodies alive.
        return replace(reply, hang_up=partial(self._leave, channel, exchange))

    def _leave(self, channel: Channel, exchange: Exchange) -> None:
        channel.leave(exchange)
        self._close_if_done(channel)

    def interrupt(self) -> None:
        """Give each waiting request an error, before the front hangs up."""
        for channel in self._open:
            channel.interrupt(STOPPED)

    async def close(self) -> None:
        """Call it once the front has hung up on its clients."""
        self._sweeper.cancel()
        for channel in list(self._open):
            self._close(channel)
        await self._closing.finish()

    def _channel_for(self, session_id: str | None, is_handshake: bool) -> Channel | None:
        """An unknown id may be good: the server's sessions outlive ours. None: no room."""
        if session_id in self._ended or not (session_id or (is_handshake and self._gives_ids)):
            self._stateless = self._stateless or self._new_channel(stateless=True)
            return self._stateless
        sessions = len(self._open) - bool(self._stateless)
        if sessions >= self._listen.max_sessions and not self._make_room():
            return None
        channel = self._new_channel(stateless=False)
        if session_id:
            self._name(channel, session_id)
        return channel

    def _new_channel(self, stateless: bool) -> Channel:
        channel = Channel(Session(self._setup, "http", stateless), stateless)
        if self._server:
            use_bridge = partial(self._use_bridge, channel)
            channel.carrier = HttpRelay(channel, self._server, self._mirror, use_bridge)
        else:
            self._use_bridge(channel)
        self._open[channel] = None
        return channel

    def _use_bridge(self, channel: Channel) -> None:
        self._server = None  # if there was one, it speaks HTTP+SSE
        if not _is_bridged(channel):
            on_exit = partial(self._retire, channel)
            channel.carrier = Bridge(channel, self._new_back, self._mirror, on_exit)

    def _on_handshake(self, channel: Channel, session_id: str | None) -> None:
        self._gives_ids = bool(session_id) or _is_bridged(channel)
        if channel.stateless:
            return
        if session_id:
            self._name(channel, session_id)
        elif not self._gives_ids:  # so what follows is stateless, and belongs with this handshake
            before, self._stateless, channel.stateless = self._stateless, channel, True
            if before:
                self._close_if_done(before)

    def _name(self, channel: Channel, session_id: str) -> None:
        if before := self._by_id.get(session_id):
            self._retire(before)
        self._ended.pop(session_id, None)
        self._by_id[session_id], self._open[channel] = channel, session_id

    def _retire(self, channel: Channel) -> None:
        """Give it no more requests, and close it after those that it has."""
        self._forget(channel)
        self._close_if_done(channel)

    def _forget(self, channel: Channel) -> None:
        if channel is self._stateless:
            self._stateless = None
        if session_id := self._open.get(channel):
            del self._by_id[session_id]
            self._open[channel] = None

    def _is_retired(self, channel: Channel) -> bool:
        return channel in self._open and not self._open[channel] and channel is not self._stateless

    def _close_if_done(self, channel: Channel) -> None:
        if channel.is_idle and self._is_retired(channel):
            self._close(channel)

    def _close(self, channel: Channel) -> None:
        self._forget(channel)
        del self._open[channel]
        self._closing.start(channel.close())

    def _make_room(self) -> bool:
        """Many clients never end their sessions. A server at a URL keeps one that we close."""
        idle = (channel for channel in self._open if channel.is_idle and not channel.stateless)
        oldest = min(idle, key=lambda channel: channel.last_used, default=None)
        if oldest is None:
            return False
        if _is_bridged(oldest) and time.monotonic() - oldest.last_used < _SPARE_SECONDS:
            return False
        self._close(oldest)
        return True

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(min(_SWEEP_SECONDS, self._listen.idle_seconds / 2))
            self._close_unused_since(time.monotonic() - self._listen.idle_seconds)

    def _close_unused_since(self, long_ago: float) -> None:
        for channel in list(self._open):
            if channel.is_idle and (channel.last_used < long_ago or self._is_retired(channel)):
                self._close(channel)


def _is_bridged(channel: Channel) -> bool:
    return channel.session.state.routes is not None


def _is_initialize(body: bytes) -> bool:
    if b"initialize" not in body:
        return False
    message = wire.parse(body)
    return message.method == methods.INITIALIZE and not message.modern


def _is_failed_probe(exchange: Exchange, reply: Reply) -> bool:
    """A 400 is the client's fault, and says nothing of the server."""
    is_probe = exchange.method == methods.DISCOVER
    return is_probe and reply.status != 400 and wire.parse(reply.body).failed


def _ends_session(head: Head, reply: Reply) -> bool:
    """A 404 to a GET or a DELETE may only mean that the server has no such route."""
    if head.verb == "DELETE":
        return reply.status < 300
    return head.verb == "POST" and reply.status == 404
