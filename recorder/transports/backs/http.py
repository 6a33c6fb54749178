"""Carry one client's messages to a server at an HTTP URL, by Streamable HTTP or HTTP+SSE.

Requests run side by side. Nothing overtakes a handshake or a notification. A request that waits
for its turn holds up no answer or cancellation: those in flight may be waiting for just that.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterable, Mapping
from typing import Any

import anyio
from anyio.abc import TaskGroup

from recorder.core.events import Event, Head
from recorder.protocol import wire
from recorder.protocol.wire import Message
from recorder.transports import ServerError
from recorder.transports.backs.client import HttpClient
from recorder.transports.backs.posting import Post, error_code, why_refused
from recorder.transports.backs.remote import Report
from recorder.transports.framing.exchanges import JSON, POSTING, SESSION_ID, OlderTransportError
from recorder.transports.framing.headers import METHOD, VERSION, Headers, Mirror
from recorder.transports.framing.mailbox import QUEUED_BYTES

MAX_IN_FLIGHT = 256
_GOODBYE_SECONDS = 1.0
_LISTENING_SECONDS = 1.0
_LATE_SECONDS = 10.0  # a server may never answer a cancelled request, nor end its stream
_MAX_PAGES = 100
_TASK_COST = 2048


async def connect(
    url: str, headers: Mapping[str, str], outgoing: AsyncIterable[Event], report: Report
) -> None:
    client = HttpClient(url, headers)
    caller = _Caller(client, report)
    try:
        async with anyio.create_task_group() as tasks:
            await caller.run(outgoing, tasks)
            tasks.cancel_scope.cancel()
    finally:
        with anyio.move_on_after(_GOODBYE_SECONDS, shield=True):
            await caller.end_session()
        with anyio.CancelScope(shield=True):
            await client.close()


class _Caller:
    def __init__(self, client: HttpClient, report: Report) -> None:
        self._client, self._report = client, report
        self._mirror = Mirror()
        self._session: Headers = {}
        self._modern = False
        self._endpoint = ""  # where an HTTP+SSE server takes messages
        self._streams: dict[Any, anyio.CancelScope] = {}  # by the request's id
        self._in_flight = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._waiting: dict[anyio.CancelScope, int] = {}  # what each unsent message costs
        self._queued = 0
        self._moved = asyncio.Event()

    async def run(self, outgoing: AsyncIterable[Event], tasks: TaskGroup) -> None:
        self._tasks = tasks
        last = asyncio.Event()  # the last message that nothing may overtake is through
        last.set()
        async for event in outgoing:
            message, through = event.message, asyncio.Event()
            if message.method == "notifications/cancelled":
                by_hanging_up = self._modern and not self._endpoint
                if stream := self._streams.get(wire.typed_id(message.params.get("requestId"))):
                    at_once = by_hanging_up or (
                        stream in self._waiting and self._in_flight.locked()
                    )
                    stream.deadline = anyio.current_time() + (0 if at_once else _LATE_SECONDS)
                if by_hanging_up:
                    continue
            scope = anyio.CancelScope()
            if message.kind == "request":
                self._modern = message.modern
                self._streams[message.id] = scope
            self._waiting[scope] = len(message.raw) + _TASK_COST
            self._queued += self._waiting[scope]
            tasks.start_soon(self._send_in_turn, event, scope, last, through)
            if message.kind == "notification" or message.method == "initialize":
                last = through
            while self._queued > QUEUED_BYTES:
                self._moved.clear()
                await self._moved.wait()
        await last.wait()
        await self._report.all_answered()

    async def end_session(self) -> None:
        if SESSION_ID in self._session:
            with contextlib.suppress(ServerError):
                async with self._client.exchange(Head(self._session, "DELETE"), b""):
                    pass

    async def _send_in_turn(
        self, event: Event, scope: anyio.CancelScope, last: asyncio.Event, through: asyncio.Event
    ) -> None:
        message = event.message
        is_request = message.kind == "request"
        with scope:
            if message.kind != "response":  # the handshake may be waiting for this one
                await last.wait()
            try:
                async with self._in_flight if is_request else contextlib.nullcontext():
                    self._dequeue(scope)
                    await self._send(message)
            except _SessionGoneError:
                raise
            except ServerError as error:
                await self._report.failed(event, str(error))
        self._dequeue(scope)
        through.set()
        if is_request:
            self._streams.pop(message.id, None)

    def _dequeue(self, scope: anyio.CancelScope) -> None:
        self._queued -= self._waiting.pop(scope, 0)
        self._moved.set()

    async def _send(self, message: Message) -> None:
        if not self._endpoint:
            try:
                await self._post(message)
                return
            except OlderTransportError as older:
                if self._endpoint:
                    older.close()
                else:
                    self._endpoint = older.endpoint
                    self._tasks.start_soon(self._read_older, older)
        async with self._client.exchange(Head(JSON, "POST"), message.raw, self._endpoint) as reply:
            if reply.status >= 300:
                raise ServerError(why_refused(reply))

    async def _read_older(self, older: OlderTransportError) -> None:
        with contextlib.closing(older):
            async for frame in older.stream:
                if frame.is_message:
                    await self._report.message(wire.parse(frame.data))
        raise ServerError("The server ended its event stream.")

    async def _post(self, message: Message) -> None:
        if message.method == "initialize":
            await self.end_session()
            self._session = {}
        elif message.modern and message.tool and not self._mirror.knows(message.tool):
            await self._call_unlisted(message)
            return

        async def take(answer: Message) -> None:
            if SESSION_ID in post.headers and message.method == "initialize":
                self._session[SESSION_ID] = post.headers[SESSION_ID]
            self._learn(message, answer)
            await self._report.message(answer)

        post = Post(self._client, self._headers(message), take)
        try:
            await post.send(message)
        except ServerError as error:
            if post.status == 404 and SESSION_ID in post.headers:
                raise _SessionGoneError(f"{error} It has ended the session.") from error
            raise
        if message.method == "notifications/initialized":
            await self._start_listening()

    async def _call_unlisted(self, call: Message) -> None:
        """Only its listing says which headers a tool wants, and a stdio client need not ask."""
        refused: list[Message] = []

        async def take(answer: Message) -> None:
            if answer.failed and error_code(answer) == wire.HEADER_MISMATCH:
                refused.append(answer)
            else:
                await self._report.message(answer)

        await Post(self._client, self._headers(call), take).send(call)
        if refused:  # before it ran, so the specification lets it be sent again
            await self._list_tools(call)
            await Post(self._client, self._headers(call), self._report.message).send(call)

    async def _list_tools(self, call: Message) -> None:
        keys = (wire.VERSION_KEY, wire.CAPABILITIES_KEY, wire.CLIENT_KEY)
        params: wire.Json = {"_meta": {key: call.meta[key] for key in keys if key in call.meta}}

        async def take(page: Message) -> None:
            self._mirror.learn(page)
            params["cursor"] = page.result().get("nextCursor")

        for _ in range(_MAX_PAGES):
            request = wire.parse(wire.request("recorder-headers", "tools/list", params))
            await Post(self._client, self._headers(request), take).send(request)
            if params["cursor"] is None or self._mirror.knows(call.tool):
                return

    def _headers(self, message: Message) -> Headers:
        if message.modern:
            return self._mirror.headers(message, POSTING)
        if self._modern and message.kind == "notification":
            return POSTING | {VERSION: wire.MODERN, METHOD: message.method or ""}
        return POSTING | self._session

    def _learn(self, request: Message, answer: Message) -> None:
        if request.method == "initialize":
            if isinstance(revision := answer.result().get("protocolVersion"), str):
                self._session[VERSION] = revision
        elif request.method == "tools/list" and request.modern:
            self._mirror.learn(answer)

    async def _start_listening(self) -> None:
        """Wait a moment for the stream: a server drops what it has to say before that is open."""
        post = Post(self._client, dict(self._session), self._report.message)

        async def listen() -> None:
            with contextlib.suppress(ServerError):  # a server need not offer one
                await post.listen()
            post.opened.set()

        self._tasks.start_soon(listen)
        with anyio.move_on_after(_LISTENING_SECONDS):
            await post.opened.wait()


class _SessionGoneError(ServerError):
    """A client on stdio cannot start another session, except by starting the proxy again."""
