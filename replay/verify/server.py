"""A live server as the client's transport: any back of the proxy, on threads of its own.

To wake a thread costs as much as a small call. So with a child process, the client's own thread
writes and reads whenever that cannot block.
"""

import os
import queue
import select
import signal
import sys
import threading
import time
from collections import deque

from recorder.core.events import Event, Kind
from recorder.errors import UserError
from recorder.protocol import wire
from recorder.protocol.wire import Message
from recorder.terminal import printable
from recorder.transports.backs.process import GRACE_SECONDS, Process
from recorder.transports.connect import Upstream, open_back
from recorder.transports.framing.lines import Lines
from replay.client import Client, NoAnswer
from replay.compare.secrets import Secrets

_STDERR_LINES = 3
_CHUNK_BYTES = 65536
_LOOK_UP_SECONDS = 0.1


class ServerGone(NoAnswer):
    """Nor will any other request of this session get one."""


class LiveServer:
    """Entering it gives a `Client` whose answers are redacted. Leaving it ends the server."""

    def __init__(self, upstream: Upstream, secrets: Secrets, timeout: float) -> None:
        if not timeout > 0:
            raise UserError("The timeout must be a number of seconds above 0.")
        self._secrets, self._timeout = secrets, timeout
        self._inbox: queue.SimpleQueue[Message | NoAnswer | None] = queue.SimpleQueue()
        self._outbox: queue.Queue[Event | None] = queue.Queue()
        self.noise: list[str] = []
        """The lines of its output that were no messages."""
        self._last_stderr: deque[str] = deque(maxlen=_STDERR_LINES)
        self._exited = threading.Event()
        self._back = open_back(upstream, echo=False)  # its stderr may hold secrets
        self._output: tuple[int, Lines] | None = None
        """The child's stdout, while the thread that reads it waits for `_returned`."""
        self._returned = threading.Event()
        if isinstance(self._back, Process) and sys.platform != "win32":
            self._back.lend_output = self._borrow
        self._back.start(self)
        # A server that does not read would block `send`, and with it the deadline.
        threading.Thread(target=self._write, daemon=True).start()

    def __enter__(self) -> Client:
        return Client(self, self._timeout, self._secrets.hide)

    def __exit__(self, error: object, *_: object) -> None:
        self._returned.set()
        self._outbox.put(None)
        if error or not self._exited.wait(GRACE_SECONDS / 4):
            self._back.stop(signal.SIGTERM)
            self._exited.wait(GRACE_SECONDS)

    def send(self, body: bytes, request_id: int = 0) -> None:
        event, back = Event(request_id, 0, "message", "client", body, target="server"), self._back
        is_next = not self._outbox.unfinished_tasks
        if is_next and isinstance(back, Process) and back.has_room_for(body):
            back.send([event])
        else:
            self._outbox.put(event)

    def receive(self, seconds: float) -> Message | None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if self._output and self._inbox.empty():
                self._read(*self._output, min(left, _LOOK_UP_SECONDS))
                continue
            try:
                message = self._inbox.get(timeout=min(left, threading.TIMEOUT_MAX))
            except queue.Empty:
                break
            if isinstance(message, NoAnswer):
                raise message
            if message:
                return message
        return None

    def _read(self, output: int, stream: Lines, seconds: float) -> None:
        poll = select.poll()
        poll.register(output, select.POLLIN)
        if not poll.poll(seconds * 1000):
            return
        if chunk := os.read(output, _CHUNK_BYTES):
            self.lines(stream.feed(chunk))
        else:
            self._output = None
            self._returned.set()

    # What follows is called by the back.

    def _borrow(self, output: int, stream: Lines) -> None:
        if not self._returned.is_set():
            self._output = output, stream
            self._inbox.put(None)  # `receive` may be waiting there
            self._returned.wait()

    def lines(self, lines: list[bytes], end: bytes = b"\n") -> None:
        for line in lines:
            message = wire.parse(line)
            for member in wire.members(message) or [message]:
                if member.kind != "noise":
                    self._inbox.put(member)
                elif text := line.decode(errors="replace").strip():
                    self.noise.append(self._secrets.hide_in_text(text))

    def stderr(self, lines: list[bytes]) -> None:
        texts = (
            self._secrets.hide_in_text(line.decode(errors="replace")).strip() for line in lines
        )
        self._last_stderr.extend(filter(None, texts))

    def tell(self, kind: Kind, body: object, request: int | None = None) -> None:
        if kind == "forgotten":  # what the calls so far have built up is gone with it
            self.tell("failure", "The server has forgotten the session.", request)
        elif kind == "failure":
            self._inbox.put(NoAnswer(printable(self._secrets.hide_in_text(str(body))), request))

    def exited(self, status: int) -> None:
        said = " | ".join(self._last_stderr)[-400:]
        after = f" after: {printable(said)}" if said else ""
        self._inbox.put(ServerGone(f"the server exited with status {status}{after}"))
        self._exited.set()

    def _write(self) -> None:
        while event := self._outbox.get():
            self._back.send([event])
            self._outbox.task_done()
        self._back.finish()
