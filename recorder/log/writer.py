"""Write a process's events: to the journal at once, and on into SQLite from another thread.

Nothing here raises. A log that is locked, damaged or full is reported once and never stops
traffic; events wait in the journal, and those that even the journal cannot take leave a gap.
"""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from recorder.core.events import Event
from recorder.errors import UserError
from recorder.log import damage, store
from recorder.log.journal import Journal
from recorder.terminal import warn

BATCH_SECONDS = 0.2
LULL_SECONDS = 0.05
BURST_SECONDS = 2.0
"""A batch competes with the relay for the interpreter, so it waits this long for a lull."""
LOCK_SECONDS = 1.0
GIVE_UP_SECONDS = 4.0
"""How long the log may be locked before the user is told, or before an exit leaves it be."""
UPKEEP_SECONDS = 3600


class Writer:
    def __init__(self, log: Path, upkeep: Callable[[], Iterator[None]] | None = None) -> None:
        """`upkeep` runs after the first batch and then hourly. An exit waits a moment for it."""
        self.log = log.resolve()
        self._upkeep, self._upkeep_at = upkeep, 0.0
        self._journal = Journal(self.log)
        self.owner = self._journal.owner
        self._starts: dict[str, list[Event]] = {}
        """By session. A start is written again after a loss, or if the log is replaced."""
        self._gaps: dict[str, list[Event]] = {}
        """By session whose last write failed: its gap, or nothing if only its start was lost."""
        self._ended: list[str] = []
        self._connection: sqlite3.Connection | None = None
        self._unusable = self._warned = self._was_replaced = False
        self._work, self._closing = threading.Event(), threading.Event()
        self._mover = threading.Thread(target=self._move_in_batches, name="log", daemon=True)
        self._mover.start()

    def append(self, session_id: str, events: list[Event]) -> None:
        """When this returns, the events would survive `kill -9`."""
        if events[0].kind == "start":
            self._starts[session_id] = events[:1]
        try:
            if session_id in self._gaps:
                self._journal.append(session_id, self._stand_ins(session_id) + events)
                del self._gaps[session_id]
            else:
                self._journal.append(session_id, events)
        except OSError as error:
            self._gaps[session_id] = _widened(self._gaps.get(session_id, []), events)
            self._warn(f"Cannot write beside {self.log} ({error.strerror or error})", lost=True)
        if events[-1].kind == "end" and session_id not in self._gaps:
            self._ended.append(session_id)
        if not self._work.is_set():  # `set` takes a lock
            self._work.set()

    def close(self) -> None:
        """Move what is left. After a clean close, the log is the only file."""
        self._closing.set()
        self._work.set()
        self._mover.join()
        if self._move(self._journal.end):
            self._keep_up()  # a client that connects for each call leaves no other time for it
        if self._connection:
            self._connection.close()

    def _stand_ins(self, session_id: str) -> list[Event]:
        """What takes the place of lost events. A start that is in the log already is ignored."""
        return self._starts.get(session_id, []) + self._gaps[session_id]

    def _move_in_batches(self) -> None:
        while self._work.wait() and not self._closing.wait(BATCH_SECONDS):
            give_up_at = time.monotonic() + BURST_SECONDS
            while self._work.is_set() and time.monotonic() < give_up_at:
                self._work.clear()
                if self._closing.wait(LULL_SECONDS):
                    return
            if self._move(self._journal.seal):
                self._keep_up()
            elif not self._unusable:
                self._closing.wait(LOCK_SECONDS)
                self._work.set()

    def _keep_up(self) -> None:
        if self._upkeep is None or time.time() < self._upkeep_at:
            return
        self._upkeep_at = time.time() + UPKEEP_SECONDS
        give_up_at = time.monotonic() + BATCH_SECONDS
        try:
            for _ in self._upkeep():
                if self._closing.is_set() and time.monotonic() > give_up_at:
                    return
        except (UserError, sqlite3.Error, OSError) as error:
            warn(f"Old sessions stay in {self.log} for now: {error}")

    def _move(self, sealed: Callable[[], list[Path]]) -> bool:
        """Move sealed segments into SQLite. Returns whether all went in."""
        give_up_at = time.monotonic() + GIVE_UP_SECONDS
        while not self._unusable:
            try:
                self._move_once(sealed)
            except (UserError, sqlite3.Error, OSError, UnicodeDecodeError) as error:
                if self._connection and store.has_moved(error) and time.monotonic() < give_up_at:
                    self._connection.close()
                    self._connection, self._was_replaced = None, True
                    continue
                if store.is_locked(error) and time.monotonic() < give_up_at:
                    if self._closing.is_set() and threading.current_thread() is self._mover:
                        return False
                    continue
                self._unusable = not isinstance(error, sqlite3.OperationalError | OSError)
                if isinstance(error, UserError):
                    self._warn(str(error).removesuffix("."))
                else:
                    self._warn(f"Cannot write to {self.log} ({error})")
                return False
            return True
        return False

    def _move_once(self, sealed: Callable[[], list[Path]]) -> None:
        is_first_move = self._connection is None
        ended = len(self._ended)
        connection = self._connection or store.connect(self.log, LOCK_SECONDS, create=True)
        self._connection = connection
        with store.transaction(connection):  # while the log is locked, make no more segments
            segments = sealed()
            if self._was_replaced:
                store.append(connection, list(self._starts.items()))
        self._was_replaced = False
        for segment in segments:
            store.take_in(connection, [segment], is_over=False)
            self._journal.discard(segment)
        for _ in range(ended):
            self._starts.pop(self._ended.pop(0), None)
        if self._closing.is_set() and self._gaps:
            with store.transaction(connection):
                store.append(connection, [(id_, self._stand_ins(id_)) for id_ in list(self._gaps)])
        if is_first_move or self._closing.is_set():
            store.recover(connection, self.log)

    def _warn(self, cause: str, lost: bool = False) -> None:
        if not self._warned:
            self._warned = True
            fate = "the log will have a gap" if lost else "its events wait in a journal beside it"
            warn(f"{cause}. Traffic goes on; {fate}.")


def _widened(gap: list[Event], lost: list[Event]) -> list[Event]:
    """One gap for the events lost so far and these too. A session's start is never part of it."""
    covered = [event for event in gap + lost if event.kind != "start"]
    if not covered:
        return []
    count = covered[-1].seq - covered[0].seq + 1
    return [damage.gap(covered[0].seq, covered[0].at, count)]
