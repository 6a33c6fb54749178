"""Watch a live log: each request once it has ended, and each loop as it grows."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path

from recorder.core.events import Event
from recorder.core.recent import remember
from recorder.log import journal
from recorder.log.calls import RecordedCall
from recorder.log.choice import Choice, runs_of
from recorder.log.reader import Log, Recorded
from replay.show.loops import Loop
from replay.show.rows import Row
from replay.show.run import RunTimeline
from replay.show.timeline import Timeline

_POLL_SECONDS = 0.3
_RUNS_KEPT = 16

OnEnded = Callable[[RunTimeline, Row, RecordedCall], None]


class Follower:
    def __init__(self, path: Path, choice: Choice, with_past: bool) -> None:
        """A run or a server that is chosen need not be in the log yet."""
        self._path, self._choice = path, choice
        self._runs: dict[str, RunTimeline] = {}  # those that were active last
        self._run_id: str | None = None
        with Log(path) as log:
            self.seen = log.lengths()
            """For each session, the first `seq` that is news."""
            if choice.last or choice.session:
                self._run_id = next((run.id for run in log.runs(choice)), None)
            if with_past:
                for each in log.sessions(Choice(since=choice.since)):
                    self.seen.pop(each.start.id, None)

    def updates(self) -> Iterator[tuple[Log, RunTimeline, Row, Loop | None]]:
        """Each request that has ended. Of those in a loop, only the newest, with that loop."""
        ended: set[Row] = set()
        for log, run in self.grown_runs(lambda _run, row, _call: ended.add(row)):
            rows = [row for row in run.entries if isinstance(row, Row) and row in ended]
            ended.clear()
            loop_of = {index: loop for loop in run.loops() for index in loop.calls}
            newest = {id(loop_of.get(row.index)): row for row in rows}
            for row in rows:
                loop = loop_of.get(row.index)
                if loop is None or newest[id(loop)] is row:
                    yield log, run, row, loop

    def grown_runs(self, on_ended: OnEnded) -> Iterator[tuple[Log, RunTimeline]]:
        """Without end. A run comes after `on_ended` has had each of its newly ended requests.

        While no file changes, the log is not even opened.
        """
        last_states = None
        while True:
            states = _file_states(self._path.resolve())
            if states != last_states:
                with Log(self._path, is_quiet=True) as log:  # which takes in the journals
                    lengths = log.lengths()
                    for sessions in self._grown(log, lengths):
                        yield log, self._read(log, sessions, lengths, on_ended)
                    self.seen = lengths
            last_states = states
            time.sleep(_POLL_SECONDS)

    def _grown(self, log: Log, lengths: dict[str, int]) -> Iterator[list[Recorded]]:
        grown = {id_ for id_, length in lengths.items() if length != self.seen.get(id_)}
        sessions = log.sessions() if grown else []
        for run in runs_of(s for s in sessions if s.start.id in lengths and self._is_chosen(s)):
            changed = [each.start for each in run.sessions if each.start.id in grown]
            for start in changed:
                if start.transport == "import":  # a transcript is replaced whole as it grows
                    self.seen.pop(start.id, None)
                    self._runs.pop(run.id, None)
            if changed:
                yield run.sessions

    def _is_chosen(self, session: Recorded) -> bool:
        choice, start = self._choice, session.start
        return (
            choice.name in (None, start.name)
            and self._run_id in (None, start.run_id)
            and start.run_id.startswith(choice.run or "")
            and start.id.startswith(choice.session or "")
        )

    def _read(
        self, log: Log, sessions: list[Recorded], lengths: dict[str, int], on_ended: OnEnded
    ) -> RunTimeline:
        run = self._runs.get(sessions[0].start.run_id)
        if run is None or not run.grow_to(sessions):
            run = RunTimeline(log, sessions)
            # Its past holds the calls that are still open, and the beginning of any loop.
            run.read([self._unread(log, each, self.seen) for each in run.timelines])
        remember(self._runs, run.id, run, _RUNS_KEPT)
        run.read(
            [self._unread(log, each, lengths) for each in run.timelines], partial(on_ended, run)
        )
        self.seen |= {each.start.id: lengths[each.start.id] for each in sessions}
        return run

    def _unread(self, log: Log, timeline: Timeline, lengths: dict[str, int]) -> Iterator[Event]:
        first, length = timeline.rerun.state.seq, lengths.get(timeline.start.id, 0)
        if first < length:
            events = log.events(timeline.start.id, first)
            yield from takewhile(lambda event: event.seq < length, events)


def _file_states(log: Path) -> list[object]:
    states: list[object] = []
    for path in [log, *journal.files(log)]:
        with contextlib.suppress(FileNotFoundError):
            found = path.stat()
            states.append((path, found.st_ino, found.st_size, found.st_mtime_ns))
    return states
