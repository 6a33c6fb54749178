"""Remove whole sessions from a log that proxies may be writing to, and give their space back.

A session is removed only when nothing can add to it: no journal holds an event of it, and it has
ended or its proxy is gone. That is checked under the write lock, which every move out of a journal
needs too. The removal is one transaction and the shrinking another, so a kill at any point leaves
each session whole or gone.
"""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from recorder.core.events import Start
from recorder.errors import UserError
from recorder.log import journal, store
from recorder.log.choice import Choice
from recorder.log.reader import Log
from recorder.protocol import wire

_LOCK_SECONDS = 30
_ROW_BYTES = 100
"""About what an event's short columns and index entries take."""


class Criteria(Struct, frozen=True):
    """A session is removed if it meets any of these but `name`."""

    sessions: Sequence[str] = ()
    before: int | None = None
    """Sessions whose last event is earlier go."""
    max_bytes: int | None = None
    """The sessions that were active longest ago go, until the file is no larger."""
    name: str | None = None
    """Only this server's sessions may go."""
    run: str | None = None
    last: bool = False


class Prunable(Struct, frozen=True):
    id: str
    name: str
    last_at: int
    ended: bool
    owner: str | None
    """Of the journal that it was written to. An imported session has none."""
    is_readable: bool


class Plan(Struct):
    removed: list[Prunable] = []
    running: list[Prunable] = []
    """Those that meet the criteria, but may still be running."""


class _Writers:
    """What the journals beside a log say, at one moment."""

    def __init__(self, log: Path) -> None:
        self._owners = journal.segments(log.resolve())
        self._waiting = {
            session_id
            for segments in self._owners.values()
            for segment in segments
            for session_id, _ in journal.frames(segment)
        }

    def may_add_to(self, session: Prunable) -> bool:
        has_proxy = session.owner in self._owners if session.is_readable else bool(self._owners)
        return session.id in self._waiting or (has_proxy and not session.ended)


def plan(path: Path, criteria: Criteria) -> Plan:
    """What `prune` would remove now. For a limit on the size, that is an estimate."""
    with Log(path, is_quiet=True) as log:
        starts = [each.start for each in log.sessions(Choice(name=criteria.name))]
        candidates = [_prunable(log, start.id, start) for start in starts]
        if not criteria.name:
            candidates += [_prunable(log, session_id, None) for session_id in log.unreadable]
        ids = {each.id for each in candidates}
        named = {log.only("session", prefix, ids) for prefix in criteria.sessions}
        if criteria.run or criteria.last:
            of_run = Choice(name=criteria.name, run=criteria.run, last=criteria.last)
            named.update(each.start.id for each in log.sessions(of_run))
        with log.explained():
            writers = _Writers(path)
        sizes: dict[str, float] = {}
        excess = 0.0
        if criteria.max_bytes is not None:
            sizes, excess = _sizes(log), _used_bytes(log) - criteria.max_bytes

    def is_due(session: Prunable) -> bool:
        is_old = criteria.before is not None and session.last_at < criteria.before
        return is_old or session.id in named

    chosen = Plan()
    for session in sorted(candidates, key=lambda each: (not is_due(each), each.last_at)):
        if not is_due(session) and excess <= 0:
            break
        if not writers.may_add_to(session):
            chosen.removed.append(session)
            excess -= sizes.get(session.id, 0)
        elif session.id in named:
            raise UserError(f"Session {session.id} may still be running. Stop its proxy first.")
        else:
            chosen.running.append(session)
    return chosen


def prune(path: Path, criteria: Criteria) -> Plan:
    """Remove sessions and shrink the file. Returns what was done."""
    done = Plan()
    while True:
        removed = _remove(path, plan(path, criteria))
        earlier = {each.id for each in done.removed}
        new = [each for each in removed.removed if each.id not in earlier]
        done = Plan(done.removed + new, removed.running)
        limit = criteria.max_bytes
        if limit is None or not new or path.stat().st_size <= limit:
            return done
        # The estimate fell short. The last session of a server may be gone, and its name with it.
        if criteria.name and not _has_sessions_of(path, criteria.name):
            return done
        criteria = Criteria(max_bytes=limit, name=criteria.name)


def expire(path: Path, name: str, before: int) -> Iterator[None]:
    """Remove what proxies recorded of a server before a time, one session at each step.

    The file is not shrunk, which would lock it for long: new events take the space.
    """
    if not _has_sessions_of(path, name):
        return
    due = plan(path, Criteria(before=before, name=name)).removed
    with contextlib.closing(store.connect(path, timeout=1)) as connection:
        for session in (each for each in due if each.owner):  # the user has imported the others
            try:
                with store.transaction(connection):
                    connection.execute("delete from events where session_id = ?", [session.id])
            except sqlite3.OperationalError:
                raise
            except sqlite3.DatabaseError:  # it is damaged, and would hold up all later ones
                with store.transaction(connection):
                    _delete(connection, [session])
            yield


def _has_sessions_of(path: Path, name: str) -> bool:
    with Log(path, is_quiet=True) as log:
        return any(each.start.name == name for each in log.sessions())


def _remove(path: Path, chosen: Plan) -> Plan:
    done = Plan(running=list(chosen.running))
    failure = f"Nothing was removed from {path}"
    try:
        with contextlib.closing(store.connect(path, _LOCK_SECONDS)) as connection:
            connection.execute("pragma secure_delete = off")  # the vacuum leaves no trace anyway
            with store.transaction(connection):
                writers = _Writers(path)
                for session in chosen.removed:
                    if writers.may_add_to(session):
                        done.running.append(session)
                    else:
                        done.removed.append(session)
                if done.removed:
                    _delete(connection, done.removed)
            failure = f"The sessions are gone, but {path} keeps its size until the next prune"
            # Free pages may also be left from a prune that was killed at this point.
            if done.removed or connection.execute("pragma freelist_count").fetchone()[0]:
                connection.execute("vacuum")
    except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
        raise UserError(f"{failure}: {error}.") from error
    return done


def _delete(connection: sqlite3.Connection, sessions: list[Prunable]) -> None:
    """This trusts no index: a damaged one would hide rows, or go on listing a session."""
    connection.execute("pragma writable_schema = on")  # else a row that an index lacks is an error
    connection.execute(
        "delete from events where cast(session_id as text) in (select value from json_each(?))",
        [wire.dump([each.id for each in sessions]).decode()],
    )
    connection.execute("pragma writable_schema = off")
    with contextlib.suppress(sqlite3.IntegrityError):  # a damaged `seq` in a session that stays
        connection.execute("reindex events")


def _prunable(log: Log, session_id: str, start: Start | None) -> Prunable:
    last = log.last(session_id)
    name, owner = (start.name, start.journal) if start else ("(unreadable)", None)
    return Prunable(session_id, name, last.at, last.kind == "end", owner, start is not None)


def _used_bytes(log: Log) -> float:
    [(used,)] = log.query(
        "select (page_count - freelist_count) * page_size"
        " from pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    return float(used)


def _sizes(log: Log) -> dict[str, float]:
    """Each session's share of the file. One query a session, so that proxies get their turn."""
    sql = (
        f"select total(length(cast(body as blob)) + coalesce(length(raw), 0) + {_ROW_BYTES})"
        " from events where session_id = ?"
    )
    ids = log.query("select session_id from sessions")
    weights = {each: log.query(sql, [each])[0][0] for (each,) in ids}
    scale = _used_bytes(log) / (sum(weights.values()) or 1)
    return {each: weight * scale for each, weight in weights.items()}
