"""Run a network front until a signal ends it."""

import asyncio
import contextlib
import importlib.util
import signal
import socket
from collections.abc import AsyncIterator, Callable

import anyio

from recorder.errors import UserError
from recorder.session import Setup
from recorder.terminal import warn
from recorder.transports import Back, http_front
from recorder.transports.client import HttpClient
from recorder.transports.connection import Connections
from recorder.transports.exchanges import HttpServer
from recorder.transports.gateway import Gateway
from recorder.transports.listening import BACKLOG, Listen
from recorder.transports.sse_front import SseServer
from recorder.transports.stdio import STOP_SIGNALS


def run(setup: Setup, listen: Listen, new_back: Callable[[], Back], http: HttpServer | None) -> int:
    async def main() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        async with serving(setup, listen, new_back, http) as url:
            warn(f"Listening on {url}")
            await stop.wait()
            for number in STOP_SIGNALS:  # the loop will soon be gone, and the log is yet to close
                signal.signal(number, signal.SIG_IGN)

    anyio.run(main, backend_options={"use_uvloop": bool(importlib.util.find_spec("uvloop"))})
    return 0


@contextlib.asynccontextmanager
async def serving(
    setup: Setup, listen: Listen, new_back: Callable[[], Back], http: HttpServer | None = None
) -> AsyncIterator[str]:
    """Yields the front's URL. On leaving, every session is closed and every server has ended."""
    async with contextlib.AsyncExitStack() as stack:
        sock = stack.enter_context(_bind(listen))
        if isinstance(http, HttpClient):
            stack.push_async_callback(http.close)
        if listen.transport == "http":
            gateway = Gateway(setup, listen, new_back, http)
            stack.push_async_callback(gateway.close)
            front = http_front.front(sock, listen, gateway)
        else:
            connections = Connections(setup, listen, new_back)
            stack.push_async_callback(connections.close)
            if listen.transport == "sse":
                front = http_front.front(sock, listen, SseServer(listen.path, connections))
            else:
                from recorder.transports import websocket

                front = websocket.front(sock, listen, connections)
        await stack.enter_async_context(front)
        yield listen.url(sock.getsockname()[1])


def _bind(listen: Listen) -> socket.socket:
    family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
    try:
        sock = socket.create_server((listen.host, listen.port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise UserError(f"Cannot listen on {listen.url(listen.port)}: {cause}.") from error
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return sock
