"""Keep damage local: what cannot be read becomes a gap, and the rest stays of use."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from recorder.core.events import Event, Exit, Gap, Head, Joined, Said, SseFields, Start
from recorder.log import journal
from recorder.policy import Policy
from recorder.protocol import wire

BODIES: dict[str, Any] = {
    "http": Head,
    "sse": SseFields,
    "stderr": str,
    "oversize": str,
    "waiting": str,
    "failure": str,
    "exit": Exit,
    "decision": dict,
    "lookup": Any,
    "said": Said,
    "joined": Joined,
    "gap": Gap,
}
START_LOST = "(start lost)"
"""The name of a session whose start is only a stand-in."""
EARLIEST, LATEST = -6 * 10**16, 25 * 10**16
"""Within the years that `datetime` has."""
_OWNED = """
    select session_id from events indexed by events_starts
    where seq = 0 and instr(body, '"journal":"' || ? || '"')"""
_SPANS = """
    select seq, cast(at as integer), kind = 'end' or kind = 'gap',
      iif(kind = 'gap' and json_valid(body), cast(json_extract(body, '$.lost') as integer), 1)
    from events where session_id = ? and typeof(seq) = 'integer' order by seq"""
"""These rows may be damaged too."""


def checked(rows: list[Any], has_answers: bool = True) -> list[Event]:
    """The events of some rows, or a ValueError. SQLite keeps a value of any type in any column."""
    events = msgspec.convert(rows, list[Event])
    for event in events:
        if not EARLIEST < event.at < LATEST:
            raise ValueError("its time is out of range")
        if event.kind == "message":
            if (has_answers or event.body) and event.message.kind == "noise":
                raise ValueError("it holds no JSON-RPC message")
        elif event.kind in BODIES:
            msgspec.convert(wire.load(event.body), BODIES[event.kind])
    return events


def gap(seq: int, at: int, lost: int) -> Event:
    return Event(seq, at, "gap", "host", wire.dump(Gap(lost)))


def stand_ins(
    connection: sqlite3.Connection, segments: list[Path], is_over: bool
) -> list[journal.Frame]:
    """The gaps that a journal's bad frames have left, once its good ones are in the log.

    A bad frame cannot be trusted to name its session. If no session has a hole, it was the last
    frame of one, and each that has no end gets a gap.
    """
    ids = {id_ for segment in segments for id_, _ in journal.frames(segment)}
    ids.update(id_ for (id_,) in connection.execute(_OWNED, [journal.owner_of(segments[0])]))
    holes, tails = [], []
    for id_ in ids:
        expected, at, is_closed = 0, 0, True
        for seq, at, is_closed, span in connection.execute(_SPANS, [id_]):  # noqa: B007
            if seq > expected:
                holes.append((id_, list(_filling(id_, expected, seq, at))))
            expected = min(seq + max(span or 1, 1), 2**63 - 1)
        if is_over and not is_closed:
            tails.append((id_, [gap(expected, at, 1)]))
    return holes or tails


def _filling(session_id: str, first: int, stop: int, at: int) -> Iterator[Event]:
    if first == 0:  # a session of no known rules is shown as logged
        start = Start(session_id, START_LOST, "unknown", Policy(), rules_version=0)
        yield Event(0, at, "start", "host", wire.dump(start))
        first = 1
    if first < stop:
        yield gap(first, at, stop - first)
