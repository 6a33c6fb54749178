"""A live server as the client's transport: any back of the proxy, on threads of its own."""

import queue
import signal
import threading
from collections import deque

from recorder.core.events import Event, Kind
from recorder.errors import UserError
from recorder.protocol import wire
from recorder.protocol.wire import Message
from recorder.terminal import printable
from recorder.transports.backs.process import GRACE_SECONDS
from recorder.transports.connect import Upstream, open_back
from replay.client import Client, NoAnswer
from replay.compare.secrets import Secrets

_STDERR_LINES = 3


class ServerGone(NoAnswer):
    """Nor will any other request of this session get one."""


class LiveServer:
    """Entering it gives a `Client` whose answers are redacted. Leaving it ends the server."""

    def __init__(self, upstream: Upstream, secrets: Secrets, timeout: float) -> None:
        if not timeout > 0:
            raise UserError("The timeout must be a number of seconds above 0.")
        self._secrets, self._timeout = secrets, timeout
        self._inbox: queue.SimpleQueue[Message | NoAnswer] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._awaited = 0
        self.noise: list[str] = []
        """The lines of its output that were no messages."""
        self._last_stderr: deque[str] = deque(maxlen=_STDERR_LINES)
        self._exited = threading.Event()
        self._back = open_back(upstream, echo=False)  # its stderr may hold secrets
        self._back.start(self)
        # A server that does not read would block `send`, and with it the deadline.
        threading.Thread(target=self._write, daemon=True).start()

    def __enter__(self) -> Client:
        return Client(self, self._timeout, self._secrets.hide)

    def __exit__(self, error: object, *_: object) -> None:
        self._outbox.put(None)
        if error or not self._exited.wait(GRACE_SECONDS / 4):
            self._back.stop(signal.SIGTERM)
            self._exited.wait(GRACE_SECONDS)

    def send(self, body: bytes, request_id: int = 0) -> None:
        self._awaited = request_id or self._awaited
        self._outbox.put(Event(request_id, 0, "message", "client", body, target="server"))

    def receive(self, seconds: float) -> Message | None:
        try:
            message = self._inbox.get(timeout=min(seconds, threading.TIMEOUT_MAX))
        except queue.Empty:
            return None
        if isinstance(message, NoAnswer):
            raise message
        return message

    # What follows is called by the back.

    def lines(self, lines: list[bytes], end: bytes = b"\n") -> None:
        for line in lines:
            for member in wire.batch_members(line) or [wire.parse(line)]:
                if member.kind != "noise":
                    self._inbox.put(member)
                elif text := line.decode(errors="replace").strip():
                    self.noise.append(self._secrets.hide_in_text(text))

    def stderr(self, lines: list[bytes]) -> None:
        texts = (
            self._secrets.hide_in_text(line.decode(errors="replace")).strip() for line in lines
        )
        self._last_stderr.extend(filter(None, texts))

    def failed(self, cause: str, request: int | None = None) -> None:
        if request in (None, self._awaited):
            self._inbox.put(NoAnswer(printable(self._secrets.hide_in_text(cause))))

    def tell(self, kind: Kind, body: object, request: int | None = None) -> None:
        if kind == "forgotten":  # what the calls so far have built up is gone with it
            self.failed("The server has forgotten the session.", request)

    def exited(self, status: int) -> None:
        said = " | ".join(self._last_stderr)[-400:]
        after = f" after: {printable(said)}" if said else ""
        self._inbox.put(ServerGone(f"the server exited with status {status}{after}"))
        self._exited.set()

    def _write(self) -> None:
        while event := self._outbox.get():
            self._back.send([event])
        self._back.finish()
