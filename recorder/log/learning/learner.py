"""Keep a live proxy's learned tools up to date, at no cost to its traffic.

A start takes one bounded step, if that will do. A larger backlog, and the proxy's own events, are
weighed by another process, since a thread would take turns with the relay. No tool is learned from
a log that is only partly read. Nothing here raises: without the log, nothing is learned.
"""

import contextlib
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

from recorder.errors import UserError
from recorder.log import journal, store
from recorder.log.learning import tables
from recorder.protocol.wire import storable
from recorder.session import Setup
from recorder.terminal import warn

POLL_SECONDS = 0.5
LOCK_SECONDS = 0.1
EXIT_SECONDS = 0.5
"""How long an exit may spend on events that the next start would have to weigh."""


class Learner:
    """Sets `setup.learned` now, and again for the later sessions of a proxy that listens."""

    def __init__(self, log: Path, setup: Setup) -> None:
        self._log, self._setup = log.resolve(), setup
        self._server = storable(setup.name)
        self._worker: subprocess.Popen[bytes] | None = None
        self._had_backlog = False
        try:
            self._start()
        except Exception as error:  # a damaged event can raise anything, and traffic comes first
            writer_tells = isinstance(error, UserError | sqlite3.Error | OSError)
            if store.is_locked(error):
                warn(f"{self._log} is locked, so this session learns nothing from it.")
            elif not writer_tells:
                warn(f"{self._log} holds an event that cannot be read, so nothing is learned.")
        self._closing = threading.Event()
        self._follower = threading.Thread(target=self._follow, name="learn", daemon=True)
        self._follower.start()

    def close(self) -> None:
        """Call this once the proxy's own events are in the log."""
        self._closing.set()
        self._follower.join()
        if self._worker:
            try:
                self._worker.communicate(timeout=2 * EXIT_SECONDS)  # the end of its input stops it
            except subprocess.TimeoutExpired:
                self._worker.kill()
                self._worker.wait()
        deadline = time.monotonic() + (0 if self._had_backlog else EXIT_SECONDS)
        with contextlib.suppress(Exception), self._connect() as connection:
            while not tables.step(connection, self._server).complete:
                if time.monotonic() > deadline:  # after one step, so that the shortest runs get on
                    break

    def _start(self) -> None:
        segments = [path for owned in journal.segments(self._log).values() for path in owned]
        with self._connect(create=bool(segments)) as connection:
            with contextlib.suppress(FileNotFoundError):  # a live proxy has just moved its own
                if sum(path.stat().st_size for path in segments) < tables.STEP_BYTES // 8:
                    store.recover(connection, self._log)  # clients often end a proxy by killing it
            if not tables.is_far_behind(connection, self._server):
                progress = tables.step(connection, self._server)
                if progress.complete:
                    self._setup.learned = progress.learned
                    return
        self._had_backlog = True
        warn(f"--learn is still reading {self._log}. Later sessions get what it learns.")

    def _follow(self) -> None:
        seen = None
        while not self._closing.wait(POLL_SECONDS):
            with contextlib.suppress(Exception):
                if (changed := self._log.stat().st_mtime_ns) != seen:
                    with self._connect() as connection:
                        self._take(tables.progress(connection, self._server))
                    seen = changed

    def _take(self, progress: tables.Progress) -> None:
        setup = self._setup
        if progress.complete:
            setup.learned = progress.learned
            return
        setup.learned = tuple(tool for tool in setup.learned if tool in progress.learned)
        if self._worker and self._worker.poll() == 0:  # it ran out of work; one that failed stays
            self._worker.communicate()
            self._worker = None
        self._worker = self._worker or subprocess.Popen(
            [sys.executable, "-P", "-m", "recorder.log.learning.worker", self._log, self._server],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def _connect(
        self, create: bool = False
    ) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        return contextlib.closing(store.connect(self._log, LOCK_SECONDS, create))
