"""The evidence for and against each tool's determinism, and what `--learn` takes from it.

Only what the server itself said counts, and only a whole, good answer that certainly belongs to
its call. `--learn` reads a bounded number of a server's newest events and stores nothing. It may
so miss a contradiction, which costs no data: a learned tool's note needs a fresh, equal answer.
"""

import contextlib
import sqlite3
import sys
import threading
from pathlib import Path

from msgspec import Struct

from recorder.core.catalog import Catalog
from recorder.core.events import Event
from recorder.errors import UserError
from recorder.log import damage, journal, store
from recorder.log.call_pairing import CallPairing
from recorder.log.calls import RecordedCall
from recorder.protocol.keys import AnswerDigest, CallKey, is_plain_call
from recorder.protocol.wire import storable
from recorder.session import Setup, Sink
from recorder.terminal import warn

SESSIONS_NEEDED = 2
BUDGET = 4 * 1024 * 1024
"""How many bytes of events are read. One session gets a quarter, so that several are heard."""
EVENT_COST = 2048
"""Reading any event takes about as long as reading this much more text."""
LOCK_SECONDS = 0.1
REFRESH_SECONDS = 1.0

_NEWEST_SESSIONS = f"""
    select session_id from events indexed by events_servers
    where seq = 0 and {store.SERVER_NAME} = ? and at < ?
    order by at desc limit ?"""


class Observation(Struct, array_like=True, gc=False):
    """The server's answer to one call."""

    tool: str
    key: bytes
    answer: AnswerDigest
    session_id: str
    number: int | None


def observe(call: RecordedCall, key: CallKey, session_id: str) -> Observation | None:
    request = call.request
    if call.server_answer is None or call.is_doubtful or not request.tool:
        return None
    said = call.read(call.server_answer)
    if said.failed or not said.final or not is_plain_call(request.message):
        return None
    answer = AnswerDigest.of(said, request.seq)
    return Observation(sys.intern(request.tool), key.exact, answer, session_id, call.number)


class Evidence(Struct):
    """How one tool answered repeated calls."""

    same: int = 0
    different: int = 0
    sessions: set[str] = set()
    """The sessions in which a repeated call got the same answer."""
    contradiction: tuple[Observation, Observation] | None = None
    """The first two answers to one call that differ."""

    @property
    def is_enough(self) -> bool:
        return not self.different and len(self.sessions) >= SESSIONS_NEEDED


class Ledger:
    """Compares each answer of one server with its first answer to the same call."""

    def __init__(self) -> None:
        self.tools: dict[str, Evidence] = {}
        self._first: dict[bytes, Observation] = {}

    def add(self, seen: Observation) -> None:
        first = self._first.setdefault(seen.key, seen)
        if first is seen:
            return
        evidence = self.tools.get(seen.tool) or self.tools.setdefault(seen.tool, Evidence())
        if seen.answer.digest == first.answer.digest:
            evidence.same += 1
            evidence.sessions.add(first.session_id)
            evidence.sessions.add(seen.session_id)
        elif seen.answer.contradicts(first.answer):
            evidence.different += 1
            evidence.contradiction = evidence.contradiction or (first, seen)
        else:  # more of it is redacted now, so later answers can be compared only with this one
            self._first[seen.key] = seen


class _Tail(Struct):
    """What the newest events of one session show."""

    observations: list[Observation]
    catalog: Catalog
    cost: int


class RecentCalls:
    """Learns from a log as it is now. Each session is read once, however often it is needed."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._tails: dict[str, _Tail] = {}
        self.damaged: list[str] = []

    def learned(self, server: str, before: int = 2**63 - 1) -> tuple[str, ...]:
        """The tools that a session which starts at the time `before` takes as deterministic.

        A tool whose listing was not among the events is included: the new session's decides.
        """
        tails, room = [], BUDGET
        newest = [storable(server), before, BUDGET // EVENT_COST]
        for (session_id,) in self._connection.execute(_NEWEST_SESSIONS, newest).fetchall():
            if room <= 0:
                break
            if session_id not in self._tails:
                try:
                    self._tails[session_id] = self._read(session_id)
                except (ValueError, sqlite3.DatabaseError) as error:
                    if store.is_locked(error):
                        raise
                    self.damaged.append(session_id)
                    continue
            tails.append(self._tails[session_id])
            room -= tails[-1].cost
        ledger, listed = Ledger(), Catalog().tools
        for tail in reversed(tails):
            listed |= tail.catalog.tools
            for seen in tail.observations:
                ledger.add(seen)
        consistent = sorted(name for name, evidence in ledger.tools.items() if evidence.is_enough)
        return tuple(name for name in consistent if name not in listed or listed[name].read_only)

    def _read(self, session_id: str) -> _Tail:
        events, cost = [], 0
        with contextlib.closing(self._connection.execute(store.NEWEST_FIRST, [session_id])) as rows:
            for row in rows:
                [event] = damage.checked([row])
                events.append(event)
                cost += EVENT_COST + len(event.body)
                if cost >= BUDGET // 4:
                    break
        pairing = CallPairing()
        calls = (call for event in reversed(events) for call in pairing.add(event))
        observations = list(filter(None, (observe(call, call.key, session_id) for call in calls)))
        return _Tail(observations, pairing.catalog, cost)


def _learned_now(log: Path, server: str) -> tuple[str, ...]:
    if log.exists() and log.stat().st_size > 16 * BUDGET:
        with contextlib.closing(sqlite3.connect(log, timeout=LOCK_SECONDS)) as connection:
            if store.format_of(connection, log) < store.FORMAT:
                return ()  # an upgrade reads the whole log, so it is left to the writer's thread
    segments = journal.files(log)
    with contextlib.closing(store.connect(log, LOCK_SECONDS, create=bool(segments))) as connection:
        with contextlib.suppress(FileNotFoundError):  # a live proxy has just moved its own
            if sum(path.stat().st_size for path in segments) < BUDGET // 8:
                store.recover(connection, log)  # clients often end a proxy by killing it
        recent = RecentCalls(connection)
        learned = recent.learned(server)
    for session_id in recent.damaged:
        warn(f"An event of session {session_id} cannot be read, so nothing is learned from it.")
    return learned


class Learner:
    """Sets `setup.learned` now, and again after sessions end, for a proxy that serves many.

    Nothing here raises or waits long: without the log, nothing is learned.
    """

    def __init__(self, log: Path, setup: Setup) -> None:
        self._log, self._setup = log.resolve(), setup
        self._refresh: threading.Timer | None = None
        try:
            setup.learned = _learned_now(self._log, setup.name)
        except Exception as error:  # a damaged event can raise anything, and traffic comes first
            writer_tells = isinstance(error, UserError | sqlite3.Error | OSError)
            if store.is_locked(error):
                warn(f"{self._log} is locked, so this session learns nothing from it.")
            elif not writer_tells:
                warn(f"{self._log} holds an event that cannot be read, so nothing is learned.")

    def append(self, sink: Sink, session_id: str, events: list[Event]) -> None:
        """Pass events on. The delay gives the writer time to move them into the log."""
        sink(session_id, events)
        if events[-1].kind == "end" and not (self._refresh and self._refresh.is_alive()):
            self._refresh = threading.Timer(REFRESH_SECONDS, self._learn_again)
            self._refresh.start()

    def _learn_again(self) -> None:
        with contextlib.suppress(Exception):
            self._setup.learned = _learned_now(self._log, self._setup.name)

    def close(self) -> None:
        if self._refresh:
            self._refresh.cancel()
            self._refresh.join()
