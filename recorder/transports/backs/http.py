"""Carry one client's messages to a server at an HTTP URL, by Streamable HTTP or HTTP+SSE.

Requests run side by side. Nothing overtakes a handshake or a notification. A request that waits
for its turn holds up no answer or cancellation: those in flight may be waiting for just that.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterable
from functools import partial
from typing import Any

from recorder.core.events import Event, Head
from recorder.protocol import methods, revisions, wire
from recorder.protocol.wire import Message
from recorder.transports import ServerError
from recorder.transports.backs.client import HttpClient
from recorder.transports.backs.cookies import WithCookies
from recorder.transports.backs.posting import Post, SessionForgottenError, why_refused
from recorder.transports.backs.remote import FinishedError, Reporter
from recorder.transports.framing.exchanges import JSON, POSTING, SESSION_ID, OlderTransportError
from recorder.transports.framing.headers import METHOD, VERSION, Headers, Mirror
from recorder.transports.framing.mailbox import QUEUED_BYTES

MAX_IN_FLIGHT = 256
_GOODBYE_SECONDS = 1.0
_LISTENING_SECONDS = 1.0
_LATE_SECONDS = 10.0  # a server may never answer a cancelled request, nor end its stream
_TASK_COST = 2048


async def connect(client: HttpClient, outgoing: AsyncIterable[Event], reporter: Reporter) -> None:
    client.authorizer.on_wait = reporter.waiting
    connection = _HttpConnection(WithCookies(client, client.authorizer.issued.add_cookie), reporter)
    try:
        await connection.run(outgoing)
    finally:
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(connection.end_session(), _GOODBYE_SECONDS)
        finally:
            await client.close()


class _HttpConnection:
    def __init__(self, client: WithCookies, reporter: Reporter) -> None:
        self._client, self._reporter = client, reporter
        self._mirror = Mirror()
        self._tasks = asyncio.TaskGroup()
        self._session: Headers = {}
        self._modern = False
        self._endpoint = ""  # where an HTTP+SSE server takes messages
        self._is_lost = False  # its stream has ended, and the session with it
        self._posts: dict[Any, asyncio.Task[None]] = {}  # by the request's id, to hang up on it
        self._in_flight = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._unsent: dict[object, int] = {}  # the memory that each waiting task holds
        self._unsent_bytes = 0
        self._moved = asyncio.Event()

    async def run(self, outgoing: AsyncIterable[Event]) -> None:
        barrier = None  # the task of the last message that nothing may overtake
        async with self._tasks:
            async for event in outgoing:
                message = event.message
                if message.method == methods.CANCELLED and self._cancel_by_hanging_up(message):
                    continue
                task = self._tasks.create_task(self._send_after(barrier, event))
                task.add_done_callback(partial(self._forget, message.id))
                self._unsent[task] = len(message.raw) + _TASK_COST
                self._unsent_bytes += self._unsent[task]
                if message.kind == "request":
                    self._modern = message.modern
                    self._posts[message.id] = task
                if message.kind == "notification" or message.method == methods.INITIALIZE:
                    barrier = task
                while self._unsent_bytes > QUEUED_BYTES:
                    self._moved.clear()
                    await self._moved.wait()
            if barrier:
                await asyncio.wait([barrier])
            raise FinishedError

    async def end_session(self) -> None:
        if SESSION_ID in self._session:
            head = Head(self._session, "DELETE")
            with contextlib.suppress(ServerError), await self._client.exchange(head, b""):
                pass

    def _cancel_by_hanging_up(self, cancellation: Message) -> bool:
        """End a request's POST, now or soon. Returns whether that replaces the notification."""
        is_enough = self._modern and not self._endpoint
        if task := self._posts.get(wire.typed_id(cancellation.params.get("requestId"))):
            if is_enough or (task in self._unsent and self._in_flight.locked()):
                task.cancel()
            else:
                asyncio.get_running_loop().call_later(_LATE_SECONDS, task.cancel)
        return is_enough

    async def _send_after(self, barrier: asyncio.Task[None] | None, event: Event) -> None:
        message = event.message
        # A response goes at once: the handshake may be waiting for it.
        if barrier and not barrier.done() and message.kind != "response":
            await asyncio.wait([barrier])
        try:
            async with self._in_flight if message.kind == "request" else contextlib.nullcontext():
                self._dequeue(asyncio.current_task())
                await self._send(message)
        except ServerError as error:
            await self._reporter.failed(event, str(error), isinstance(error, SessionForgottenError))

    def _dequeue(self, task: object) -> None:
        self._unsent_bytes -= self._unsent.pop(task, 0)
        self._moved.set()

    def _forget(self, rpc_id: Any, task: asyncio.Task[None]) -> None:
        self._dequeue(task)
        if self._posts.get(rpc_id) is task:
            del self._posts[rpc_id]

    async def _send(self, message: Message) -> None:
        if self._is_lost and not (message.modern or message.method == methods.INITIALIZE):
            raise SessionForgottenError("The server's event stream has ended, and did not reopen.")
        if not self._endpoint:
            try:
                await self._post(message)
                self._is_lost = False
                return
            except OlderTransportError as older:
                if self._endpoint:
                    older.close()
                else:
                    self._endpoint, self._is_lost = older.endpoint, False
                    self._tasks.create_task(self._read_older(older))
        with await self._client.exchange(Head(JSON, "POST"), message.raw, self._endpoint) as reply:
            if reply.status >= 300:
                raise ServerError(why_refused(reply))

    async def _read_older(self, older: OlderTransportError) -> None:
        """Once the stream ends, the next request is refused as if its session were forgotten."""
        with contextlib.closing(older), contextlib.suppress(ServerError):
            async for frame in older.stream:
                if frame.is_message:
                    await self._reporter.message(wire.parse(frame.data))
        self._endpoint, self._is_lost = "", True
        await self._reporter.all_failed("The server's event stream has ended.")

    async def _post(self, message: Message) -> None:
        if message.method == methods.INITIALIZE:
            await self.end_session()

        async def on_message(answer: Message) -> None:
            # A failed handshake leaves the old id, so that the next request tries another.
            if message.method == methods.INITIALIZE and not answer.failed:
                self._session = {
                    key: post.headers[key] for key in post.headers.keys() & {SESSION_ID}
                }
            self._learn(message, answer)
            await self._reporter.message(answer)

        headers = self._headers(message)
        post = Post(self._client, headers, on_message, may_renew=SESSION_ID in headers)
        await post.send(message)
        if message.method == methods.INITIALIZED:
            await self._start_listening()

    def _headers(self, message: Message) -> Headers:
        if message.modern:
            return self._mirror.headers(message, POSTING)
        if self._modern and message.kind == "notification":
            return POSTING | {VERSION: revisions.MODERN, METHOD: message.method or ""}
        return POSTING | ({} if message.method == methods.INITIALIZE else self._session)

    def _learn(self, request: Message, answer: Message) -> None:
        if request.method == methods.INITIALIZE:
            if isinstance(revision := answer.result().get("protocolVersion"), str):
                self._session[VERSION] = revision
        elif request.method == methods.LIST_TOOLS and request.modern:
            self._mirror.learn(answer)

    async def _start_listening(self) -> None:
        """Wait a moment for the stream: a server drops what it has to say before that is open."""
        post = Post(self._client, dict(self._session), self._reporter.message)

        async def listen() -> None:
            with contextlib.suppress(ServerError):  # a server need not offer one
                await post.listen()
            post.opened.set()

        self._tasks.create_task(listen())
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(post.opened.wait(), _LISTENING_SECONDS)
