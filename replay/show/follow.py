"""Watch a live log: each call once it is answered, and each loop as it grows."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path

from recorder.log.choice import Choice
from recorder.log.reader import Log, Recorded
from replay.show.loops import Loop
from replay.show.rows import Row
from replay.show.timeline import Timeline

_POLL_SECONDS = 0.3


def updates(
    path: Path, session: str | None, name: str | None
) -> Iterator[tuple[Log, Timeline, Row | Loop]]:
    """What the log holds, then what is added to it, without end."""
    watched: dict[str, _FollowedSession] = {}
    ended: set[str] = set()
    while True:
        with Log(path) as log:  # opening it takes in the journals
            for recorded in log.sessions(Choice(session)):
                id_ = recorded.start.id
                if id_ in ended or name not in (None, recorded.start.name):
                    continue
                one = watched[id_] = watched.get(id_) or _FollowedSession(recorded)
                yield from ((log, one.timeline, item) for item in one.updates(log))
                if one.timeline.ended:
                    ended.add(id_)
                    del watched[id_]
        time.sleep(_POLL_SECONDS)


class _FollowedSession:
    """A session, and how much of it has been shown."""

    def __init__(self, session: Recorded) -> None:
        self.timeline = Timeline(session.start, session.at)
        self._seen = 0
        self._open: list[Row] = []
        self._counts: dict[int, int] = {}  # of each loop, by its first call

    def updates(self, log: Log) -> Iterator[Row | Loop]:
        timeline, before = self.timeline, self.timeline.rerun.state.seq
        timeline.read(log.events(timeline.start.id, before))
        if timeline.rerun.state.seq == before:
            return
        rows = [*self._open, *itertools.islice(timeline.rows.values(), self._seen, None)]
        self._seen, self._open = len(timeline.rows), []
        loop_of = {index: loop for loop in timeline.loops() for index in loop.calls}
        for row in rows:
            loop = loop_of.get(row.index)
            if row.seq in timeline.pairing.open:
                self._open.append(row)
            elif loop is None:
                yield row
            elif self._counts.get(loop.calls[0]) != loop.count:
                self._counts[loop.calls[0]] = loop.count
                yield loop
