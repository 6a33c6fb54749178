"""Read a log, with whatever still waits in the journals beside it."""

import contextlib
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import msgspec

from recorder.core.events import Event, Gap, Start
from recorder.errors import UserError
from recorder.log import damage, journal, store
from recorder.log.choice import EVERY, Choice, RecordedRun, runs_of
from recorder.log.choice import Recorded as Recorded
from recorder.places import sqlite_uri
from recorder.protocol.methods import CANCELLED
from recorder.quantities import moment
from recorder.terminal import shell_line, warn

_body = itemgetter(Event.__struct_fields__.index("body"))
_IS_ANSWER = f"""kind = 'message' and request is not null and method is not '{CANCELLED}'
    and (source = 'server' or outcome is not null)"""
_WITHOUT_ANSWERS = store.COLUMNS.replace("coalesce(", f"coalesce(iif({_IS_ANSWER}, x'', null), ", 1)
_PAGE_ROWS = 256
_PAGE_BYTES = 4 * 1024 * 1024
_LENGTHS = """
    select session_id, (select max(seq) + 1 from events where session_id = start.session_id)
    from events as start indexed by events_starts where seq = 0"""
_STARTS = """
    select cast(session_id as text), at, {} from events indexed by events_starts
    where seq = 0 and substr(cast(session_id as text), 1, length(?)) = ? order by at, session_id"""
_LAST = f"""
    select seq, cast(at as integer), iif(kind = 'end', 'end', 'gap'), 'host' from events
    where session_id = ? and typeof(seq) = 'integer'
      and at between {damage.EARLIEST} and {damage.LATEST}
    order by seq desc limit 1"""


class Log:
    """An open log. Every way in which the file can be wrong is a UserError."""

    def __init__(self, path: Path, is_quiet: bool = False) -> None:
        self.path = path
        self.unreadable: dict[str, str] = {}
        """The sessions that `sessions` has had to leave out, each with the reason. Unless
        `is_quiet`, it names each once on stderr."""
        self._is_quiet = is_quiet
        self._named: set[str] = set()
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
        with contextlib.ExitStack() as reading:
            if self._file.exists():
                original = sqlite3.connect(sqlite_uri(self._file, "ro"), timeout=10, uri=True)
                reading.callback(original.close)  # till then, no journal can move into it unseen
                original.execute("begin")
                store.format_of(original, self.path)  # takes the read lock, or fails in time
                original.backup(copy)
            store.upgrade(copy, self.path)
            for segments in journal.segments(self._file).values():
                store.take_in(copy, segments, is_over=True, is_copy=True)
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

    def sessions(self, choice: Choice = EVERY) -> list[Recorded]:
        """The chosen sessions, oldest first. An id or a name that the log lacks is an error."""
        found = self._starts(choice.session or "")
        if choice.session:
            damaged = {id_ for id_ in self.unreadable if id_.startswith(choice.session)}
            id_ = self.only("session", choice.session, {each.start.id for each in found} | damaged)
            if id_ in damaged:
                raise UserError(self._complaint(id_))
            found = [each for each in found if each.start.id == id_]
        elif not self._is_quiet:
            for id_ in sorted(self.unreadable.keys() - self._named):
                self._named.add(id_)
                warn(self._complaint(id_), "replay")
        run_order = {run.id: place for place, run in enumerate(runs_of(found))}
        if choice.run:
            run_id = self.only("run", choice.run, run_order)
            found = [each for each in found if each.start.run_id == run_id]
        if choice.name and all(each.start.name != choice.name for each in found):
            others = _names(found)
            raise UserError(f"{self.path} has no session of {choice.name}. It has: {others}.")
        found = [each for each in found if choice.name in (None, each.start.name)]
        if choice.since is not None:
            since = moment(choice.since, "--since")
            found = [each for each in found if self.last(each.start.id).at >= since]
        if choice.last and found:
            return max(runs_of(found), key=lambda run: run_order[run.id]).sessions
        return found

    def _starts(self, prefix: str) -> list[Recorded]:
        try:
            rows = self.query(_STARTS.format("coalesce(raw, cast(body as blob))"), [prefix] * 2)
        except UserError as error:
            if store.is_locked(error.__cause__ or error):
                raise
            rows = self.query(_STARTS.format("null"), [prefix] * 2)  # from the index alone
        found = []
        for session_id, at, body in rows:
            try:
                body = self.event(session_id, 0).body if body is None else body
                start = Start.of(damage.checked([(0, at, "start", "host", body)])[0])
                if start.id != session_id:
                    raise ValueError("it has another session's id")
                found.append(Recorded(start, at))
            except (ValueError, IndexError, UserError) as error:  # msgspec's are ValueErrors
                self.unreadable[session_id] = str(error.__cause__ or error)
        return found

    def _complaint(self, session_id: str) -> str:
        remove = shell_line("recorder", "prune", "--db", str(self.path), "--session", session_id)
        return (
            f"Session {session_id} is left out: its start is damaged, or from a newer version "
            f"({self.unreadable[session_id]}). To remove it: {remove}"
        )

    def lengths(self) -> dict[str, int]:
        """Each session's next `seq`, by its id."""
        return {id_: length for id_, length in self.query(_LENGTHS) if type(length) is int}

    def runs(self, choice: Choice = EVERY) -> list[RecordedRun]:
        """The runs, oldest first, each with those of its sessions that are chosen."""
        return runs_of(self.sessions(choice))

    def only(self, kind: str, prefix: str, ids: Collection[str]) -> str:
        """The one id that is `prefix`, or else starts with it."""
        matching = [prefix] if prefix in ids else [id_ for id_ in ids if id_.startswith(prefix)]
        if len(matching) != 1:
            count = f"{len(matching)} {kind}s" if matching else f"no {kind}"
            raise UserError(f"{self.path} has {count} whose id starts with {prefix}.")
        return matching[0]

    def sessions_of_one_server(self, choice: Choice = EVERY) -> list[Recorded]:
        found = self.sessions(choice)
        if not found:
            when = f" since {choice.since}" if choice.since else ""
            raise UserError(f"{self.path} has no sessions{when}.")
        if len({each.start.name for each in found}) > 1:
            raise UserError(
                f"{self.path} holds several servers ({_names(found)}). "
                "Choose with --name or --session."
            )
        return found

    def last(self, session_id: str) -> Event:
        """The `seq` and the time of a session's last event that has them, and whether it is an
        `end`. A blank one if the session has just been pruned, or SQLite cannot read it."""
        row = None
        with self.explained():
            try:
                row = self.connection.execute(_LAST, [session_id]).fetchone()
            except sqlite3.DatabaseError as error:
                if store.is_locked(error):
                    raise
        return Event(*row) if row else Event(0, 0, "gap", "host")

    def event(self, session_id: str, seq: int) -> Event:
        sql = f"select {store.COLUMNS} from events where session_id = ? and seq = ?"
        try:
            return damage.checked(self.query(sql, (session_id, seq)))[0]
        except ValueError as error:
            raise UserError(f"Event {seq} of session {session_id} is damaged: {error}.") from error

    def events(self, session_id: str, since: int = 0, answers: bool = True) -> Iterator[Event]:
        """A session's events from a `seq` on. A gap stands for any that are damaged or missing.

        Without `answers`, their bodies are left in the log, and are empty here.
        """
        due, at = since, 0
        for page in self._pages(session_id, since, answers):
            for event in page:
                if event.seq > due:
                    yield damage.gap(due, at or event.at, event.seq - due)
                due, at = event.seq + 1, event.at
                if event.kind == "gap":
                    due = event.seq + Gap.of(event).lost
                yield event

    def _pages(self, session_id: str, since: int, answers: bool) -> Iterator[list[Event]]:
        """Read by pages, so that writers get their turn. The first is small, for a handshake."""
        sql = f"""select {store.COLUMNS if answers else _WITHOUT_ANSWERS} from events
            where session_id = ? and seq >= ? order by seq limit ?"""
        for limit in chain([8, 32], repeat(_PAGE_ROWS)):
            found, size = [], 0
            with self.explained(), contextlib.closing(self.connection.cursor()) as rows:
                try:
                    rows.execute(sql, (session_id, since, limit))
                    while size <= _PAGE_BYTES and (some := rows.fetchmany(8)):
                        found += some
                        size += sum(map(len, map(_body, some)))
                    page = damage.checked(found, answers)
                    is_last = len(page) < limit and size <= _PAGE_BYTES
                except (ValueError, sqlite3.DatabaseError) as error:
                    if store.is_locked(error):
                        raise
                    page = self._salvaged(session_id, since)
                    is_last = not page
            yield page
            if is_last:
                return
            since = page[-1].seq + 1

    def _salvaged(self, session_id: str, since: int) -> list[Event]:
        """A page that holds damage, read one event at a time."""
        sql = """
            select seq from events where session_id = ? and seq >= ? and typeof(seq) = 'integer'
            order by seq limit ?"""
        page: list[Event] = []
        for (seq,) in self.query(sql, (session_id, since, _PAGE_ROWS)):
            if seq < since:  # the index is damaged too
                continue
            since = seq + 1
            try:
                page.append(self.event(session_id, seq))
            except (IndexError, UserError) as error:
                page.append(damage.gap(seq, page[-1].at if page else 0, 1))
                if not self._is_quiet and session_id not in self._named:
                    self._named.add(session_id)
                    cause = f"Event {seq} of session {session_id} is damaged ({error.__cause__})"
                    warn(f"{cause}. A gap stands for each such event.", "replay")
        return page


def _catch_up(connection: sqlite3.Connection, log: Path) -> None:
    for segment in store.recover(connection, log):
        with contextlib.suppress(FileNotFoundError):
            if segment.stat().st_size:
                store.ingest(connection, segment)


def _names(sessions: list[Recorded]) -> str:
    return ", ".join(sorted({each.start.name for each in sessions})) or "none"
