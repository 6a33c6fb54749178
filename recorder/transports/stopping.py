"""The signals with which a client, or a user, stops the proxy."""

import functools
import queue
import signal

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
