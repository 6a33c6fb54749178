"""A live server, asked one request at a time. No wait is without a deadline."""

import itertools
import queue
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Self

from recorder import __version__
from recorder.core.events import Event
from recorder.errors import UserError
from recorder.protocol import wire
from recorder.protocol.revisions import LEGACY
from recorder.protocol.wire import Json, Message, as_object
from recorder.terminal import printable
from recorder.transports.backs.process import GRACE_SECONDS
from recorder.transports.connect import Upstream, open_back
from replay.compare.secrets import Secrets
from replay.compare.steps import Ask, next_cursor, substance, with_page

CLIENT_INFO = {"name": "replay", "version": __version__}
OPENING = {"protocolVersion": LEGACY[-1], "capabilities": {}, "clientInfo": CLIENT_INFO}
MODERN_META = {wire.VERSION_KEY: wire.MODERN, wire.CAPABILITIES_KEY: {}}

_STDERR_LINES = 3
_MAX_PAGES = 1000


class NoAnswer(Exception):
    """Its text says why, and is safe to print."""


class ServerGone(NoAnswer):
    """Nor will any other request of this session get one."""


def decline(ask: Ask) -> Json:
    if ask.method == "ping":
        return {"result": {}}
    text = f"The recording has no reply to this {ask.method}."
    return {"error": {"code": wire.INTERNAL_ERROR, "message": text}}


class Client:
    """What it returns has been redacted. The server's own requests go to `reply`."""

    def __init__(self, upstream: Upstream, secrets: Secrets, timeout: float) -> None:
        if not timeout > 0:
            raise UserError("The timeout must be a number of seconds above 0.")
        self.reply: Callable[[Ask], Json] = decline
        self.needs_listing = True
        self._secrets, self.timeout = secrets, timeout
        self._ids = itertools.count(1)
        self._inbox: queue.SimpleQueue[Message | NoAnswer] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._awaited = 0
        self._last_stderr: deque[str] = deque(maxlen=_STDERR_LINES)
        self._exited = threading.Event()
        self._back = open_back(upstream, echo=False)  # its stderr may hold secrets
        self._back.start(self)
        # A server that does not read would block `send`, and with it the deadline.
        threading.Thread(target=self._write, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._outbox.put(None)
        if error or not self._exited.wait(GRACE_SECONDS / 4):
            self._back.stop(signal.SIGTERM)
            self._exited.wait(GRACE_SECONDS)

    def ask(self, method: str, params: Json) -> Json:
        """The substance of the answer. Raises `NoAnswer`."""
        rpc_id = self._awaited = next(self._ids)
        self._send(wire.request(rpc_id, method, params), rpc_id)
        deadline = time.monotonic() + self.timeout
        while message := self._next(deadline):
            if message.kind == "response" and message.id in (rpc_id, None):
                answer = substance(method, self._document(message))
                if method == "initialize" and "result" in answer:
                    self.notify("notifications/initialized")
                return answer
        if method != "initialize":
            self.notify("notifications/cancelled", {"requestId": rpc_id})
        raise NoAnswer(f"no answer in {self.timeout:g} s; --timeout sets the limit")

    def pages(self, params: Json) -> list[Json]:
        """A tool listing as it stands after each of its pages."""
        listings = [self.ask("tools/list", params)]
        self.needs_listing = False
        while (cursor := next_cursor(listings[-1])) is not None:
            if len(listings) == _MAX_PAGES:
                raise NoAnswer(f"the tool listing goes on past {_MAX_PAGES} pages")
            page = self.ask("tools/list", params | {"cursor": cursor})
            listings.append(with_page(listings[-1], page))
        return listings

    def notify(self, method: str, params: Json | None = None) -> None:
        self._send(wire.notification(method, params or {}))

    def idle(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        """Answer the server's requests for a while."""
        deadline = time.monotonic() + seconds
        while not until() and self._next(deadline):
            pass

    def lines(self, lines: list[bytes], end: bytes = b"\n") -> None:
        for line in lines:
            for member in wire.batch_members(line) or [wire.parse(line)]:
                self._inbox.put(member)

    def stderr(self, lines: list[bytes]) -> None:
        texts = (
            self._secrets.hide_in_text(line.decode(errors="replace")).strip() for line in lines
        )
        self._last_stderr.extend(filter(None, texts))

    def failed(self, cause: str, request: int | None = None) -> None:
        if request in (None, self._awaited):
            self._inbox.put(NoAnswer(printable(self._secrets.hide_in_text(cause))))

    def exited(self, status: int) -> None:
        said = " | ".join(self._last_stderr)[-400:]
        after = f" after: {printable(said)}" if said else ""
        self._inbox.put(ServerGone(f"the server exited with status {status}{after}"))
        self._exited.set()

    def _send(self, body: bytes, seq: int = 0) -> None:
        self._outbox.put(Event(seq, 0, "message", "client", body, target="server"))

    def _write(self) -> None:
        while event := self._outbox.get():
            self._back.send([event])
        self._back.finish()

    def _document(self, message: Message) -> Json:
        try:
            return as_object(wire.load(self._secrets.hide(message.raw)))
        except ValueError as error:
            raise NoAnswer(f"the server sent {error}") from error

    def _next(self, deadline: float) -> Message | None:
        """The next message, which has been dealt with unless it is a response."""
        if (left := deadline - time.monotonic()) <= 0:
            return None
        try:
            message = self._inbox.get(timeout=min(left, threading.TIMEOUT_MAX))
        except queue.Empty:
            return None
        if isinstance(message, NoAnswer):
            raise message
        if message.kind == "request":
            ask = Ask(message.method or "", as_object(self._document(message).get("params")))
            rpc_id = message.document()["id"]
            self._send(wire.dump({"jsonrpc": "2.0", "id": rpc_id, **self.reply(ask)}))
        self.needs_listing |= message.method == "notifications/tools/list_changed"
        return message
