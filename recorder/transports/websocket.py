"""MCP over WebSocket, as a front and as a back: one message a frame, subprotocol `mcp`."""

import contextlib
import logging
import socket
from collections.abc import AsyncIterable, AsyncIterator, Mapping, Sequence
from typing import Any, Literal
from urllib.parse import urlsplit

import anyio
from websockets import (
    ConnectionClosed,
    InvalidStatus,
    Request,
    Response,
    Subprotocol,
    WebSocketException,
)
from websockets.asyncio import client, server
from websockets.asyncio.connection import Connection as Socket
from websockets.frames import CloseCode

from recorder.core.events import Event
from recorder.protocol import wire
from recorder.transports import ServerError
from recorder.transports.backs.posting import why_refused
from recorder.transports.backs.process import GRACE_SECONDS
from recorder.transports.backs.remote import Report
from recorder.transports.framing.exchanges import Reply
from recorder.transports.framing.headers import folded
from recorder.transports.framing.mailbox import Mailbox
from recorder.transports.fronts.connection import Connection, Connections
from recorder.transports.fronts.listening import Listen, is_loopback

MCP = Subprotocol("mcp")
_GOODBYE_SECONDS = 0.25
_QUIET = logging.Logger("websocket", logging.CRITICAL)  # a client's bad handshake is not our error
_LIMITS: dict[str, Any] = {
    "max_size": wire.MAX_MESSAGE_BYTES,
    "max_queue": 1,
    "compression": None,
    "ping_timeout": None,  # a peer that is being slowed down cannot answer in time
    "close_timeout": GRACE_SECONDS / 2,
    "logger": _QUIET,
}


@contextlib.asynccontextmanager
async def front(
    sock: socket.socket, listen: Listen, connections: Connections
) -> AsyncIterator[None]:
    def admit(peer: server.ServerConnection, request: Request) -> Response | None:
        path, headers = request.path.partition("?")[0], folded(request.headers.raw_items())
        objection = listen.objection(path, headers) or (connections.is_full and (503, listen.full))
        return peer.respond(*objection) if objection else None

    def subprotocol(peer: Socket, offered: Sequence[Subprotocol]) -> Subprotocol | None:
        return MCP if MCP in offered else None

    async def attend(peer: Socket) -> None:
        try:
            async with connections.accept() as connection:
                await _attend(peer, connection)
        except ServerError as error:
            await peer.close(CloseCode.TRY_AGAIN_LATER, ascii(str(error))[1:-1][:120])

    async with server.serve(
        attend, sock=sock, process_request=admit, select_subprotocol=subprotocol, **_LIMITS
    ) as listening:
        yield
        with anyio.move_on_after(_GOODBYE_SECONDS):  # each closes after its last errors
            for peer in listening.connections:
                await peer.wait_closed()
        for peer in listening.connections:
            if peer.transport.get_write_buffer_size():  # it would not read our goodbye
                peer.transport.abort()


async def _attend(peer: Socket, connection: Connection) -> None:
    async def read() -> None:
        with contextlib.suppress(ConnectionClosed):
            while True:
                await connection.from_client(await peer.recv(decode=False))
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read)
        tasks.start_soon(_write, peer, connection.to_client)
        await peer.wait_closed()
        tasks.cancel_scope.deadline = anyio.current_time() + GRACE_SECONDS  # for its last words


async def _write(peer: Socket, frames: Mailbox) -> None:
    with contextlib.closing(frames), contextlib.suppress(ConnectionClosed):
        async for frame in frames:
            if frame.data:
                await _send(peer, frame.data)
        await peer.close()


async def _send(peer: Socket, body: bytes) -> None:
    """A text frame that is not UTF-8 would end the connection."""
    await peer.send(body if body.isascii() else body.decode(errors="replace"), text=True)


class _Connect(client.connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        """Follow none: the library would take headers that it does not know as secrets along."""
        return exc


async def connect(
    url: str, headers: Mapping[str, str], outgoing: AsyncIterable[Event], report: Report
) -> None:
    try:
        peer = await _dial(url, headers)
    except ServerError:
        await anext(aiter(outgoing), None)  # so that the first request is told the cause
        raise
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_read, peer, report)
            async for event in outgoing:
                with contextlib.suppress(ConnectionClosed):  # the reader reports it
                    await _send(peer, event.body)
            await report.all_answered()
            tasks.cancel_scope.cancel()
    finally:
        with anyio.move_on_after(GRACE_SECONDS, shield=True):
            await peer.close()


async def _dial(url: str, headers: Mapping[str, str]) -> Socket:
    host = urlsplit(url).hostname or ""
    proxy: Literal[True] | None = None if is_loopback(host) else True
    try:
        return await _Connect(
            url, subprotocols=[MCP], additional_headers=headers, proxy=proxy, **_LIMITS
        )
    except InvalidStatus as error:
        reply = Reply(error.response.status_code, body=bytes(error.response.body))
        raise ServerError(why_refused(reply)) from error
    except (OSError, WebSocketException) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise ServerError(f"Cannot reach the server at {host}: {cause}.") from error


async def _read(peer: Socket, report: Report) -> None:
    try:
        while True:
            await report.message(wire.parse(await peer.recv(decode=False)))
    except ConnectionClosed as closed:
        raise ServerError(f"The connection to the server has closed ({closed}).") from closed
