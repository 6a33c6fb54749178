"""A server at a URL as a blocking `Back`: its connection runs in an event loop of its own."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine
from concurrent import futures
from typing import Any

import anyio
from anyio import to_thread

from recorder.core.events import Event
from recorder.protocol import wire
from recorder.protocol.wire import Message
from recorder.terminal import warn
from recorder.transports import STOPPED, Listener, ServerError
from recorder.transports.backs.posting import ids, members
from recorder.transports.framing.lines import one_line


class Report:
    """The listener as a connection sees it. It keeps track of the answers that are owed."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._owed: dict[Any, int] = {}  # by id: the `seq` by which the request is known
        self._progress = asyncio.Event()
        self._in_turn = anyio.CapacityLimiter(1)

    def sent(self, event: Event) -> None:
        for index, message in enumerate(members(event.message)):
            if message.kind == "request" and message.method != "subscriptions/listen":
                self._owed[message.id] = asked_in(event) + index
            elif message.method == "notifications/cancelled":
                self._settle({wire.typed_id(message.params.get("requestId"))})

    async def message(self, message: Message) -> None:
        await self.call(self._listener.lines, [one_line(message.raw)])
        self._settle(ids(message, "response"))

    async def failed(self, event: Event, cause: str) -> None:
        """This message did not get through, or will get no answer."""
        for index, message in enumerate(members(event.message)):
            if message.kind == "request":
                await self.call(self._listener.failed, cause, asked_in(event) + index)
                self._settle({message.id})
            else:
                await self.call(self._listener.stderr, [cause.encode(errors="replace")])

    def give_up(self) -> None:
        if self._owed:
            self._listener.failed(STOPPED)

    async def all_answered(self) -> None:
        while self._owed:
            self._progress.clear()
            await self._progress.wait()

    async def call(self, function: Callable[..., None], *args: Any) -> None:
        """A listener may block, and the loop must not."""
        await to_thread.run_sync(function, *args, limiter=self._in_turn, abandon_on_cancel=True)

    def _settle(self, answered: set[Any]) -> None:
        for rpc_id in answered:
            self._owed.pop(rpc_id, None)
        self._progress.set()


def asked_in(event: Event) -> int:
    """The `seq` of the request that an event sends: the client's, if a rule passes that on."""
    if event.source != "proxy" or event.request is None:
        return event.seq
    rpc_id = str(event.message.id)
    is_own = rpc_id.startswith("recorder-") and rpc_id.endswith(f"-{event.seq}")
    return event.seq if is_own else event.request


Connect = Callable[[AsyncIterable[Event], Report], Awaitable[None]]
"""Sends the events, and returns after the last answer. ServerError: the server is gone."""


class Remote:
    def __init__(self, connect: Connect, echo: bool) -> None:
        """With `echo`, why the server was lost is said on stderr too."""
        self._connect, self._echo = connect, echo
        self._running = threading.Event()
        self._over: futures.Future[None] = futures.Future()
        self._outbox, self._outgoing = anyio.create_memory_object_stream[Event]()

    def start(self, listener: Listener) -> None:
        threading.Thread(target=self._run, args=[listener], daemon=True).start()
        self._running.wait()

    def send(self, events: list[Event], end: bytes = b"\n") -> None:
        self._in_loop(self._send(events))

    def finish(self) -> None:
        self._in_loop(self._outbox.aclose())

    def stop(self, signal: int) -> None:
        self._in_loop(self._cancel())
        self._over.result()

    def _in_loop(self, work: Coroutine[Any, Any, None]) -> None:
        """The loop may end at any moment, and then never finishes what it was last given."""
        with contextlib.suppress(RuntimeError):
            done = asyncio.run_coroutine_threadsafe(work, self._loop)
            futures.wait([done, self._over], return_when=futures.FIRST_COMPLETED)
        if self._loop.is_closed():
            work.close()

    async def _send(self, events: list[Event]) -> None:
        for event in events:
            if event.body.strip():
                self._report.sent(event)
                await self._outbox.send(event)

    async def _cancel(self) -> None:
        self._scope.cancel()

    def _run(self, listener: Listener) -> None:
        status = 1
        try:
            status = anyio.run(self._main, listener)
        finally:
            self._over.set_result(None)
            if status == 0:
                self._report.give_up()
            listener.exited(status)

    async def _main(self, listener: Listener) -> int:
        self._loop, self._report = asyncio.get_running_loop(), Report(listener)
        status = 0
        with self._outbox, self._outgoing, anyio.CancelScope() as self._scope:
            self._running.set()
            try:
                await self._connect(self._outgoing, self._report)
            except* ServerError as errors:
                status, cause = 1, str(errors.exceptions[0])
                if self._echo:
                    warn(cause)
                await self._report.call(listener.failed, cause)
        return status
