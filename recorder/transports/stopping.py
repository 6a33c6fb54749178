"""The signals with which a client, or a user, stops the proxy."""

import contextlib
import functools
import math
import queue
import signal
import time

_WAKE_SECONDS = 0.1

STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


@functools.cache
def catch_stops() -> queue.SimpleQueue[int | None]:
    """From the first call on, which must be on the main thread, such signals go to this queue."""
    stops: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: stops.put(number))
    return stops


def next_stop(seconds: float = math.inf) -> int | None:
    """The next entry of that queue. Raises `queue.Empty` if none comes in time.

    It wakes now and then, since a signal that lands on another thread does not end the wait.
    """
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(queue.Empty):
            return catch_stops().get(timeout=_WAKE_SECONDS)
    raise queue.Empty
