"""Be a Streamable HTTP client: post a message, and read all that comes of it."""

import asyncio
import contextlib
import functools
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from recorder.core.events import Head
from recorder.protocol import methods, wire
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
_NO_SESSION = re.compile(rb"Bad Request: (No valid session ID|Server not initialized)", re.I)
_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 30.0
_MOMENT_SECONDS = 0.1
_NO_ID: Any = object()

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


class SessionForgottenError(ServerError):
    """The server refused a message unread, since it does not know the session."""


def _has_forgotten(reply: Reply) -> bool:
    """The specification's 404, or the 400 that many servers on the TypeScript SDK give instead."""
    if reply.status != 404:
        return reply.status == 400 and bool(_NO_SESSION.search(reply.body))
    answer = wire.parse(reply.body)
    # An answer may be a tool's own "not found", and then the request has run.
    words = str(wire.as_object(answer.document().get("error")).get("message"))
    return answer.id is None or "session" in words.lower()


class Post:
    """One message's exchange, and the GETs that resume it. The message is never sent twice."""

    def __init__(
        self, server: HttpServer, headers: Headers, on_message: OnMessage, may_renew: bool = False
    ) -> None:
        """With `may_renew`, a forgotten session raises, and is not passed on as an answer."""
        self._may_renew, self._subscription = may_renew, _NO_ID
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
        if message.method == methods.LISTEN:
            self._subscription = message.id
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
        with await self._server.exchange(head, body) as reply:
            self.status = reply.status
            self.opened.set()
            if self._may_renew and head.verb == "POST" and _has_forgotten(reply):
                raise SessionForgottenError(f"{why_refused(reply)} It has forgotten the session.")
            if reply.status < 300 and SESSION_ID in reply.headers:
                self.headers[SESSION_ID] = reply.headers[SESSION_ID]
            if reply.stream and (self._unanswered or head.verb == "GET"):
                await self._read(reply.stream)
            elif reply.stream:  # no answer is due, and later messages wait for this one
                await _briefly(self._read(reply.stream))
            elif answer := self._answer_in(reply):
                await self._receive(answer)
            elif reply.status >= 300 or head.verb == "GET" or (self._unanswered and reply.body):
                raise ServerError(why_refused(reply))

    def _answer_in(self, reply: Reply) -> Message | None:
        answer = wire.parse(reply.body)
        is_awaited = wire.ids(answer, "response") & self._unanswered
        return answer if is_awaited and reply.status != 401 else None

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
        if message.method == methods.CANCELLED and (
            wire.typed_id(message.params.get("requestId")) == self._subscription
        ):
            self._unanswered.clear()
        await self._on_message(message)


async def _briefly(reading: Awaitable[None]) -> None:
    """A server should end a stream after its last answer, which keeps the connection for reuse."""
    with contextlib.suppress(TimeoutError, ServerError):
        async with asyncio.timeout(_MOMENT_SECONDS):
            await reading


async def _skip(stream: AsyncIterator[Frame]) -> None:
    async for _ in stream:
        pass
