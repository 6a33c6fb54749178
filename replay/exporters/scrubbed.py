"""What an export reads: a log's sessions, redacted again by today's rules."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from recorder.log.reader import Log, Recorded
from recorder.log.scrub import Scrubber, rewrite
from recorder.progress import tracked
from recorder.terminal import warn
from replay.exporters import db


@contextlib.contextmanager
def scrubbed(log: Log, sessions: list[Recorded]) -> Iterator[tuple[Log, list[Recorded]]]:
    """The same log and sessions if they hold no secret, else a temporary copy without any."""
    scrubber = Scrubber()
    ids = [each.start.id for each in sessions]
    changes = {id_: scrubber.changes(log, id_) for id_ in tracked(ids, "Redacting")}
    if not any(changes.values()):
        yield log, sessions
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, log.path.name)
        path.touch(0o600)
        db.write(log, ids, path)
        with Log(path) as copy:
            for id_, events in changes.items():
                rewrite(copy.connection, id_, events)
            warn(f"Redacted {scrubber.count} that the log holds. See 'recorder scrub'.", "replay")
            yield copy, copy.sessions()
