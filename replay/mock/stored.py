"""A session's index in the form that a log keeps, so that a later mock need not read its calls."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct, msgpack

from recorder.log.calls import Loader, RecordedCall, ServerMessage
from replay.mock.candidates import Candidate, ClientProfile

_FEW_EVENTS = 5000
# All that the mock reads of a call. Raise `summaries.VERSION` when these change.
_VALUES = ("number", "ending", "is_doubtful", "is_resumable", "retry")
_EVENTS = (
    *("request", "answer", "server_request", "server_answer"),
    *("http_request", "http_response", "failure", "ended_by"),
)


class StoredIndex(Struct):
    losses: list[int]
    """How many events each of its gaps lost."""
    profiles: list[ClientProfile] = []
    rows: list[tuple[bytes, int, str | None, str | None, bool, bool, bytes]] = []

    @classmethod
    def of(cls, candidates: list[Candidate], losses: list[int]) -> "StoredIndex":
        numbers: dict[ClientProfile, int] = {}
        rows = []
        for each in candidates:
            profile = numbers.setdefault(each.profile, len(numbers))
            facts = each.method, each.tool, each.succeeded, each.is_revoked
            rows.append((each.key, profile, *facts, _packed(each.call)))
        return cls(losses, list(numbers), rows)

    def candidates(self, load: Loader) -> Iterator[Candidate]:
        """Each reads its call from the log when that is first needed."""
        profiles, unpack = self.profiles, partial(_unpacked, load)
        for key, profile, method, tool, succeeded, is_revoked, call in self.rows:
            yield Candidate(
                key, profiles[profile], method, tool, succeeded, is_revoked, call, unpack
            )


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
