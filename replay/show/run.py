"""A run as one timeline: the requests of all its sessions in order, and the loops among them."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from operator import attrgetter, itemgetter
from typing import Any

from msgspec.structs import replace

from recorder.core.events import Event, Joined, Said, Start
from recorder.log.calls import RecordedCall
from recorder.log.reader import Log, Recorded
from recorder.protocol.answers import AnsweredCall
from recorder.protocol.tools import Tool
from replay.show.loops import Loop, LoopFinder
from replay.show.rows import Row, Words
from replay.show.timeline import EndedRequest, Timeline

OnEnded = Callable[[Row, RecordedCall], None]


class RunTimeline:
    """Tool calls are numbered through the whole run, in the order in which they were sent."""

    def __init__(self, log: Log, sessions: list[Recorded]) -> None:
        self.id, self.at = sessions[0].start.run_id, sessions[0].at
        self.timelines: list[Timeline] = []
        self.entries: list[Row | Words] = []
        """Every request of the client, and what the user and the model said."""
        self.calls: list[Row] = []
        self._finder = LoopFinder() if sessions[1:] else None
        self._listed: defaultdict[str, dict[str, Tool]] = defaultdict(dict)  # by server
        self._conversations = _conversations(log, sessions) if self._finder else {}
        self.grow_to(sessions)

    @classmethod
    def of(cls, log: Log, sessions: list[Recorded]) -> "RunTimeline":
        run = cls(log, sessions)
        run.read([log.events(each.start.id) for each in sessions])
        return run

    def grow_to(self, sessions: list[Recorded]) -> bool:
        """Add the sessions that have started since. False if the run has to be read anew."""
        known = [each.start.id for each in self.timelines]
        if [each.start.id for each in sessions[: len(known)]] != known:
            return False
        for each in sessions[len(known) :]:
            self.timelines.append(Timeline(each.start, each.at, len(self.timelines)))
        self.servers = sorted({each.start.name for each in sessions})
        return self._finder is not None or len(sessions) == 1

    def read(self, events: list[Iterable[Event]], on_ended: OnEnded | None = None) -> None:
        """Take in more events of each session. `on_ended` is for a reader that wants bodies."""
        for row, call, answered in _as_they_end(self.timelines, events):
            if self._finder:
                self._judge(self._finder, row, call, answered)
            if on_ended:
                on_ended(row, call)
        self.number()

    def number(self) -> None:
        """Put what has been read in order. Until then, `loops` cannot name its calls."""
        self.entries = list(heapq.merge(*map(_entries, self.timelines), key=attrgetter("at")))
        self.calls = [each for each in self.entries if isinstance(each, Row) and each.index >= 0]
        for index, row in enumerate(self.calls):
            row.index = index

    def start_of(self, row: Row) -> Start:
        return self.timelines[row.session].start

    def _judge(
        self, finder: LoopFinder, row: Row, call: RecordedCall, answered: AnsweredCall | None
    ) -> None:
        timeline, start = self.timelines[row.session], self.start_of(row)
        if call.request.method == "tools/list":
            self._listed[start.name] |= timeline.pairing.catalog.tools
        if answered is None:
            return
        listed = self._listed[start.name].get(answered.tool)
        if listed and not call.listed:  # a client that reconnects need not list the tools again
            answered = replace(answered, may_write=listed.may_write(call.is_revoked))
        conversation: Hashable = self._conversations.get((start.id, row.seq), call.context)
        if start.transport == "import":
            conversation = start.id, timeline.compactions
        server = start.name.encode()  # two servers may have a tool of one name
        own = replace(
            answered,
            tool=f"{start.name}/{answered.tool}",
            key=server + answered.key,
            bare_key=answered.bare_key and server + answered.bare_key,
        )
        finder.add(conversation, row, own, is_heard=call.server_answer is not None)

    def loops(self) -> list[Loop]:
        if self._finder is None:
            return self.timelines[0].loops()
        recorded = (each.start for each in self.timelines if each.start.transport != "import")
        return self._finder.loops(next(recorded, self.timelines[0].start).policy.repeats)

    def servers_in(self, loop: Loop) -> list[str]:
        return list(dict.fromkeys(self.start_of(self.calls[index]).name for index in loop.calls))


def _conversations(log: Log, sessions: list[Recorded]) -> Mapping[tuple[str, int], Hashable]:
    """For each recorded call that a transcript has too: the imported session that made it, and
    how often that had been compacted."""
    made_by = {}
    for start in (each.start for each in sessions if each.start.transport == "import"):
        compactions = 0
        for event in log.events(start.id, answers=False):
            if event.kind == "said":
                compactions += Said.of(event).role == "summary"
            elif event.kind == "joined":
                joined = Joined.of(event)
                made_by[joined.session, joined.seq] = start.id, compactions
    return made_by


def _as_they_end(
    timelines: list[Timeline], events: list[Iterable[Event]]
) -> Iterator[EndedRequest]:
    """A session is not read before its time has come, so that only those that overlap are open."""

    def timed(timeline: Timeline, own: Iterable[Event]) -> Iterator[tuple[int, Any]]:
        yield timeline.at, None
        for ended in timeline.ended_requests(own):
            yield (ended[1].ended_by or ended[1].request).at, ended

    merged = heapq.merge(*map(timed, timelines, events), key=itemgetter(0))
    return filter(None, map(itemgetter(1), merged))


def _entries(timeline: Timeline) -> list[Row | Words]:
    return sorted([*timeline.rows.values(), *timeline.said], key=attrgetter("seq"))
