"""Be a Streamable HTTP client: post a message, and read all that comes of it."""

import asyncio
import contextlib
import functools
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from recorder.core.events import Head
from recorder.protocol import wire
from recorder.protocol.wire import Message
from recorder.terminal import warn
from recorder.transports import ServerError
from recorder.transports.framing.exchanges import CHALLENGE, SESSION_ID, HttpServer, Reply
from recorder.transports.framing.frames import Frame
from recorder.transports.framing.headers import VERSION, Headers

CUT_SHORT = "The server ended its reply before it answered."
_SIGN_IN = (
    "It wants credentials. Give a token with --header or --header-env, or let the proxy sign in "
    "with OAuth: it does at an HTTP URL if no header has a credential, and with --listen only if "
    "RECORDER_TOKEN is set."
)
_SCOPE = re.compile(r'\bscope\s*=\s*("[^"]*"|[^\s,]+)', re.IGNORECASE)
_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 30.0
_MOMENT_SECONDS = 0.1

OnMessage = Callable[[Message], Awaitable[None]]


def why_refused(reply: Reply, advise: bool = True) -> str:
    """A reply that holds no answer, in a sentence."""
    cause = f"The server answered HTTP {reply.status}{wire.quoted(reply.body)}."
    if reply.status == 403 and (scope := _SCOPE.search(reply.headers.get(CHALLENGE, ""))):
        return f"{cause} It wants the scope {scope[1]}."
    if reply.status != 401 or not advise:
        return cause
    _warn_of_sign_in()
    return f"{cause} {_SIGN_IN}"


@functools.cache
def _warn_of_sign_in() -> None:
    """Once, on stderr too: many clients show nothing of a 401 but its number."""
    warn(f"The server answered HTTP 401. {_SIGN_IN}")


class Post:
    """One message's exchange, and the GETs that resume it. The message is never sent twice."""

    def __init__(self, server: HttpServer, headers: Headers, on_message: OnMessage) -> None:
        self.status = 0
        self.opened = asyncio.Event()
        self.headers = headers
        """They gain the session id that the server gives."""
        self._server, self._on_message = server, on_message
        self._unanswered: set[Any] = set()
        self._last_event: str | None = None
        self._retry = _RETRY_SECONDS

    async def send(self, message: Message) -> None:
        """Returns when every request in it is answered. Raises ServerError if one never will be."""
        self._unanswered = wire.ids(message, "request")
        await self._exchange(Head(self.headers, "POST"), message.raw)
        while self._unanswered:
            if not self._last_event:
                raise ServerError(CUT_SHORT)
            await asyncio.sleep(self._retry)
            await self._exchange(self._get())

    async def listen(self) -> None:
        """Read the stream of what belongs to no request, until the server refuses it."""
        await self._exchange(self._get())
        pause = self._retry
        while True:
            await asyncio.sleep(pause)
            self.status = 0
            try:
                await self._exchange(self._get())
                pause = self._retry
            except ServerError:
                if 0 < self.status < 500:
                    raise
                pause = min(2 * pause, _LONGEST_RETRY_SECONDS)  # it was there, and may come back

    def _get(self) -> Head:
        headers = {
            name: value
            for name, value in self.headers.items()
            if name in (SESSION_ID, VERSION) or not name.startswith(("mcp-", "content-"))
        }
        resumed = {"last-event-id": self._last_event} if self._last_event else {}
        return Head(headers | resumed | {"accept": "text/event-stream"}, "GET")

    async def _exchange(self, head: Head, body: bytes = b"") -> None:
        async with self._server.exchange(head, body) as reply:
            self.status = reply.status
            self.opened.set()
            if reply.status < 300 and SESSION_ID in reply.headers:
                self.headers[SESSION_ID] = reply.headers[SESSION_ID]
            if reply.stream and (self._unanswered or head.verb == "GET"):
                await self._read(reply.stream)
            elif reply.stream:  # no answer is due, and later messages wait for this one
                await _briefly(self._read(reply.stream))
            elif self._is_answer(reply):
                await self._receive(wire.parse(reply.body))
            elif reply.status >= 300 or head.verb == "GET" or (self._unanswered and reply.body):
                raise ServerError(why_refused(reply))

    def _is_answer(self, reply: Reply) -> bool:
        answered = wire.ids(wire.parse(reply.body), "response")
        return reply.status != 401 and bool(answered & self._unanswered)

    async def _read(self, stream: AsyncIterator[Frame]) -> None:
        awaits_answers = bool(self._unanswered)
        try:
            async for frame in stream:
                if frame.id is not None:
                    self._last_event = frame.id
                if frame.retry is not None:
                    self._retry = max(frame.retry / 1000, _MOMENT_SECONDS)
                if frame.is_message:
                    await self._receive(wire.parse(frame.data))
                    if awaits_answers and not self._unanswered:
                        return await _briefly(_skip(stream))
        except ServerError:
            if awaits_answers and not self._last_event:
                raise

    async def _receive(self, message: Message) -> None:
        self._unanswered -= wire.ids(message, "response")
        await self._on_message(message)


async def _briefly(reading: Awaitable[None]) -> None:
    """A server should end a stream after its last answer, which keeps the connection for reuse."""
    with contextlib.suppress(TimeoutError, ServerError):
        async with asyncio.timeout(_MOMENT_SECONDS):
            await reading


async def _skip(stream: AsyncIterator[Frame]) -> None:
    async for _ in stream:
        pass
