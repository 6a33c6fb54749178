"""What a run has just asked of a server, for a session that goes on where another has ended.

Some clients connect anew for every call, so that no one session holds a loop. Each session takes
over from the newest that has ended, which took over from the one before. One that is still open is
passed over: it may be another agent of the same program. The reading is bounded, waits only a
moment for a lock, writes nothing to the log, and at worst finds nothing.
"""

import contextlib
import heapq
import sqlite3
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import starmap
from pathlib import Path
from typing import Any

from recorder.core.events import Event, RecentCall, Start
from recorder.core.loops import PAUSE_SECONDS, WINDOW
from recorder.log import journal, store
from recorder.log.call_pairing import CallPairing
from recorder.log.calls import RecordedCall
from recorder.places import sqlite_uri

MAX_BYTES = 2 * 1024 * 1024
"""Of journals, and again of the session's events."""
_EVENT_COST = 4096
"""Reading any event takes about as long as reading this much more text."""
_TEXT_BYTES = 128 * 1024
"""Of answers that are searched for times and ids, which is slow."""
_LOCK_SECONDS = 0.2

_STARTS = f"""
    select session_id, {store.COLUMNS} from events where rowid in (
      select rowid from events indexed by events_servers
      where seq = 0 and {store.SERVER_NAME} = ?
      order by at desc limit 200
    ) and json_extract(body, '$.run') = ? order by at desc limit 32"""


def recent_calls(log: Path, run: str, server: str, now: int) -> tuple[RecentCall, ...]:
    with contextlib.suppress(Exception):  # a damaged event can raise anything; traffic comes first
        waiting = _in_journals(log)  # before the log, so that what moves meanwhile is not missed
        starts = {id_: events[0] for id_, events in waiting.items() if 0 in events}
        uri = sqlite_uri(log, "rw") if log.exists() else ":memory:"
        with contextlib.closing(
            sqlite3.connect(uri, timeout=_LOCK_SECONDS, uri=True)
        ) as connection:
            starts |= {id_: Event(*row) for id_, *row in _rows(connection, _STARTS, server, run)}
            for start in map(Start.of, sorted(starts.values(), key=lambda event: -event.at)):
                if (start.run, start.name) == (run, server):
                    stored = starmap(Event, _rows(connection, store.NEWEST_FIRST, start.id))
                    journalled = reversed(waiting[start.id].values())
                    newest = heapq.merge(journalled, stored, key=lambda event: -event.seq)
                    last = next(newest)
                    if last.kind == "end" or _is_gone(log, start):
                        return handed_on(start, _tail(last, newest), now)
    return ()


def handed_on(start: Start, events: Iterable[Event], now: int) -> tuple[RecentCall, ...]:
    """The last calls of a session, after those that it took over. `events` may be just its last."""
    pairing, calls = CallPairing(), deque[RecordedCall](maxlen=WINDOW)
    recent: list[RecentCall] = []
    for event in events:
        if event.kind == "start":
            recent += start.recent
        calls += (call for call in pairing.add(event) if call.is_tool_call and call.server_answer)
    own: list[RecentCall] = []
    room = _TEXT_BYTES
    for call in reversed(calls):
        call.listed = call.listed or pairing.catalog.tools.get(call.tool.name)  # some list later
        if answered := call.answered():
            room -= len(answered.text)
            if room < 0:
                recent = []
                break
            own.append((call.context, answered.compact()))
    oldest = now - PAUSE_SECONDS * 10**6
    return tuple(each for each in (recent + own[::-1])[-WINDOW:] if each[1].answered[0] > oldest)


def _in_journals(log: Path) -> defaultdict[str, dict[int, Event]]:
    """Each session's events by `seq`, in order. The smallest journals are read first."""
    sizes: dict[tuple[Path, ...], int] = {}
    for segments in map(tuple, journal.segments(log).values()):
        sizes[segments] = 0
        for segment in segments:
            with contextlib.suppress(FileNotFoundError):
                sizes[segments] += segment.stat().st_size
    events: defaultdict[str, dict[int, Event]] = defaultdict(dict)
    room = MAX_BYTES
    for segments in sorted(sizes, key=sizes.__getitem__):
        room -= sizes[segments]
        for segment in segments if room >= 0 else ():
            for session_id, some in journal.frames(segment):
                events[session_id].update((event.seq, event) for event in some)
    return events


def _rows(connection: sqlite3.Connection, sql: str, *values: str) -> Iterator[Any]:
    try:
        yield from connection.execute(sql, values)
    except sqlite3.Error:
        connection.close()  # it is locked, or no log yet: wait only once, and go by the journals


def _tail(last: Event, before: Iterable[Event]) -> list[Event]:
    """As many of a session's newest events as fit, in order. An event may be given twice."""
    tail, room = {last.seq: last}, MAX_BYTES
    for event in before:
        room -= _EVENT_COST + len(event.body)
        if room < 0:
            break
        tail[event.seq] = event
    return list(reversed(tail.values()))


def _is_gone(log: Path, start: Start) -> bool:
    """Whether the session's proxy no longer runs. Clients often end one by killing it."""
    if start.journal and start.journal in journal.segments(log):
        try:
            journal.OwnerLock(log, start.journal).release()
        except sqlite3.OperationalError:
            return False
    return True
