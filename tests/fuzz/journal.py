"""Whatever a journal segment holds, what can be read of it goes into a log."""

import contextlib
import sqlite3
import tempfile
from pathlib import Path

import msgspec

from recorder.core.events import Event
from recorder.log import journal, store

_frame = msgspec.msgpack.encode(("id", [Event(1, 2, "message", "client", b"{}", 3, "server")]))
SEEDS = [(len(_frame).to_bytes(4, "big") + _frame) * 2]

_log = sqlite3.connect(":memory:", isolation_level=None)
store.upgrade(_log, Path("memory"))


def one_input(data):
    with tempfile.NamedTemporaryFile() as file, contextlib.closing(_log.cursor()) as rows:
        Path(file.name).write_bytes(data)
        store.ingest(_log, Path(file.name))
        read = {(id_, e.seq) for id_, events in journal.frames(Path(file.name)) for e in events}
        assert rows.execute("delete from events where true").rowcount == len(read)
