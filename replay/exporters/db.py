"""Chosen sessions as a log of their own: one file, with no trace of the other sessions."""

import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from recorder.errors import UserError
from recorder.log import store
from recorder.log.reader import Log

_COPY = "insert into copy.events select * from main.events where session_id = ? order by seq"


def write(log: Log, session_ids: Iterable[str], draft: Path) -> None:
    """One statement a session, so that the proxies that write to the log get their turn."""
    connection = log.connection
    try:
        store.connect(draft).close()
        connection.execute("attach ? as copy", [os.fsencode(draft)])
        # A draft that is not finished is thrown away, so it needs no rollback journal.
        connection.executescript("pragma copy.journal_mode = off; pragma copy.synchronous = off")
        for session_id in session_ids:
            connection.execute(_COPY, [session_id])
        connection.execute("detach copy")
    except sqlite3.Error as error:
        raise UserError(f"Cannot export from {log.path}: {error}.") from error
