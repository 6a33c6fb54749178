"""The WebSocket front: each connection has a session and a back."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Sequence

from websockets import ConnectionClosed, Request, Response, Subprotocol
from websockets.asyncio import server
from websockets.asyncio.connection import Connection as Socket
from websockets.frames import CloseCode

from recorder.transports import ServerError
from recorder.transports.backs.process import GRACE_SECONDS
from recorder.transports.framing.headers import folded
from recorder.transports.framing.mailbox import Mailbox
from recorder.transports.framing.websocket import MCP, OPTIONS, send_text
from recorder.transports.fronts.connection import Connection, Connections
from recorder.transports.fronts.listening import Listen

_GOODBYE_SECONDS = 0.25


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
            connection = await connections.accept()
            try:
                await _attend(peer, connection)
            finally:
                connections.leave(connection)
        except ServerError as error:
            await peer.close(CloseCode.TRY_AGAIN_LATER, ascii(str(error))[1:-1][:120])

    async with server.serve(
        attend, sock=sock, process_request=admit, select_subprotocol=subprotocol, **OPTIONS
    ) as listening:
        yield
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_GOODBYE_SECONDS):  # each closes after its last errors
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

    async with asyncio.TaskGroup() as tasks:
        reading = tasks.create_task(read())
        writing = tasks.create_task(_write(peer, connection.to_client))
        await peer.wait_closed()
        await asyncio.wait([reading], timeout=GRACE_SECONDS)  # for the client's last messages
        reading.cancel()
        writing.cancel()


async def _write(peer: Socket, frames: Mailbox) -> None:
    with contextlib.closing(frames), contextlib.suppress(ConnectionClosed):
        async for frame in frames:
            if frame.data:
                await send_text(peer, frame.data)
        await peer.close()
