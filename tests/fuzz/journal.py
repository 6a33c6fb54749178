"""Whatever a journal segment holds, what can be read of it goes into a log."""

import contextlib
import sqlite3
import tempfile
import zlib
from pathlib import Path

import msgspec

from recorder.core.events import Event
from recorder.log import journal, store

_frame = msgspec.msgpack.encode(("id", [Event(1, 2, "message", "client", b"{}", 3, "server")]))
_size, _checksum = (number.to_bytes(4, "big") for number in (len(_frame), zlib.crc32(_frame)))
SEEDS = [(_size + _frame) * 2, (_size + _checksum + _frame) * 2]

_log = sqlite3.connect(":memory:", isolation_level=None)
store.upgrade(_log, Path("memory"))


def one_input(data):
    for suffix in ".journal1", ".journal2":
        _take(data, suffix)


def _take(data, suffix):
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(_log.cursor()) as rows,
    ):
        (segment := Path(folder, f"a{suffix}")).write_bytes(data)
        store.ingest(_log, segment)
        read = {(id_, e.seq) for id_, events in journal.frames(segment) for e in events}
        assert rows.execute("delete from events where true").rowcount == len(read)
