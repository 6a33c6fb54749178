"""Whatever a journal segment holds, what can be read of it goes into a log, and gaps are marked.

A fuzzer cannot guess a checksum, so each input is also tried as the payload of a well-made frame.
"""

import contextlib
import sqlite3
import tempfile
import zlib
from pathlib import Path

import msgspec

from recorder.core.events import Event
from recorder.log import damage, journal, store


def _framed(payload):
    return len(payload).to_bytes(4, "big") + zlib.crc32(payload).to_bytes(4, "big") + payload


_events = [
    Event(1, 2, "message", "client", b"{}", 3, "server"),
    damage.gap(4, 5, 2),
    Event(7, 8, "decision", "proxy", b'{"action":"asked"}'),
]
_payload = msgspec.msgpack.encode(("id", _events))
_GOOD = _framed(msgspec.msgpack.encode(("good", _events)))
SEEDS = [_payload, (len(_payload).to_bytes(4, "big") + _payload) * 2, _framed(_payload) * 2]
SEEDS.append(_payload.replace(b'"lost":', b'"lost"0'))

_log = sqlite3.connect(":memory:", isolation_level=None)
store.upgrade(_log, Path("memory"))


def one_input(data):
    _take(data, "journal1")
    _take(data, "journal2")
    with contextlib.suppress(OverflowError):  # no proxy puts a checksum on a number past 63 bits
        assert ("good", 1) in _take(_framed(data) + _GOOD, "journal2")


def _take(data, suffix):
    with tempfile.TemporaryDirectory() as folder:
        segment = Path(folder, f"log.owner.0.{suffix}")
        segment.write_bytes(data)
        store.ingest(_log, segment)
        read = {(id_, event.seq) for id_, events in journal.frames(segment) for event in events}
        assert _log.execute("select count(*) from events").fetchone() == (len(read),)
        store.append(_log, damage.stand_ins(_log, [segment], is_over=True))
        _log.execute("delete from events")
    return read
