"""When the mock's lines leave. Nothing here changes a byte."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from recorder.protocol import wire
from recorder.protocol.methods import PROGRESS

_PAUSE_SECONDS = 0.05


class Outbox:
    """Writes lines now or later, so that a delayed answer holds up no other."""

    def __init__(self, write: Callable[[list[bytes]], None]) -> None:
        self._write, self._lock = write, threading.Lock()
        self._waiting: dict[threading.Thread, float] = {}

    def put(self, lines: list[bytes], seconds: float = 0) -> None:
        if not seconds:
            with self._lock:
                for burst in [lines] if len(lines) == 1 else _paced(lines):
                    self._write(burst)
            return
        due = time.monotonic() + seconds
        self._waiting = {thread: at for thread, at in self._waiting.items() if thread.is_alive()}
        earlier = [thread for thread, at in self._waiting.items() if at <= due]

        def write() -> None:
            time.sleep(seconds)
            for thread in earlier[-1:]:  # equal delays keep their order
                thread.join()
            with contextlib.suppress(OSError):  # the client has left
                self.put(lines)

        thread = threading.Thread(target=write, daemon=True)
        self._waiting[thread] = due
        thread.start()

    def drain(self) -> None:
        for thread in self._waiting:
            thread.join()


def _paced(lines: list[bytes]) -> Iterator[list[bytes]]:
    """Pauses after progress: the TypeScript SDK drops any that it reads along with the answer."""
    sent = 0
    for index in range(1, len(lines)):
        if _is_progress(lines[index - 1]) and not _is_progress(lines[index]):
            yield lines[sent:index]
            sent = index
            time.sleep(_PAUSE_SECONDS)
    if lines:
        yield lines[sent:]


def _is_progress(line: bytes) -> bool:
    return PROGRESS.encode() in line and wire.parse(line).method == PROGRESS
