"""Serve one back as a Streamable HTTP server: one session's, or that of all stateless requests.

A reply is JSON unless the server says something before its answer. The back starts with the
first message that is for it.
"""

import contextlib
import itertools
import secrets
from collections.abc import AsyncIterator, Callable
from typing import Any, Protocol

from msgspec import Struct

from recorder.core.events import Event, Head
from recorder.protocol import wire
from recorder.protocol.wire import Message, error_code, ids, members
from recorder.transports import Back, ServerError
from recorder.transports.bridge import aliases
from recorder.transports.bridge.link import Link
from recorder.transports.bridge.suspects import Suspects
from recorder.transports.framing.exchanges import EVENT_STREAM, JSON, SESSION_ID, Reply, refusal
from recorder.transports.framing.frames import KEEP_ALIVE, Frame
from recorder.transports.framing.headers import VERSION, Headers, Mirror
from recorder.transports.framing.mailbox import Mailbox
from recorder.transports.fronts.connection import started

LAGGING_BYTES = 64 * 1024 * 1024
_JSON_PATIENCE = 8
"""After so many keep-alives' silence a reply becomes a stream, lest the client time it out."""
_MODERN_STATUS = {
    wire.HEADER_MISMATCH: 400,
    wire.MISSING_CAPABILITY: 400,
    wire.UNSUPPORTED_VERSION: 400,
    wire.METHOD_NOT_FOUND: 404,
}


class Owner(Protocol):
    """Who is told what belongs to no exchange."""

    def unasked(self, line: bytes) -> None: ...

    def stderr(self, lines: list[bytes]) -> None: ...

    async def exited(self, status: int) -> None: ...


class _Waiter(Struct, eq=False):
    """A POST that waits for answers."""

    request: Message
    owed: set[Any]
    """The ids that the server knows its requests by."""
    seq: int
    stream: Mailbox
    refusal: Message | None = None
    """Its answer, if that is an error."""
    is_read: bool = False
    """The server has named it in a notification."""


class Bridge:
    def __init__(
        self, new_back: Callable[[], Back], owner: Owner, mirror: Mirror, stateless: bool
    ) -> None:
        self._new_back, self._owner, self._mirror = new_back, owner, mirror
        self._stateless = stateless
        self._link: Link | None = None
        self._numbers = itertools.count()
        self._waiters: dict[int, _Waiter] = {}
        self._by_id: dict[Any, list[_Waiter]] = {}  # a client may use an id twice at once
        self._listening: Mailbox | None = None
        self._suspects = Suspects()
        self._gone: str | None = None

    @contextlib.asynccontextmanager
    async def exchange(self, head: Head, body: bytes) -> AsyncIterator[Reply]:
        message = wire.parse(body)
        if refused := self._objection(head, message):
            yield refused
        elif head.verb == "DELETE":
            self._end_streams("The client has ended the session.")
            yield Reply(200)
        elif head.verb == "GET":
            if self._listening:  # its client has most likely lost it
                self._listening.close()
            with contextlib.closing(Mailbox(keep_alive=True)) as self._listening:
                yield Reply(200, EVENT_STREAM, stream=self._listening)
        elif not (asked := ids(message, "request")):
            await self._ready()
            self._notify(message)
            yield Reply(202)
        else:
            await self._ready()
            waiter = self._ask(message, asked)
            try:
                yield await self._reply(waiter)
            finally:
                self._leave(waiter)

    async def close(self) -> None:
        self._end_streams("The proxy has ended the session.")
        if self._link:
            await self._link.close()

    def lines(self, lines: list[bytes]) -> None:
        for line in lines:
            message = wire.parse(line)
            is_null_owed = None in self._by_id  # a client may use null as an id
            if not (stream := self._route(message)):
                self._owner.unasked(line)
            elif self._stateless and stream.size - len(line) > LAGGING_BYTES:
                stream.close(f"The client fell over {LAGGING_BYTES >> 20} MiB behind the server.")
            for error in members(message):
                if error.failed and error.id is None and not is_null_owed:
                    self._accuse(error)

    async def room(self) -> None:
        """Stateless clients are not waited for, since one of them would stall all the others."""
        streams = [self._listening, *(waiter.stream for waiter in self._waiters.values())]
        for stream in filter(None, () if self._stateless else streams):
            await stream.room()

    def stderr(self, lines: list[bytes]) -> None:
        self._owner.stderr(lines)

    def failed(self, cause: str, request: int | None) -> None:
        for waiter in self._waiters.values():
            if request is None or waiter.seq <= request < waiter.seq + len(members(waiter.request)):
                waiter.stream.close(cause)

    async def exited(self, status: int) -> None:
        self._end_streams(f"The server exited with status {status} before it answered.")
        await self._owner.exited(status)

    def _objection(self, head: Head, message: Message) -> Reply | None:
        verbs = ("POST",) if self._stateless else ("GET", "POST", "DELETE")
        if head.verb not in verbs:
            return Reply(405, {"allow": ", ".join(verbs)})
        if head.verb != "POST":
            return None
        if not members(message):
            return refusal(400, "The body is not a JSON-RPC message.", code=wire.PARSE_ERROR)
        if not self._stateless:
            return None
        if not (message.modern or head.headers.get(VERSION, "") >= wire.MODERN):
            return refusal(400, "The request has no Mcp-Session-Id: initialize first.", message.id)
        if message.kind == "noise":
            return refusal(400, "This revision has no batches.")
        if message.kind == "request" and not (
            message.modern and wire.CAPABILITIES_KEY in message.meta
        ):
            text = f"_meta needs {wire.VERSION_KEY} and {wire.CAPABILITIES_KEY}."
            return refusal(400, text, message.id, wire.INVALID_PARAMS)
        if message.method == "initialize":  # it would settle the era for every other client
            text = "This revision has no handshake."
            return refusal(404, text, message.id, wire.METHOD_NOT_FOUND)
        if name := self._mirror.mismatch(message, head.headers):
            text = f"The header {name} does not match the body."
            return refusal(400, text, message.id, wire.HEADER_MISMATCH)
        return None

    async def _ready(self) -> None:
        if not (self._link or self._gone):
            self._link = Link(started(self._new_back), self)
        if self._link:
            await self._link.room()
        if self._gone:
            raise ServerError(self._gone)

    def _send(self, body: bytes, messages: int = 1) -> int:
        """Each message of a batch has a number, by which the back can report its failure."""
        assert self._link
        seq, *_ = itertools.islice(self._numbers, messages)
        self._link.send(Event(seq, 0, "message", "client", body, target="server"))
        return seq

    def _notify(self, message: Message) -> None:
        cancels = message.method == "notifications/cancelled"
        if self._stateless and (cancels or message.kind == "response"):
            return  # its id could be anyone's; a stateless client cancels by hanging up
        self._send(message.raw)
        if cancels and (waiter := self._answered(wire.typed_id(message.params.get("requestId")))):
            self._suspects.lose(waiter.stream)
            self._end_if_answered(waiter)

    def _ask(self, request: Message, owed: set[Any]) -> _Waiter:
        body = request.raw
        if self._stateless:
            alias = f"bridge-{next(self._numbers)}"
            body, owed = aliases.disguised(request, alias), {alias}
        seq = self._send(body, len(members(request)))
        waiter = self._waiters[seq] = _Waiter(request, owed, seq, Mailbox(keep_alive=True))
        for rpc_id in owed:
            self._by_id.setdefault(rpc_id, []).append(waiter)
        return waiter

    async def _reply(self, waiter: _Waiter) -> Reply:
        request, stream = waiter.request, waiter.stream
        for _ in range(_JSON_PATIENCE):
            if (first := await anext(stream, None)) is not KEEP_ALIVE:
                break
        headers: Headers = {}
        if request.method == "initialize":
            headers[SESSION_ID] = secrets.token_hex(16)
        if not (first and stream.closed and not stream.size and not waiter.owed):
            return Reply(200, EVENT_STREAM | headers, stream=_after(first, stream))
        if waiter.refusal:
            code = error_code(waiter.refusal)
            return Reply(_MODERN_STATUS.get(code, 200) if request.modern else 200, JSON, first.data)
        return Reply(200, JSON | headers, first.data)

    def _leave(self, waiter: _Waiter) -> None:
        waiter.stream.close()
        self._suspects.lose(waiter.stream)
        del self._waiters[waiter.seq]
        for rpc_id in list(waiter.owed):
            self._settle(waiter, rpc_id)
            if self._stateless:
                self._send(wire.notification("notifications/cancelled", {"requestId": rpc_id}))

    def _route(self, message: Message) -> Mailbox | None:
        """Put a message on the stream where it belongs, if there is one."""
        answered = [self._answered(rpc_id) for rpc_id in ids(message, "response")]
        waiter = next(filter(None, answered), None) if answered else self._concerned(message)
        if waiter is None:
            if answered or message.kind == "noise" or not self._listening or self._listening.closed:
                return None
            self._listening.put(Frame(message.raw, name="message"))
            return self._listening
        body = message.raw
        if (alias := aliases.subject(message)) is not None:
            if self._stateless:
                body = aliases.restored(message, alias, waiter.request)
            if not answered:
                waiter.is_read = True
                self._suspects.clear(waiter.stream)
        if waiter.stream.closed:
            return None
        waiter.stream.put(Frame(body, name="message"))
        waiter.refusal = message if message.failed else None
        for each in filter(None, answered):
            self._end_if_answered(each)
        return waiter.stream

    def _accuse(self, error: Message) -> None:
        unread = (waiter.stream for waiter in self._waiters.values() if not waiter.is_read)
        self._suspects.accuse(error, (stream for stream in unread if not stream.closed))

    def _concerned(self, message: Message) -> _Waiter | None:
        """The request that a notification, or a server's request, most likely comes of."""
        if message.method is None:
            return None
        waiting = (waiter for waiter in reversed(self._waiters.values()) if waiter.owed)
        if self._stateless:
            if (alias := aliases.subject(message)) is not None:
                return next(iter(self._by_id.get(alias, ())), None)
            # A log message names no request, and one client's must not reach another.
            calls = [w for w in waiting if w.request.method != "subscriptions/listen"]
            is_log = message.method == "notifications/message"
            return (
                calls[0]
                if is_log and len(calls) == 1 and wire.LOG_LEVEL_KEY in calls[0].request.meta
                else None
            )
        if message.method == "notifications/progress":
            token = message.params.get("progressToken")
            return next((w for w in waiting if w.request.meta.get("progressToken") == token), None)
        is_news = message.method.endswith(("/list_changed", "/updated"))
        has_stream = self._listening and not self._listening.closed
        return None if is_news and has_stream else next(waiting, None)

    def _answered(self, rpc_id: Any) -> _Waiter | None:
        waiter = next(iter(self._by_id.get(rpc_id, ())), None)
        if waiter:
            self._settle(waiter, rpc_id)
        return waiter

    def _settle(self, waiter: _Waiter, rpc_id: Any) -> None:
        waiter.owed.remove(rpc_id)
        self._by_id[rpc_id].remove(waiter)
        if not self._by_id[rpc_id]:
            del self._by_id[rpc_id]

    def _end_if_answered(self, waiter: _Waiter) -> None:
        if not waiter.owed:
            waiter.stream.close()
            self._suspects.clear(waiter.stream)

    def _end_streams(self, cause: str) -> None:
        self._gone = self._gone or cause
        for waiter in self._waiters.values():
            waiter.stream.close(cause)
        if self._listening:
            self._listening.close()


async def _after(first: Frame | None, rest: Mailbox) -> AsyncIterator[Frame]:
    if first:
        yield first
    async for frame in rest:
        yield frame
