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
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from recorder.core.events import Event, Kind, Side
from recorder.core.state import OTHER
from recorder.session import Session
from recorder.transports import Back, fail_owed, owed_answers
from recorder.transports.backs.process import GRACE_SECONDS
from recorder.transports.framing.lines import Lines, chunks, framed, too_long, write_all
from recorder.transports.stopping import catch_stops, next_stop

if sys.platform == "win32":
    from recorder.transports.backs.windows import has_lost_reader

_STDIN, _STDOUT = 0, 1
_POLL_SECONDS = 0.02
_WATCH_SECONDS = 0.5
_MAX_QUEUED = 50_000
_LAST_SECONDS = 0.2
"""Claude Code sends SIGINT, then SIGTERM, and 0.4 s after that SIGKILL."""


class _SendQueue:
    def __init__(self, write: Callable[[list[Event], bytes], None]) -> None:
        self.queue: deque[Event] = deque()
        self._write = write
        self._lock = threading.Lock()
        self._wanted: threading.Event | None = None

    def flush(self, end: bytes = b"\n") -> None:
        with self._lock:
            if count := len(self.queue):
                self._write([self.queue.popleft() for _ in range(count)], end)

    def flush_soon(self) -> None:
        """For the thread that reads from this queue's side, which may be waiting to be read."""
        if len(self.queue) > _MAX_QUEUED:
            return self.flush()
        if self._wanted is None:
            self._wanted = threading.Event()
            _start(self._flush_when, self._wanted)
        return self._wanted.set()

    def _flush_when(self, wanted: threading.Event) -> None:
        while wanted.wait():
            wanted.clear()
            self.flush()


def _start(work: Callable[..., None], *args: object) -> None:
    threading.Thread(target=work, args=args, daemon=True).start()


def _may_send_more(session: Session) -> bool:
    """A server at a URL may get a request again, and answers only while its connection is open."""
    return session.is_holding or bool(session.state.start.url and owed_answers(session))


class StdioFront:
    def __init__(self, session: Session, back: Back) -> None:
        self._session, self._back = session, back
        self._lock = threading.Lock()
        self._to = {"client": _SendQueue(self._write), "server": _SendQueue(back.send)}
        self._asking, self._exited = threading.Event(), threading.Event()
        self._stops = catch_stops()
        """Signals, and None when the server has exited."""
        self._closed = self._is_stopping = self._in_mid_line = False
        self._client_reads = True
        self._status = 0

    def run(self) -> int:
        """Relay until the server has exited, and return its status. Call it on the main thread."""
        threading.excepthook = self._crash
        self._back.start(self)
        for work in self._read_client, self._keep_time, self._watch_client:
            _start(work)
        if (number := next_stop()) is not None:
            self._stop_server(number)
        self._close()
        return self._status if self._exited.is_set() else 128 + (number or 0)

    def _stop_server(self, number: int) -> None:
        """A client that signals twice will soon kill us, so the session ends before the server."""
        self._is_stopping = True
        _start(self._back.stop, number)
        with contextlib.suppress(queue.Empty):  # a client that does not read must not keep us
            if again := next_stop(3 * GRACE_SECONDS):
                if again != number:
                    _start(self._back.stop, again)
                if not self._exited.wait(_LAST_SECONDS):
                    self._close()
                    self._exited.wait(3 * GRACE_SECONDS)

    def _give_up(self) -> None:
        if not self._is_stopping:
            self._is_stopping = True
            self._stops.put(signal.SIGTERM)

    def _close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._session.close()

    def lines(self, lines: list[bytes], end: bytes = b"\n") -> None:
        self._relay("server", self._session.receive, "server", lines, end=end)

    def stderr(self, lines: list[bytes]) -> None:
        with self._lock:
            if not self._closed:
                self._session.stderr(lines)

    def tell(self, kind: Kind, body: Any, request: int | None = None) -> None:
        self._relay("server", self._session.tell, kind, "server", body, None, request)

    def exited(self, status: int) -> None:
        self._status = status
        if self._session.state.start.url:  # it is the connection that has ended, not the server
            self._relay("server", fail_owed, self._session)
        self.tell("exit", {"status": status})
        self._exited.set()
        self._stops.put(None)

    def _crash(self, failure: threading.ExceptHookArgs) -> None:
        """With a thread gone the relay would hang, and a client can do more with an exit."""
        threading.__excepthook__(failure)
        self._give_up()

    def _relay(
        self, side: Side, step: Callable[..., list[Event]], *inputs: Any, end: bytes = b"\n"
    ) -> None:
        """Run one step of the session, and send what it gives. The caller reads from `side`."""
        with self._lock:
            if self._closed:
                return
            for event in step(*inputs):
                self._to[event.target or side].queue.append(event)
            if self._session.is_asking:
                self._asking.set()
        if self._to[side].queue:
            self._to[side].flush_soon()
        self._to[OTHER[side]].flush(end)
        with self._lock:
            self._session.state.catch_up()

    def _write(self, events: list[Event], end: bytes) -> None:
        data = framed(events, end)
        try:
            # A server that died in mid-line must not take the errors that follow with it.
            write_all(_STDOUT, b"\n" + data if self._in_mid_line else data)
        except OSError:
            self._give_up()
        self._in_mid_line = not end

    def _read_client(self) -> None:
        session, cause = self._session, too_long("client")
        stream = Lines(lambda: self._relay("client", session.tell, "oversize", "client", cause))
        for chunk in chunks(_STDIN):
            if lines := stream.feed(chunk):
                self._relay("client", session.receive, "client", lines)
        if rest := stream.rest():
            self._relay("client", session.receive, "client", [rest], end=b"")
        self._wind_down()

    def _keep_time(self) -> None:
        """Time out the proxy's own requests."""
        seconds = None
        while True:
            if not self._asking.wait(seconds):
                self._relay("server", self._session.expire)
            with self._lock:
                self._asking.clear()
                seconds = self._session.seconds_until_timeout()

    def _watch_client(self) -> None:
        """Notice a client's death even while its thread is stuck in a write to the server."""
        if sys.platform == "win32":
            while not has_lost_reader(_STDOUT):
                time.sleep(_WATCH_SECONDS)
        else:
            poll = select.poll()
            # Linux reports a hang-up unasked. macOS reports one only with an event that is asked
            # for, and that event is nearly always there, so it is asked again and again.
            poll.register(_STDOUT, select.POLLOUT if sys.platform == "darwin" else 0)
            while (events := poll.poll()[0][1]) == select.POLLOUT:
                time.sleep(_WATCH_SECONDS)
            if not events & (select.POLLERR | select.POLLHUP):
                return
        self._client_reads = False
        self._stop_after_grace()

    def _wind_down(self) -> None:
        """The client has sent all it will. It still gets its answers, if it is there to read."""
        while self._waits(_may_send_more):
            self._relay("server", self._session.expire, "client")
        self._to["server"].flush()
        self._back.finish()
        while self._waits(lambda session: bool(owed_answers(session))):
            pass
        self._stop_after_grace()

    def _stop_after_grace(self) -> None:
        if not self._exited.wait(GRACE_SECONDS):
            self._give_up()

    def _waits(self, unfinished: Callable[[Session], bool]) -> bool:
        with self._lock:
            busy = unfinished(self._session)
        return busy and self._client_reads and not self._exited.wait(_POLL_SECONDS)
