"""A run as one timeline: the requests of all its sessions in order, and the loops among them."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from recorder.core.events import Event, Joined, Said
from recorder.log.calls import RecordedCall
from recorder.log.reader import Log, Recorded
from recorder.protocol.tools import Tool
from replay.show.loops import Loop, LoopFinder
from replay.show.rows import Row, Words
from replay.show.timeline import EndedRequest, Timeline

OnEnded = Callable[[Timeline, RecordedCall], None]


class Origin(NamedTuple):
    """Where one of a run's rows is from. `row.index` counts within that session."""

    timeline: Timeline
    row: Row


class RunTimeline:
    """Tool calls are numbered through the whole run, in the order in which they were sent."""

    def __init__(self, log: Log, sessions: list[Recorded]) -> None:
        self.id, self.at = sessions[0].start.run_id, sessions[0].at
        self.timelines = [Timeline(each.start, each.at) for each in sessions]
        self.servers = sorted({each.start.name for each in sessions})
        self.entries: list[tuple[Timeline, Row | Words]] = []
        """Every request of the client, and what the user and the model said."""
        self.calls: list[Row] = []
        self.origins: list[Origin] = []
        """Of each of the calls."""
        self._finder = LoopFinder() if sessions[1:] else None
        self._found: dict[tuple[Timeline, int], Row] = {}  # the finder's rows, by `seq`
        self._listed: defaultdict[str, dict[str, Tool]] = defaultdict(dict)  # by server
        self._conversations = _conversations(log, sessions) if self._finder else {}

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
        self.timelines += [Timeline(each.start, each.at) for each in sessions[len(known) :]]
        self.servers = sorted({each.start.name for each in sessions})
        return self._finder is not None or len(sessions) == 1

    def read(self, events: list[Iterable[Event]], on_ended: OnEnded | None = None) -> None:
        """Take in more events of each session. `on_ended` is for a reader that wants bodies."""
        if not (self._finder or on_ended):
            self.timelines[0].read(events[0])
        else:
            for timeline, ended in _as_they_end(zip(self.timelines, events, strict=True)):
                if self._finder:
                    self._judge(self._finder, timeline, ended)
                if on_ended:
                    on_ended(timeline, ended.call)
        self.entries, self.calls, self.origins = [], [], []
        in_order = heapq.merge(*map(_entries, self.timelines), key=lambda pair: pair[1].at)
        for timeline, entry in in_order:
            if isinstance(entry, Row) and entry.index >= 0:
                self.origins.append(Origin(timeline, entry))
                if self._finder:
                    entry = self._found.get((timeline, entry.seq)) or replace(entry)
                    entry.index = len(self.calls)
                self.calls.append(entry)
            self.entries.append((timeline, entry))

    def _judge(self, finder: LoopFinder, timeline: Timeline, ended: EndedRequest) -> None:
        call, answered = ended
        start, seq = timeline.start, call.request.seq
        if call.request.method == "tools/list":
            self._listed[start.name] |= timeline.pairing.catalog.tools
        if answered is None:
            return
        listed = self._listed[start.name].get(answered.tool)
        if listed and not call.listed:  # a client that reconnects need not list the tools again
            answered = replace(answered, may_write=listed.may_write(call.is_revoked))
        row = self._found[timeline, seq] = replace(timeline.rows[seq])
        conversation: Hashable = self._conversations.get((start.id, seq), call.context)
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
        return list(dict.fromkeys(self.origins[index].timeline.start.name for index in loop.calls))


def _conversations(log: Log, sessions: list[Recorded]) -> Mapping[tuple[str, int], Hashable]:
    """For each recorded call that a transcript has too: the imported session that made it, and
    how often that had been compacted."""
    made_by = {}
    for start in (each.start for each in sessions if each.start.transport == "import"):
        compactions = 0
        for event in log.events(start.id):
            if event.kind == "said":
                compactions += Said.of(event).role == "summary"
            elif event.kind == "joined":
                joined = Joined.of(event)
                made_by[joined.session, joined.seq] = start.id, compactions
    return made_by


def _as_they_end(
    sessions: Iterable[tuple[Timeline, Iterable[Event]]],
) -> Iterator[tuple[Timeline, EndedRequest]]:
    """A session is not read before its time has come, so that only those that overlap are open."""
    waiting: list[tuple[int, int, Timeline, EndedRequest | None, Iterator[EndedRequest]]] = [
        (timeline.at, place, timeline, None, timeline.ended_requests(events))
        for place, (timeline, events) in enumerate(sessions)
    ]
    while waiting:
        _, place, timeline, ended, rest = heapq.heappop(waiting)
        if ended:
            yield timeline, ended
        if following := next(rest, None):
            last = following.call.ended_by or following.call.request
            heapq.heappush(waiting, (last.at, place, timeline, following, rest))


def _entries(timeline: Timeline) -> Iterator[tuple[Timeline, Row | Words]]:
    own: list[Row | Words] = [*timeline.rows.values(), *timeline.said]
    return ((timeline, entry) for entry in sorted(own, key=lambda entry: entry.seq))
