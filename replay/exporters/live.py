"""Send a log's requests as they end, each at least once.

The place in the log is kept in a file of its own, and moves only after the endpoint has taken the
spans before it. So the log is the queue: a kill or an outage can repeat a span, but not lose one.
"""

import contextlib
import sqlite3
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from recorder.core.events import Event, Start
from recorder.errors import UserError
from recorder.log import journal, store
from recorder.log.calls import RecordedCall
from recorder.log.choice import Choice
from recorder.log.reader import Log
from recorder.log.scrub import Cleaner, Scrubber
from recorder.terminal import warn
from replay.exporters.otlp import SpanEndpoint, batches
from replay.exporters.spans import spans_of
from replay.show.follow import Follower
from replay.show.rows import Row
from replay.show.run import RunTimeline
from replay.show.timeline import Timeline

_LONGEST_PAUSE_SECONDS = 15
_HELD_BYTES = 16 * 1024 * 1024
_CALL_BYTES = 2048
"""About what a call takes in memory, besides its bodies."""


class _RedactingFollower(Follower):
    def __init__(self, path: Path, choice: Choice, with_past: bool) -> None:
        super().__init__(path, choice, with_past)
        self._cleaners: WeakKeyDictionary[Timeline, Cleaner] = WeakKeyDictionary()

    def _unread(self, log: Log, timeline: Timeline, lengths: dict[str, int]) -> Iterator[Event]:
        clean = self._cleaners.get(timeline) or Scrubber().cleaner()
        self._cleaners[timeline] = clean
        for event in map(clean, super()._unread(log, timeline, lengths)):  # to learn the secrets
            if event.kind == "start":
                timeline.start = replace(timeline.start, name=Start.of(event).name)
        yield from map(clean, super()._unread(log, timeline, lengths))


class _Unsent:
    """Ended calls wait for the rest of their run, which may show a loop, while they fit."""

    def __init__(self, endpoint: SpanEndpoint, bodies: bool) -> None:
        self._endpoint, self._bodies = endpoint, bodies
        self._calls: list[tuple[Row, RecordedCall]] = []
        self._bytes = 0

    def add(self, run: RunTimeline, row: Row, call: RecordedCall) -> None:
        self._calls.append((row, call))
        self._bytes += _CALL_BYTES + len(call.request.body) + row.size
        if self._bytes > _HELD_BYTES:
            run.number()
            self.send(run)

    def send(self, run: RunTimeline) -> None:
        for batch in batches(spans_of(run, self._calls, self._bodies)):
            _until_done(partial(self._endpoint.send, batch, may_reject=True))
        self._calls, self._bytes = [], 0


def follow(
    log: Path,
    choice: Choice,
    endpoint: SpanEndpoint,
    place: Path | None,
    bodies: bool,
    redacts: bool,
) -> None:
    """Runs until it is interrupted."""
    place = place or log.with_name(f"{log.name}.otlp-{endpoint.label}")
    watch = partial(_RedactingFollower if redacts else Follower, log, choice, bool(choice.since))
    is_there = log.exists() or journal.segments(log.resolve())
    with _opened(place, watch().seen if is_there else {}, bool(choice.since)) as db:

        def send_on() -> None:
            follower, unsent = watch(), _Unsent(endpoint, bodies)
            follower.seen = dict(db.execute("select * from sent"))
            for _, run in follower.grown_runs(unsent.add):
                unsent.send(run)
                _save(db, {each.start.id: follower.seen[each.start.id] for each in run.timelines})

        _until_done(send_on)


@contextlib.contextmanager
def _opened(place: Path, first: dict[str, int], has_since: bool) -> Iterator[sqlite3.Connection]:
    """The file stays locked, since two exporters would each skip what the other has sent."""
    with contextlib.suppress(OSError):  # no proxy may have made the log's folder yet
        place.parent.mkdir(mode=0o700, parents=True)
    try:
        with contextlib.closing(sqlite3.connect(place, timeout=0, isolation_level=None)) as db:
            tables = [name for (name,) in db.execute("select name from sqlite_master")]
            if tables not in ([], ["sent"]):
                raise sqlite3.DatabaseError("it is another kind of database")
            db.executescript("pragma locking_mode = exclusive; begin exclusive; commit")
            with store.transaction(db):
                db.execute("create table if not exists sent (id primary key, seq) without rowid")
                db.executemany("insert into sent values (?, ?)", () if tables else first.items())
            start = "--since" if has_since else "now"
            warn(f"Sending from {f'the place in {place}' if tables else start} on.", "replay")
            yield db
    except sqlite3.Error as error:
        cause = "another export is using it" if store.is_locked(error) else error
        raise UserError(f"Cannot keep the place in {place}: {cause}. See --place.") from error


def _save(db: sqlite3.Connection, seen: dict[str, int]) -> None:
    with store.transaction(db):
        db.executemany("insert or replace into sent values (?, ?)", seen.items())


def _until_done(action: Callable[[], None]) -> None:
    """Outlast an outage of the endpoint, or of the log. Each cause is named once."""
    pause, named = 0.1, None
    while True:
        try:
            return action()
        except UserError as error:
            if named != str(error):
                warn(f"{error} Trying again.", "replay")
            named = str(error)
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
