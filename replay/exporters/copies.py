"""Copies of a log's sessions, with no trace of its others: as a file, and redacted again."""

import contextlib
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from recorder.errors import UserError
from recorder.log import store
from recorder.log.reader import Log, Recorded
from recorder.log.scrub import Scrubber, rewrite
from recorder.progress import tracked
from recorder.terminal import warn


def write_log(log: Log, session_ids: Iterable[str], draft: Path) -> None:
    """The events as every reader gets them, so with a gap for each damaged one."""
    try:
        with contextlib.closing(store.connect(draft)) as copy:
            # A draft that is not finished is thrown away, so it needs no rollback journal.
            copy.executescript("pragma journal_mode = off; pragma synchronous = off")
            with store.transaction(copy):
                frames = ((id_, [event]) for id_ in session_ids for event in log.events(id_))
                store.append(copy, frames)
    except sqlite3.Error as error:
        raise UserError(f"Cannot export from {log.path}: {error}.") from error


@contextlib.contextmanager
def scrubbed(log: Log, sessions: list[Recorded]) -> Iterator[tuple[Log, list[Recorded]]]:
    """The same log and sessions if they hold no secret, else a temporary copy without any."""
    scrubber = Scrubber()
    ids = [each.start.id for each in sessions]
    unredacted = (each.start.id for each in sessions if not each.start.key_mark)
    with contextlib.ExitStack() as stack:
        copy = None
        # A proxy that does not redact could add a secret between the search and the export.
        if any(log.last(id_).kind != "end" for id_ in unredacted):
            copy = stack.enter_context(_copied(log, ids))
        changes = {id_: scrubber.changes(copy or log, id_) for id_ in tracked(ids, "Redacting")}
        if any(changes.values()):
            copy = copy or stack.enter_context(_copied(log, ids))
            for id_, events in changes.items():
                rewrite(copy.connection, id_, events)
            warn(f"Redacted {scrubber.count} that the log holds. See 'recorder scrub'.", "replay")
        yield (copy, copy.sessions()) if copy else (log, sessions)


@contextlib.contextmanager
def _copied(log: Log, session_ids: list[str]) -> Iterator[Log]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, log.path.name)
        path.touch(0o600)
        write_log(log, session_ids, path)
        with Log(path) as copy:
            yield copy
