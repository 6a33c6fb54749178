"""What the page is told of a session: its timeline, with both sides of every request."""

import glob
import shlex
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace
from rich.text import Text

from recorder.core.events import Event
from recorder.log.reader import Log, Recorded
from recorder.overlay import Overlay
from recorder.protocol import wire
from recorder.tokens import answer_characters
from replay.calls import Call, Calls
from replay.check.whatif import WhatIf
from replay.report.bodies import Bodies, Body
from replay.show import text
from replay.show.changes import changes
from replay.show.loops import Loop
from replay.show.rows import Row
from replay.show.timeline import Timeline


class ProxyRequest(Struct):
    """A request that the proxy made itself, for one of the client's."""

    to: str
    name: int
    asked: Body
    answer: Body | None = None


class PageRequest(Struct, omit_defaults=True, rename="camel"):
    """What is usual is left out, since there is one of these for every request.

    Names and actions are indexes of texts, as the parts of a body are.
    """

    name: int
    at: int
    """Milliseconds since the session began."""
    sent: Body
    call: int | None = None
    """Its index among the tool calls."""
    outcome: str = "answered"
    took: float | None = None
    asks: int = 0
    reads: int = 0
    spared: int = 0
    """Characters: of the arguments, of the answer, and that a note saved or would have saved.

    The last is negative where the note is longer than the answer.
    """
    repeat_of: int | None = None
    stands_for: int | None = None
    """For a note: the last call at which the server gave the answer."""
    saw: Body | None = None
    got: Body | None = None
    said: Body | None = None
    """What the server got and said. None if the same as the client's; empty if nothing."""
    actions: list[int] = []
    asides: list[ProxyRequest] = []


class NotesWhatIf(Struct):
    """The what-if that gave a session with no notes its curve with notes."""

    options: str
    noted: list[int]
    wrong: list[int]


class PageSession(Struct, rename="camel"):
    id: str
    name: str
    at: int
    """Milliseconds since 1970."""
    server: str
    client: str
    verdict: list[str]
    is_sound: bool
    requests: list[PageRequest]
    loops: list[Loop]
    what_if: NotesWhatIf | None


class _Sides:
    """Collects the bodies of each request while the timeline reads the events."""

    def __init__(self, bodies: Bodies, began: int) -> None:
        self.requests: dict[int, PageRequest] = {}
        self._bodies, self._began = bodies, began
        self._pairs = Calls()
        self._asides: dict[int, ProxyRequest] = {}

    def passing(self, events: Iterable[Event]) -> Iterator[Event]:
        pairs = self._pairs
        for event in events:
            if call := pairs.add(event):
                self._close(call)
            elif event.seq in pairs.open:
                self._open(pairs.open[event.seq])
            elif event.kind == "message" and event.request is not None:
                self._follow(event, event.request)
            yield event
        for call in pairs.open.values():
            self._close(call)

    def _name(self, request: Event) -> int:
        return self._bodies.text(request.tool or request.method or "")

    def _open(self, call: Call) -> None:
        event = call.request
        at = (event.at - self._began) // 1000
        request = PageRequest(self._name(event), at, self._bodies.of(event))
        request.got = None if event.target else ()
        request.asks = len(wire.dump(call.arguments).decode()) if call.is_tool_call else 0
        self.requests[event.seq] = request

    def _follow(self, event: Event, seq: int) -> None:
        """What the proxy sent on for a request, what it asked besides, and the answers to that."""
        kind = event.message.kind
        if kind == "response" and seq in self._asides:
            self._asides.pop(seq).answer = self._bodies.of(event)
        elif kind == "request" and event.target and (call := self._pairs.open.get(seq)):
            request, body = self.requests[seq], self._bodies.of(event)
            if event.message.id == call.request.message.id:
                request.got = None if body == request.sent else body
            else:
                self._asides[event.seq] = ProxyRequest(event.target, self._name(event), body)
                request.asides.append(self._asides[event.seq])

    def _close(self, call: Call) -> None:
        request = self.requests[call.request.seq]
        request.saw = self._bodies.of(call.answer) if call.answer else ()
        if call.server_answer is not call.answer:
            said = self._bodies.of(call.server_answer) if call.server_answer else ()
            request.said = None if said == request.saw else said
        if call.answer and call.server_answer and call.outcome == "noted":
            full = answer_characters(call.server_answer.message)
            request.spared = full - answer_characters(call.answer.message)


def session(log: Log, recorded: Recorded, bodies: Bodies) -> PageSession:
    start, sides = recorded.start, _Sides(bodies, recorded.at)
    timeline = Timeline(start, recorded.at).read(sides.passing(log.events(start.id)))
    loops = timeline.loops()
    for row in timeline.rows.values():
        request = sides.requests[row.seq]
        request.outcome, request.took = row.outcome, row.duration_ms
        request.actions = [bodies.text(f"{each.rule}: {each.reason}") for each in row.actions]
        if row.index >= 0:
            request.call, request.repeat_of = row.index, row.repeat_of
            request.reads = row.characters
    calls = [sides.requests[row.seq] for row in timeline.calls]
    _trace_notes(timeline.calls, calls)
    return PageSession(
        id=start.id,
        name=start.name,
        at=recorded.at // 1000,
        **text.peers(timeline),
        verdict=[Text.from_ansi(line).plain.strip() for line in text.verdict(timeline)],
        is_sound=timeline.is_complete and not timeline.rerun.differences,
        requests=list(sides.requests.values()),
        loops=loops,
        what_if=_suppose_notes(log, timeline, loops, calls),
    )


def _trace_notes(rows: list[Row], calls: list[PageRequest]) -> None:
    """Lead each note that the server never heard of to the answer that it stands for."""
    last_heard: dict[tuple[int, bytes | None], PageRequest] = {}
    for row, call in zip(rows, calls, strict=True):
        key = row.index if row.repeat_of is None else row.repeat_of, row.answer
        if call.said != ():
            last_heard[key] = call
        elif row.outcome == "noted" and (heard := last_heard.get(key)):
            call.stands_for, call.spared = heard.call, heard.reads + heard.spared - call.reads
        else:
            call.spared = row.saved


def _suppose_notes(
    log: Log, recorded: Timeline, loops: list[Loop], calls: list[PageRequest]
) -> NotesWhatIf | None:
    """Run a recording that has no notes again, with the tools of its loops marked."""
    rows = recorded.calls
    if any(row.outcome == "noted" for row in rows) or all(row.repeat_of is None for row in rows):
        return None
    looped = (rows[index] for loop in loops if loop.kind != "errors" for index in loop.calls)
    globs = tuple(sorted({glob.escape(row.name) for row in looped if row.outcome == "answered"}))
    policy = Overlay(deterministic=globs, notes=True).over(recorded.start.policy)
    if policy == recorded.start.policy:
        return None
    start = replace(recorded.start, policy=policy)
    tried = Timeline(start, recorded.at).read(WhatIf(start, partial(log.events, start.id)).events())
    noted = [row.index for row in tried.calls if row.outcome == "noted"]
    for index in noted:
        calls[index].spared = rows[index].characters - tried.calls[index].characters
    options = shlex.join(part for name in globs for part in ("--deterministic", name)) or "--notes"
    return NotesWhatIf(options, noted, changes(recorded, tried).wrong_notes) if noted else None
