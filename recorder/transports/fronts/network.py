"""Run a network front until a signal ends it."""

import asyncio
import contextlib
import gc
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable

from recorder.errors import UserError
from recorder.session import Setup
from recorder.terminal import warn
from recorder.transports import Back
from recorder.transports.backs.client import HttpClient
from recorder.transports.framing.exchanges import HttpServer
from recorder.transports.fronts import http as http_front
from recorder.transports.fronts.connection import Connections
from recorder.transports.fronts.gateway import Gateway
from recorder.transports.fronts.listening import BACKLOG, Listen
from recorder.transports.fronts.sse import SseServer
from recorder.transports.stopping import STOP_SIGNALS

_FILES_PER_SESSION = 16
_GC_THRESHOLDS = 10_000, 2, 2
"""Calls in flight are no garbage. An ended session is collected about as soon as by default."""


def run(setup: Setup, listen: Listen, new_back: Callable[[], Back], http: HttpServer | None) -> int:
    async def main() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        async with serving(setup, listen, new_back, http) as url:
            gc.freeze()  # the modules
            gc.set_threshold(*_GC_THRESHOLDS)
            warn(f"Listening on {url}")
            await stop.wait()
            for number in STOP_SIGNALS:  # the loop will soon be gone, and the log is yet to close
                signal.signal(number, signal.SIG_IGN)

    _allow_open_files(listen.max_sessions * _FILES_PER_SESSION)
    with asyncio.Runner(loop_factory=_new_loop) as runner:
        runner.run(main())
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
        sessions: Gateway | Connections
        if listen.transport == "http":
            sessions = gateway = Gateway(setup, listen, new_back, http)
            front = http_front.front(sock, listen, gateway)
        else:
            sessions = connections = Connections(setup, listen, new_back)
            if listen.transport == "sse":
                front = http_front.front(sock, listen, SseServer(listen.path, connections))
            else:
                from recorder.transports.fronts import websocket  # slow to import

                front = websocket.front(sock, listen, connections)
        stack.push_async_callback(sessions.close)
        await stack.enter_async_context(front)
        stack.callback(sessions.interrupt)
        yield listen.url(sock.getsockname()[1])


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop  # there is none for Windows

    return uvloop.new_event_loop()


def _allow_open_files(wanted: int) -> None:
    """The usual limits, 256 on macOS and 1,024 on Linux, are reached long before ours."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:  # no limit is -1 on Linux
            with contextlib.suppress(ValueError, OSError):
                allowed = wanted if hard < 0 else min(wanted, hard)
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def _bind(listen: Listen) -> socket.socket:
    family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
    try:
        sock = socket.create_server((listen.host, listen.port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise UserError(f"Cannot listen on {listen.url(listen.port)}: {cause}.") from error
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return sock
