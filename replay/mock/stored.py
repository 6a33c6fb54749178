"""A session's index in the form that a log keeps, so that a later mock need not read its calls."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, msgpack

from recorder.log.calls import Loader, RecordedCall, ServerMessage
from replay.mock.candidates import SESSION_SPAN, Candidate, ClientProfile

_FEW_EVENTS = 5000
# All that the mock reads of a call. Raise `summaries.VERSION` when these change.
_VALUES = ("number", "ending", "is_doubtful", "is_resumable", "retry")
_EVENTS = (
    *("request", "answer", "server_request", "server_answer"),
    *("http_request", "http_response", "failure", "ended_by"),
)
_Row = tuple[int, int, str | None, str | None, bool, bool, bool, bytes, bytes]
_decode_rows = msgpack.Decoder(list[_Row]).decode


class StoredIndex(Struct):
    losses: list[int]
    """How many events each of its gaps lost."""
    profiles: list[ClientProfile]
    rows: dict[bytes, Raw]
    """By key. They are decoded only when that key is asked for."""

    @classmethod
    def of(cls, by_key: Mapping[bytes, list[Candidate]], losses: list[int]) -> "StoredIndex":
        numbers: dict[ClientProfile, int] = {}

        def row(each: Candidate) -> _Row:
            profile = numbers.setdefault(each.profile, len(numbers))
            facts = each.method, each.tool, each.succeeded, each.is_revoked, each.is_plain
            return each.position % SESSION_SPAN, profile, *facts, each.trail, _packed(each.call)

        rows = {key: Raw(msgpack.encode([*map(row, same)])) for key, same in by_key.items()}
        return cls(losses, list(numbers), rows)


class StoredCalls(Mapping[bytes, list[Candidate]]):
    """One session's candidates by key. Each reads its call from the log when that is needed."""

    def __init__(self, index: StoredIndex, session: int, load: Loader) -> None:
        self._index, self._session, self._unpack = index, session, partial(_unpacked, load)
        self._decoded: dict[bytes, list[Candidate]] = {}

    def __getitem__(self, key: bytes) -> list[Candidate]:
        if key not in self._decoded:
            session, profiles, unpack = self._session, self._index.profiles, self._unpack
            first = session * SESSION_SPAN
            self._decoded[key] = [
                Candidate(session, first + row[0], key, profiles[row[1]], *row[2:], unpack)
                for row in _decode_rows(self._index.rows[key])
            ]
        return self._decoded[key]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._index.rows)

    def __len__(self) -> int:
        return len(self._index.rows)


def is_worth_storing(log: Path, events: int) -> bool:
    """A log in a Git work tree may be committed, and a test must not change it."""
    if events <= _FEW_EVENTS or not os.access(log, os.W_OK):
        return False
    return not any(os.path.exists(folder / ".git") for folder in log.resolve().parents)


def _packed(call: RecordedCall) -> bytes:
    """With the `seq` of each event in its place."""
    events = [getattr(call, name) for name in _EVENTS]
    messages = [
        [(each.event.seq, each.reply and each.reply.seq) for each in some]
        for some in (call.during, call.after)
    ]
    values = [getattr(call, name) for name in _VALUES]
    return msgpack.encode([values, [event and event.seq for event in events], *messages])


def _unpacked(load: Loader, packed: bytes) -> RecordedCall:
    values, seqs, during, after = msgpack.decode(packed)
    events: dict[int | None, Any] = {None: None}
    for seq in sorted({*seqs, *(seq for pair in during + after for seq in pair)} - {None}):
        events[seq] = load(seq)
    return RecordedCall(
        **dict(zip(_VALUES, values, strict=True)),
        **dict(zip(_EVENTS, map(events.__getitem__, seqs), strict=True)),
        during=[ServerMessage(events[seq], events[reply]) for seq, reply in during],
        after=[ServerMessage(events[seq], events[reply]) for seq, reply in after],
    )
