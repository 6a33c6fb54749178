"""The stdio front: one session between this process's stdin and stdout, and any back.

Each direction has a blocking thread. Events are queued for their target under the session's
lock, so bytes leave in the order of the log, and are written outside it, so a side that does not
read stalls only the side that writes to it.
"""

import contextlib
import queue
import select
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable

from recorder.events import Event
from recorder.session import Session
from recorder.transports import Back
from recorder.transports.lines import Lines, chunks, framed, too_long, write_all
from recorder.transports.process import GRACE_SECONDS

_STDIN, _STDOUT = 0, 1
_POLL_SECONDS = 0.02
STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class _Outlet:
    def __init__(self, write: Callable[[list[Event], bytes], None]) -> None:
        self.queue: deque[Event] = deque()
        self._write = write
        self._lock = threading.Lock()

    def flush(self, end: bytes = b"\n") -> None:
        with self._lock:
            queue = self.queue
            if len(queue) == 1:
                self._write([queue.popleft()], end)
            elif queue:
                self._write([queue.popleft() for _ in range(len(queue))], end)


class Relay:
    def __init__(self, session: Session, back: Back) -> None:
        self._session, self._back = session, back
        self._lock = threading.Lock()
        self._to_client, self._to_server = _Outlet(self._write), _Outlet(back.send)
        self._chores = threading.Event()
        self._stops: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._exited = threading.Event()
        self._closed = False
        self._status = 0

    def run(self) -> int:
        """Relay until the server has exited, and return its status. Call it on the main thread."""
        for number in STOP_SIGNALS:
            signal.signal(number, lambda number, _: self._stops.put(number))
        self._back.start(self)
        for work in self._read_client, self._do_chores:
            threading.Thread(target=work, daemon=True).start()
        if (number := self._stops.get()) is not None:
            self._back.stop(number)
            self._exited.wait(2 * GRACE_SECONDS)  # a client that does not read must not keep us
        with self._lock:
            self._closed = True
            self._session.close()
        return self._status if self._exited.is_set() else 128 + (number or 0)

    def lines(self, lines: list[bytes], end: bytes = b"\n") -> None:
        with self._lock:
            if self._closed:
                return
            self._queue(self._session.receive("server", lines))
        if self._to_server.queue:  # not from this thread: the server may be waiting to be read
            self._chores.set()
        self._to_client.flush(end)

    def stderr(self, lines: list[bytes]) -> None:
        with self._lock:
            if not self._closed:
                self._session.stderr(lines)

    def failed(self, cause: str, request: int | None = None) -> None:
        self._act(lambda session: session.tell("failure", "server", cause, request=request))

    def exited(self, status: int) -> None:
        self._status = status
        self._act(lambda session: session.tell("exit", "server", {"status": status}))
        self._exited.set()
        self._stops.put(None)

    def _act(self, act: Callable[[Session], list[Event]]) -> None:
        with self._lock:
            if not self._closed:
                self._queue(act(self._session))
        if self._to_server.queue:
            self._chores.set()
        self._to_client.flush()

    def _queue(self, events: list[Event]) -> None:
        for event in events:
            (self._to_server if event.target == "server" else self._to_client).queue.append(event)
        if self._session.is_asking:
            self._chores.set()

    def _write(self, events: list[Event], end: bytes) -> None:
        try:
            write_all(_STDOUT, framed(events, end))
        except OSError:
            self._stops.put(signal.SIGTERM)

    def _read_client(self) -> None:
        cause = too_long("client")
        stream = Lines(lambda: self._act(lambda session: session.tell("oversize", "client", cause)))
        for chunk in chunks(_STDIN):
            if lines := stream.feed(chunk):
                self._from_client(lines)
        if rest := stream.rest():
            self._from_client([rest], end=b"")
        self._wind_down()

    def _from_client(self, lines: list[bytes], end: bytes = b"\n") -> None:
        with self._lock:
            if self._closed:
                return
            self._queue(self._session.receive("client", lines))
        self._to_server.flush(end)
        if self._to_client.queue:
            self._to_client.flush()

    def _do_chores(self) -> None:
        """Send the proxy's own requests, and time them out."""
        patience = None
        while True:
            self._chores.wait(patience)
            self._chores.clear()
            if patience is not None:
                self._act(Session.expire)
                self._chores.clear()
            self._to_server.flush()
            with self._lock:
                patience = self._session.patience()

    def _wind_down(self) -> None:
        """The client has sent all it will. It still gets its answers, if it is there to read."""
        while self._waits(lambda session: session.is_holding):
            self._act(lambda session: session.expire(silent="client"))
        self._to_server.flush()
        self._back.finish()
        while self._waits(_is_owed_answers):
            pass
        if not self._exited.wait(GRACE_SECONDS):
            self._stops.put(signal.SIGTERM)

    def _waits(self, unfinished: Callable[[Session], bool]) -> bool:
        with self._lock:
            busy = unfinished(self._session)
        return busy and _client_reads() and not self._exited.wait(_POLL_SECONDS)


def _is_owed_answers(session: Session) -> bool:
    return any(
        request.source == "client"
        and not request.cancelled
        and request.method != "subscriptions/listen"
        for request in session.state.pending.by_seq.values()
    )


def _client_reads() -> bool:
    """Whether anyone has the other end of stdout. Windows cannot tell without a write."""
    if sys.platform == "win32":
        return False
    poll = select.poll()
    poll.register(_STDOUT, 0)  # errors and hang-ups are reported unasked
    with contextlib.suppress(OSError):
        return not poll.poll(0)
    return False
