"""Chosen sessions as a log of their own: one file, with no trace of the other sessions."""

import contextlib
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from recorder.errors import UserError
from recorder.log import store
from recorder.log.reader import Log


def write(log: Log, session_ids: Iterable[str], draft: Path) -> None:
    events = ((each, [event]) for each in session_ids for event in log.events(each))
    try:
        with contextlib.closing(store.connect(draft)) as copy, store.transaction(copy):
            store.append(copy, events)
    except sqlite3.Error as error:
        raise UserError(f"Cannot write the export: {error}.") from error
