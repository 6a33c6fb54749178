"""Add the sessions of some files to a log: all of them, or none.

They are gathered in a private temporary database first. So the log is locked only for one copy at
the end, and is not even created if a file is bad. An event that the log has is left as it is.
"""

import contextlib
import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from recorder.errors import UserError
from recorder.log import store
from recorder.log.reader import Log
from recorder.log.store import Frame
from recorder.redaction import Redactor
from recorder.session import Setup
from replay.importers.traffic import UNTOUCHED

_LOCK_SECONDS = 30

_CLASH = """
    select new.session_id from main.events as new join log.events as old using (session_id, seq)
    where (new.kind, new.source, new.method, new.request)
      is not (old.kind, old.source, old.method, old.request)
    limit 1
"""
_NEWS = """
    select count(distinct session_id), total(seq = 0),
      total(source = 'client' and method = 'tools/call')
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


def merge(frames: Iterable[Frame], log: Path) -> Merged:
    if log.exists() and log.stat().st_size:
        with Log(log):
            pass  # refuses a file that is no log, before the long work
    try:
        with contextlib.closing(sqlite3.connect("", _LOCK_SECONDS, isolation_level=None)) as staged:
            store.upgrade(staged, log)
            with store.transaction(staged):
                store.append(staged, frames)
            log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            store.connect(log, _LOCK_SECONDS, create=True).close()
            staged.execute("attach ? as log", [os.fsencode(log.resolve())])
            with store.transaction(staged):
                return _copy(staged, log)
    except sqlite3.Error as error:
        raise UserError(f"Cannot import into {log}: {error}.") from error
    except OSError as error:
        raise UserError(f"Cannot import into {log}: {error.strerror}.") from error


def _copy(staged: sqlite3.Connection, log: Path) -> Merged:
    if clash := staged.execute(_CLASH).fetchone():
        raise UserError(f"{log} has a different session with the id {clash[0]}.")
    (sessions,) = staged.execute("select count(*) from main.sessions").fetchone()
    changed, new, calls = map(int, staged.execute(_NEWS).fetchone())
    staged.execute("insert or ignore into log.events select * from main.events")
    return Merged(new, changed - new, sessions - changed, calls)
