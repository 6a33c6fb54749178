"""Join a session in an event loop to a blocking `Back`.

A thread writes to it, so that a server that does not read stalls only its own session. Its
reports wait for the client, so that one that does not read slows the server down. A
process's output is read in the loop itself between those waits, which saves a switch of thread.
"""

import asyncio
import contextlib
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from typing import Any, Protocol

from msgspec.structs import replace

from recorder.core.events import Event, Kind
from recorder.errors import UserError
from recorder.session import Session
from recorder.terminal import warn
from recorder.transports import Back, ServerError, fail_owed, owed_answers
from recorder.transports.backs.process import GRACE_SECONDS, Process
from recorder.transports.backs.remote import RemoteServer
from recorder.transports.framing.lines import Lines, one_line
from recorder.transports.framing.mailbox import QUEUED_BYTES

_POLL_SECONDS = 0.01
_PACE_BYTES = 256 * 1024


class ClientSide(Protocol):
    def dispatch(self, events: list[Event]) -> None:
        """Send what the session has decided."""

    async def room(self) -> None:
        """Wait until the client has caught up."""

    def on_exit(self) -> None:
        """The server has exited, and its errors are dispatched."""


class Link:
    def __init__(self, back: Back, session: Session, client: ClientSide) -> None:
        self._back, self._session, self._client = back, session, client
        self._loop = asyncio.get_running_loop()
        self._unpaced = 0
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._queued = self._written = 0  # each has one thread that adds to it
        self._exited = asyncio.Event()
        if isinstance(back, Process) and sys.platform != "win32":
            back.lend_output = lambda fd, stream: self._await(self._read_a_while, fd, stream)
        threading.Thread(target=self._write, daemon=True).start()

    def send(self, event: Event) -> None:
        """Never waits: a sender awaits `room` before it takes any more from the client."""
        line = one_line(event.body)
        if line is not event.body:
            event = replace(event, body=line)
        back = self._back
        if self._queued == self._written and isinstance(back, Process) and back.has_room_for(line):
            back.send([event])  # waking the thread would take longer than all the rest
        else:
            self._queued += len(line) + 1
            self._events.put(event)

    async def room(self) -> None:
        while self._queued - self._written > QUEUED_BYTES and not self._exited.is_set():
            await asyncio.sleep(_POLL_SECONDS)

    async def close(self) -> None:
        """End the server's input, and then the server if that does not."""
        if isinstance(self._back, RemoteServer):  # it answers only while its connection is open
            deadline = self._loop.time() + GRACE_SECONDS
            while owed_answers(self._session) and self._loop.time() < deadline:
                await asyncio.sleep(_POLL_SECONDS)
            self._client.dispatch(fail_owed(self._session))
        self._events.put(None)
        if not await self._exits_within(GRACE_SECONDS):
            # A thread for each, so that servers that are slow to stop do not queue up.
            threading.Thread(target=self._back.stop, args=[signal.SIGTERM], daemon=True).start()
            await self._exits_within(2 * GRACE_SECONDS)

    def lines(self, lines: list[bytes], end: bytes = b"\n") -> None:
        self._report(self._receive, lines)
        self._pace(lines)

    def stderr(self, lines: list[bytes]) -> None:
        self._report(self._session.stderr, lines)
        self._pace(lines)

    def tell(self, kind: Kind, body: Any, request: int | None = None) -> None:
        self._report(self._tell, kind, body, request)

    def exited(self, status: int) -> None:
        self._report(self._on_exit, status)

    async def _read_a_while(self, fd: int, stream: Lines) -> None:
        """Until the output ends, or it is time for its own thread to wait for the client."""
        enough = asyncio.Event()

        def read() -> None:
            chunk = os.read(fd, _PACE_BYTES // 4)
            self._unpaced += len(chunk)
            if not chunk or self._unpaced > _PACE_BYTES:
                enough.set()
            if lines := stream.feed(chunk):
                self._receive(lines)

        self._loop.add_reader(fd, read)
        try:
            await enough.wait()
        finally:
            self._loop.remove_reader(fd)
            os.set_blocking(fd, True)  # uvloop changes it

    def _receive(self, lines: list[bytes]) -> None:
        self._client.dispatch(self._session.receive("server", lines))

    def _tell(self, kind: Kind, body: Any, request: int | None) -> None:
        self._client.dispatch(self._session.tell(kind, "server", body, request=request))

    def _on_exit(self, status: int) -> None:
        self._client.dispatch(self._session.tell("exit", "server", {"status": status}))
        self._client.on_exit()
        self._exited.set()

    async def _exits_within(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), seconds)
        return self._exited.is_set()

    def _report(self, function: Callable[..., None], *args: Any) -> None:
        with contextlib.suppress(RuntimeError):  # the loop is over
            self._loop.call_soon_threadsafe(function, *args)

    def _pace(self, lines: list[bytes]) -> None:
        """Wait for the loop only now and then: each wait costs two switches of thread."""
        self._unpaced += sum(map(len, lines)) + len(lines)
        if self._unpaced > _PACE_BYTES:
            self._unpaced = 0
            self._await(self._client.room)

    def _await(self, function: Callable[..., Coroutine[Any, Any, None]], *args: Any) -> None:
        """From one of the back's threads: run a coroutine in the loop, unless that is over."""
        work = function(*args)
        try:
            asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except CancelledError:
            pass
        except RuntimeError:
            work.close()

    def _write(self) -> None:
        self._back.start(self)
        while event := self._events.get():
            self._back.send([event])
            self._written += len(event.body) + 1
        self._back.finish()


def started(new_back: Callable[[], Back]) -> Back:
    """One session's server that cannot start is no reason to end the others."""
    try:
        return new_back()
    except UserError as error:
        warn(str(error))
        raise ServerError(str(error)) from error
