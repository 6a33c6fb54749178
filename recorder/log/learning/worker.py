"""The process that weighs a server's new events for a live proxy: `worker LOG SERVER`.

It ends when it has had no work for a while, or when its input ends, as it does however the proxy
goes.
"""

import contextlib
import os
import sqlite3
import sys
import threading
import time
from pathlib import Path

from recorder.log import store
from recorder.log.learning import tables

IDLE_SECONDS = 30.0
POLL_SECONDS = 0.25


def work(log: Path, server: str, stop: threading.Event) -> None:
    busy_at, pause = time.monotonic(), 0.0
    with contextlib.closing(store.connect(log)) as connection:
        connection.execute(f"pragma busy_timeout = {POLL_SECONDS * 1000:.0f}")
        while not stop.wait(pause) and (began := time.monotonic()) < busy_at + IDLE_SECONDS:
            changes, pause = connection.total_changes, POLL_SECONDS
            try:
                if not tables.step(connection, server).complete:
                    pause = time.monotonic() - began  # SQLite has no queue: leave writers a turn
            except sqlite3.OperationalError as error:
                if not store.is_locked(error):
                    raise
            if connection.total_changes != changes:
                busy_at = time.monotonic()


def main() -> None:
    stop = threading.Event()

    def stop_with_the_proxy() -> None:
        os.read(0, 1)
        stop.set()

    threading.Thread(target=stop_with_the_proxy, daemon=True).start()
    work(Path(sys.argv[1]), sys.argv[2], stop)


if __name__ == "__main__":
    main()
