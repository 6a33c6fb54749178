"""Read a log, with whatever still waits in the journals beside it."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import starmap
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct

from recorder.core.events import Event, Start
from recorder.errors import UserError
from recorder.log import journal, store

_body = itemgetter(Event.__struct_fields__.index("body"))
_PAGE_ROWS = 256
_PAGE_BYTES = 4 * 1024 * 1024


class Recorded(Struct, frozen=True):
    """A session in a log."""

    start: Start
    at: int


class Log:
    """An open log. Every way in which the file can be wrong is a UserError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.resolve()
        if not journal.segments(self._file):
            if not path.is_file():
                raise UserError(f"There is no log at {path}.")
            if not path.stat().st_size:
                raise UserError(f"{path} is empty, not a recorder log.")
        with self.explained():
            self.connection = self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def _open(self) -> sqlite3.Connection:
        with contextlib.suppress(sqlite3.OperationalError, OSError), contextlib.ExitStack() as undo:
            connection = store.connect(self._file, timeout=1, create=True)
            undo.callback(connection.close)
            _catch_up(connection, self._file)
            connection.execute("pragma busy_timeout = 10000")
            undo.pop_all()
            return connection
        # The log is locked or read-only, and behind its journals or of an old format.
        copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        if self._file.exists():
            uri = f"{self._file.as_uri()}?mode=ro"
            with contextlib.closing(sqlite3.connect(uri, timeout=10, uri=True)) as original:
                original.execute("begin")
                store.format_of(original, self.path)  # takes the read lock, or fails in time
                original.backup(copy)
        store.upgrade(copy, self.path)
        for segments in journal.segments(self._file).values():
            for segment in segments:
                store.ingest(copy, segment)
        return copy

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        """Turn any failure to read the log into a UserError."""
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB":
                cause = "is not a recorder log, nor any SQLite file"
                raise UserError(f"{self.path} {cause}.") from error
            raise UserError(f"Cannot read {self.path}: {error}.") from error
        except OSError as error:
            raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from error
        except msgspec.DecodeError as error:
            raise UserError(f"{self.path} holds an event that cannot be read: {error}.") from error

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self.explained():
            return self.connection.execute(sql, values).fetchall()

    def sessions(self, session: str | None = None, name: str | None = None) -> list[Recorded]:
        """The sessions, oldest first; or the one whose id starts so; or those of one server."""
        rows = self.query(
            f"select {store.COLUMNS} from events indexed by events_starts"
            " where seq = 0 and substr(session_id, 1, length(?)) = ? order by at, session_id",
            [session or ""] * 2,
        )
        with self.explained():
            found = [Recorded(Start.of(event), event.at) for event in (Event(*row) for row in rows)]
        if session and len(found) != 1:
            count = f"{len(found)} sessions" if found else "no session"
            raise UserError(f"{self.path} has {count} whose id starts with {session}.")
        named = [each for each in found if name in (None, each.start.name)]
        if name and not named:
            raise UserError(f"{self.path} has no session of {name}. It has: {_names(found)}.")
        return named

    def sessions_of_one_server(self, session: str | None, name: str | None) -> list[Recorded]:
        found = self.sessions(session, name)
        if not found:
            raise UserError(f"{self.path} has no sessions.")
        if len({each.start.name for each in found}) > 1:
            raise UserError(
                f"{self.path} holds several servers ({_names(found)}). "
                "Choose with --name or --session."
            )
        return found

    def last(self, session_id: str) -> Event:
        """A session's last event, without its body; a blank one if it has just been pruned."""
        sql = "select seq, at, kind, source from events where session_id = ? order by seq desc"
        found = self.query(f"{sql} limit 1", [session_id])
        return Event(*found[0]) if found else Event(0, 0, "gap", "host")

    def event(self, session_id: str, seq: int) -> Event:
        sql = f"select {store.COLUMNS} from events where session_id = ? and seq = ?"
        return Event(*self.query(sql, (session_id, seq))[0])

    def events(self, session_id: str, since: int = 0) -> Iterator[Event]:
        """A session's events from a `seq` on. Read by pages, so that writers get their turn."""
        sql = f"select {store.COLUMNS} from events where session_id = ? and seq >= ? order by seq"
        while True:
            page: list[Event] = []
            size = 0
            with self.explained(), contextlib.closing(self.connection.cursor()) as rows:
                rows.execute(f"{sql} limit {_PAGE_ROWS}", (session_id, since))
                while size <= _PAGE_BYTES and (some := rows.fetchmany(8)):
                    page += starmap(Event, some)
                    size += sum(map(len, map(_body, some)))
            yield from page
            if len(page) < _PAGE_ROWS and size <= _PAGE_BYTES:
                return
            since = page[-1].seq + 1


def _catch_up(connection: sqlite3.Connection, log: Path) -> None:
    for segment in store.recover(connection, log):
        with contextlib.suppress(FileNotFoundError):
            if segment.stat().st_size:
                store.ingest(connection, segment)


def _names(sessions: list[Recorded]) -> str:
    return ", ".join(sorted({each.start.name for each in sessions})) or "none"
