"""Add the sessions of some files to a log: all of them, or none.

They are gathered in a private temporary database first. So the log is locked only for one copy at
the end, and is not even created if a file is bad. An event that the log has is left as it
is, and one that differs from it is refused. Only a transcript's session is replaced, since its
last turn and its listing change as the file grows.
"""

import contextlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from recorder.errors import UserError
from recorder.log import journal, store
from recorder.log.reader import Log
from recorder.log.store import Frame
from recorder.protocol import wire
from recorder.redaction import Redactor
from recorder.redaction.placeholders import stands_for
from recorder.session import Setup
from recorder.terminal import warn
from replay.importers.joins import Joins
from replay.importers.traffic import TRANSPORT, UNTOUCHED

_LOCK_SECONDS = 30

_IS_CALL = "source = 'client' and method = 'tools/call'"
_DIFFERS = """(
    (new.kind, new.source, new.target, new.method, new.request, new.outcome)
      is not (old.kind, old.source, old.target, old.method, old.request, old.outcome)
    or (new.body != old.body and is_edited(new.kind, new.body, old.body))
)"""
_NOTE_COPIES = f"""
    create temp trigger copies before insert on main.events begin
      select note_copy(new.session_id, new.seq) from main.events as old
      where old.session_id = new.session_id and old.seq = new.seq and {_DIFFERS};
    end
"""
_CLASHES = f"""
    select new.session_id, min(seq)
    from main.events as new join log.events as old using (session_id, seq)
    where {_DIFFERS} group by new.session_id
"""
_SIZE = f"select total(kind = 'said'), total({_IS_CALL}) from {{}}.events where session_id = ?"
_SET_RUN = """
    update events set body = json_set(body, '$.run', :recorded)
    where seq = 0 and coalesce(json_extract(body, '$.run'), session_id) = :own
"""
_DISOWN = """
    update events set body = json_set(body, '$.journal', null)
    where seq = 0 and json_extract(body, '$.journal') is not null
"""
"""No proxy of this log has recorded these sessions, so `--keep` must leave them."""
_NEWS = f"""
    select count(distinct session_id), total(seq = 0), total({_IS_CALL})
    from main.events as new
    where not exists (
      select 1 from log.events as old where old.session_id = new.session_id and old.seq = new.seq
    )
"""


class Merged(NamedTuple):
    new: int
    extended: int
    """Sessions of which the log had only the beginning."""
    known: int
    calls: int
    """The tool calls that were added."""


def import_setup(name: str | None, key: bytes | None) -> Setup:
    """Every session learns the environment's secrets, so the other variables are left out once."""
    hidden = Redactor(key).headers(os.environ) if key else os.environ
    secrets = {each: value for each, value in os.environ.items() if hidden[each] != value}
    return Setup(name or "", UNTOUCHED, key=key, secrets=secrets)


@contextlib.contextmanager
def joins_with(log: Path) -> Iterator[Joins]:
    """This also refuses a file that is no log, before the long work."""
    if not (journal.segments(log.resolve()) or (log.exists() and log.stat().st_size)):
        yield Joins()
        return
    with Log(log) as opened:
        yield Joins(opened)


def merge(frames: Iterable[Frame], log: Path, joins: Joins) -> Merged:
    """Reading the frames fills `joins`."""
    try:
        with contextlib.closing(sqlite3.connect("", timeout=_LOCK_SECONDS)) as staged:
            staged.isolation_level = None
            store.upgrade(staged, log)
            _stage(staged, frames)
            runs = [{"own": own, "recorded": recorded} for own, recorded in joins.runs.items()]
            staged.executemany(_SET_RUN, runs)
            staged.execute(_DISOWN)
            log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            store.connect(log, _LOCK_SECONDS, create=True).close()
            staged.execute("attach ? as log", [os.fsencode(log.resolve())])
            staged.execute("pragma log.secure_delete = on")  # as `store.connect` does
            with store.transaction(staged):
                return _copy(staged, log, joins.outgrown)
    except sqlite3.Error as error:
        raise UserError(f"Cannot import into {log}: {error}.") from error
    except OSError as error:
        raise UserError(f"Cannot import into {log}: {error.strerror}.") from error


def _stage(staged: sqlite3.Connection, frames: Iterable[Frame]) -> None:
    copies: list[tuple[str, int]] = []
    staged.create_function("is_edited", 3, _is_edited)
    staged.create_function("note_copy", 2, lambda *event: copies.append(event))
    staged.execute(_NOTE_COPIES)
    with store.transaction(staged):
        store.append(staged, frames)
    for session_id, seq in copies[:1]:
        raise UserError(
            f"Session {session_id} has two different events with the `seq` {seq}. If you added "
            "lines, number all events in order, and give each answer's `request` its new number."
        )


def _is_edited(kind: str, *bodies: str) -> bool:
    """Redaction is no edit. Nor is it one that another version has imported a foreign file."""
    new, old = (wire.load(wire.canonical(wire.load(body.encode()))) for body in bodies)
    if kind == "start":
        fields = ["run"] if new.get("transport") == TRANSPORT else ["run", "name", "policy"]
        new, old = ([start.get(name) for name in fields] for start in (new, old))
    return not (stands_for(new, old) or stands_for(old, new))


def _copy(staged: sqlite3.Connection, log: Path, outgrown: set[str]) -> Merged:
    def size(side: str, session_id: str) -> tuple[int, int]:
        """How many turns and calls a session has."""
        turns, calls = staged.execute(_SIZE.format(side), [session_id]).fetchone()
        return int(turns), int(calls)

    def starts(side: str) -> set[str]:
        return {
            row[0] for row in staged.execute(f"select session_id from {side}.events where seq = 0")
        }

    sessions = starts("main")
    replaced = (outgrown & starts("log")) - sessions
    for session_id, seq in staged.execute(_CLASHES).fetchall():
        (new_turns, _), (old_turns, _) = size("main", session_id), size("log", session_id)
        if not (new_turns or old_turns):
            raise UserError(
                f"{log} has a different session with the id {session_id}: see its event {seq}. "
                "Import an edited export into a new log, or prune that session first."
            )
        if new_turns >= old_turns:
            replaced.add(session_id)
        else:
            warn(f"{log} has a longer version of session {session_id}, and keeps it.", "replay")
            staged.execute("delete from main.events where session_id = ?", [session_id])
    had_calls = sum(size("log", session_id)[1] for session_id in replaced)
    staged.executemany("delete from log.events where session_id = ?", zip(replaced))
    changed, new, calls = map(int, staged.execute(_NEWS).fetchone())
    staged.execute("insert or ignore into log.events select * from main.events")
    new = max(0, new - len(replaced))
    return Merged(new, changed - new, len(sessions) - changed, max(0, calls - had_calls))
