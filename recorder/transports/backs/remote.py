"""A server at a URL as a blocking `Back`: its connection runs in an event loop of its own."""

import asyncio
import contextlib
import queue
import threading
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from concurrent import futures
from functools import partial
from typing import Any

from msgspec import Raw

from recorder.core.events import Event
from recorder.core.own_messages import RENEWAL
from recorder.protocol import wire
from recorder.protocol.wire import Message
from recorder.terminal import warn
from recorder.transports import Listener, ServerError
from recorder.transports.framing.lines import one_line


class FinishedError(Exception):
    """Ends a connection's tasks once it has sent all there is."""


class Reporter:
    """Passes what a connection reads to the listener, on a thread, since a listener may block."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        threading.Thread(target=self._make_calls, daemon=True).start()

    async def message(self, message: Message) -> None:
        await self._call(self._listener.lines, [one_line(message.raw)])

    async def failed(self, event: Event, cause: str, is_forgotten: bool = False) -> None:
        """This message did not get through, or will get no answer.

        One that was refused for a forgotten session may be sent again, but only once.
        """
        first = event.seq
        if event.action == "forwarded" and event.request is not None:
            first = event.request
        for seq, message in enumerate(wire.members(event.message), first):
            if message.kind != "request":
                await self._call(self._listener.stderr, [cause.encode(errors="replace")])
            elif is_forgotten and event.rule != RENEWAL:
                await self._call(self._listener.tell, "forgotten", Raw(message.raw), seq)
            else:
                await self._call(self._listener.tell, "failure", cause, seq)

    async def all_failed(self, cause: str) -> None:
        await self._call(self._listener.tell, "failure", cause)

    async def waiting(self, reason: str) -> None:
        await self._call(self._listener.tell, "waiting", reason)

    async def _call(self, function: Callable[..., None], *args: Any) -> None:
        done: futures.Future[None] = futures.Future()

        def run() -> None:
            if not done.set_running_or_notify_cancel():
                return
            try:
                function(*args)
                done.set_result(None)
            except Exception as error:  # the caller raises it
                done.set_exception(error)

        self._calls.put(run)
        await asyncio.wrap_future(done)

    def close(self) -> None:
        self._calls.put(None)

    def _make_calls(self) -> None:
        """Not in an executor: Python would wait at exit for a write that a client never reads."""
        while run := self._calls.get():
            run()


Connect = Callable[[AsyncIterable[Event], Reporter], Awaitable[None]]
"""Sends the events, and then raises FinishedError. Raises ServerError if the server is gone."""
_Sent = tuple[list[Event], futures.Future[None]]
"""Events, and what tells their sender that the connection has taken them."""


class RemoteServer:
    def __init__(self, connect: Connect, echo: bool) -> None:
        """With `echo`, why the server was lost is said on stderr too."""
        self._connect, self._echo = connect, echo
        self._running = threading.Event()
        self._over: futures.Future[None] = futures.Future()
        self._outbox: asyncio.Queue[_Sent | None] = asyncio.Queue()

    def start(self, listener: Listener) -> None:
        threading.Thread(target=self._run, args=[listener], daemon=True).start()
        self._running.wait()

    def send(self, events: list[Event], end: bytes = b"\n") -> None:
        """The loop may end at any moment, and then never takes what it was last given."""
        taken: futures.Future[None] = futures.Future()
        self._soon(partial(self._outbox.put_nowait, (events, taken)))
        futures.wait([taken, self._over], return_when=futures.FIRST_COMPLETED)

    def finish(self) -> None:
        self._soon(partial(self._outbox.put_nowait, None))

    def stop(self, signal: int) -> None:
        self._soon(self._cancel)
        self._over.result()

    def _soon(self, callback: Callable[[], object]) -> None:
        with contextlib.suppress(RuntimeError):  # the loop is over
            self._loop.call_soon_threadsafe(callback)

    async def _outgoing(self) -> AsyncIterator[Event]:
        while sent := await self._outbox.get():
            events, taken = sent
            for event in events:
                if event.body.strip():
                    yield event
            taken.set_result(None)

    def _run(self, listener: Listener) -> None:
        status = 1
        try:
            with contextlib.closing(Reporter(listener)) as reporter:
                status = asyncio.run(self._converse(reporter))
        except asyncio.CancelledError:
            status = 0
        finally:
            self._over.set_result(None)
            listener.exited(status)

    async def _converse(self, reporter: Reporter) -> int:
        self._loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        self._cancel = task.cancel
        self._running.set()
        status = 0
        try:
            await self._connect(self._outgoing(), reporter)
        except* FinishedError:
            pass
        except* ServerError as errors:
            status, cause = 1, str(errors.exceptions[0])
            if self._echo:
                warn(cause)
            await reporter.all_failed(cause)
        return status
