"""Watch a live log: each request once it has ended, and each loop as it grows."""

import contextlib
import time
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from recorder.core.events import Event
from recorder.core.recent import remember
from recorder.log import journal
from recorder.log.choice import Choice, runs_of
from recorder.log.reader import Log, Recorded
from replay.show.loops import Loop
from replay.show.rows import Row
from replay.show.run import RunTimeline
from replay.show.timeline import Timeline

Update = tuple[Log, RunTimeline, Timeline, Row | Loop]

_POLL_SECONDS = 0.3
_RUNS_KEPT = 16


class Follower:
    def __init__(self, path: Path, choice: Choice, with_past: bool) -> None:
        """A run or a server that is chosen need not be in the log yet."""
        self._path, self._choice = path, choice
        self._runs: dict[str, RunTimeline] = {}  # those that were active last
        self._run_id: str | None = None
        with Log(path) as log:
            self._seen = log.lengths()
            if choice.last or choice.session:
                self._run_id = next((run.id for run in log.runs(choice)), None)
            if with_past:
                for each in log.sessions(Choice(since=choice.since)):
                    self._seen.pop(each.start.id, None)

    def updates(self) -> Iterator[Update]:
        """Without end. While no file changes, the log is not even opened."""
        last_states = None
        while True:
            states = _file_states(self._path.resolve())
            if states != last_states:
                with Log(self._path, is_quiet=True) as log:  # which takes in the journals
                    yield from self._changes(log)
            last_states = states
            time.sleep(_POLL_SECONDS)

    def _changes(self, log: Log) -> Iterator[Update]:
        lengths = log.lengths()
        grown = {id_ for id_, length in lengths.items() if length != self._seen.get(id_)}
        sessions = log.sessions() if grown else []
        for run in runs_of(s for s in sessions if s.start.id in lengths and self._is_chosen(s)):
            if any(each.start.id in grown for each in run.sessions):
                yield from self._news(log, run.sessions, lengths)
        self._seen = lengths

    def _is_chosen(self, session: Recorded) -> bool:
        choice, start = self._choice, session.start
        return (
            choice.name in (None, start.name)
            and self._run_id in (None, start.run_id)
            and start.run_id.startswith(choice.run or "")
            and start.id.startswith(choice.session or "")
        )

    def _news(
        self, log: Log, sessions: list[Recorded], lengths: dict[str, int]
    ) -> Iterator[Update]:
        run = self._runs.get(sessions[0].start.run_id)
        if run is None or not run.grow_to(sessions):
            run = RunTimeline(log, sessions)
            run.read(
                [_unread(log, each, self._seen) for each in run.timelines]
            )  # it may be looping
        remember(self._runs, run.id, run, _RUNS_KEPT)
        shown = {each: (each.rerun.state.seq, set(each.pairing.open)) for each in run.timelines}
        run.read([_unread(log, each, lengths) for each in run.timelines])

        def has_just_ended(timeline: Timeline, row: Row) -> bool:
            next_seq, was_open = shown[timeline]
            is_due = row.seq >= next_seq or row.seq in was_open
            return is_due and row.seq not in timeline.pairing.open

        rows = [(t, e) for t, e in run.entries if isinstance(e, Row) and has_just_ended(t, e)]
        loop_of = {index: loop for loop in run.loops() for index in loop.calls}
        newest = {id(loop_of[row.index]): row for _, row in rows if row.index in loop_of}
        for timeline, row in rows:
            if row.index not in loop_of:
                yield log, run, timeline, row
            elif newest[id(loop_of[row.index])] is row:
                yield log, run, timeline, loop_of[row.index]


def _unread(log: Log, timeline: Timeline, lengths: dict[str, int]) -> Iterator[Event]:
    first, length = timeline.rerun.state.seq, lengths.get(timeline.start.id, 0)
    if first < length:
        yield from takewhile(lambda event: event.seq < length, log.events(timeline.start.id, first))


def _file_states(log: Path) -> list[object]:
    states: list[object] = []
    for path in [log, *(path for owned in journal.segments(log).values() for path in owned)]:
        with contextlib.suppress(FileNotFoundError):
            found = path.stat()
            states.append((path, found.st_ino, found.st_size, found.st_mtime_ns))
    return states
