"""What the page is told of a session: its timeline, with both sides of every request."""

import glob
import shlex
from functools import partial

from msgspec import Struct
from rich.text import Text

from recorder import rules
from recorder.core.events import Event
from recorder.log.calls import RecordedCall
from recorder.log.reader import Log, Recorded
from recorder.overlay import Overlay
from recorder.protocol import wire
from recorder.tokens import answer_characters
from replay.check.whatif import WhatIf
from replay.report.bodies import Bodies, Body
from replay.show import text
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


def _request(call: RecordedCall, row: Row, began: int, bodies: Bodies) -> PageRequest:
    def body(event: Event | None) -> Body:
        return bodies.of(event) if event else ()

    def if_other(server_side: Event | None, client_side: Event | None, shown: Body) -> Body | None:
        other = shown if server_side is client_side else body(server_side)
        return None if other == shown else other

    sent, saw = body(call.request), body(call.answer)
    request = PageRequest(
        name=bodies.text(row.name),
        at=(row.at - began) // 1000,
        sent=sent,
        outcome=row.outcome,
        took=row.duration_ms,
        saw=saw,
        got=if_other(call.server_request, call.request, sent),
        said=if_other(call.server_answer, call.answer, saw),
    )
    if call.is_tool_call:
        request.call, request.repeat_of, request.reads = row.index, row.repeat_of, row.characters
        request.asks = len(wire.dump(call.arguments).decode())
    if call.server_answer and row.outcome == "noted":
        request.spared = answer_characters(call.server_answer.message) - row.characters
    for own in call.own_requests:
        asked = own.request
        name = bodies.text(asked.tool or asked.method or "")
        answer = body(own.answer) or None
        request.asides.append(ProxyRequest(asked.target or "", name, body(asked), answer))
    return request


def session(log: Log, recorded: Recorded, bodies: Bodies) -> PageSession:
    start, timeline = recorded.start, Timeline(recorded.start, recorded.at)
    requests, cancelled = {}, []
    for call in timeline.ended_calls(log.events(start.id), finish=True):
        seq = call.request.seq
        requests[seq] = _request(call, timeline.rows[seq], recorded.at, bodies)
        if call.ending == "cancelled":
            cancelled.append(call)
    for call in cancelled:
        if call.late_answer:
            requests[call.request.seq].said = bodies.of(call.late_answer)
    for seq, row in timeline.rows.items():
        requests[seq].actions = [bodies.text(f"{each.rule}: {each.reason}") for each in row.actions]
    loops = timeline.loops()
    calls = [requests[row.seq] for row in timeline.calls]
    _trace_notes(timeline.calls, calls)
    return PageSession(
        id=start.id,
        name=start.name,
        at=recorded.at // 1000,
        **text.peers(timeline),
        verdict=[Text.from_ansi(line).plain.strip() for line in text.verdict(timeline)],
        is_sound=timeline.is_complete and not timeline.rerun.differences,
        requests=[requests[seq] for seq in timeline.rows],
        loops=loops,
        what_if=_suppose_notes(log, timeline, loops, calls),
    )


def _trace_notes(rows: list[Row], calls: list[PageRequest]) -> None:
    """Lead each note that the server never heard of to the answer that it stands for."""
    last_heard: dict[int, PageRequest] = {}
    for row, call in zip(rows, calls, strict=True):
        key = row.index if row.repeat_of is None else row.repeat_of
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
    policy = Overlay(deterministic=globs, notes=True, single_client=True).over(
        recorded.start.policy
    )
    if not globs:
        return None
    start = rules.under(recorded.start, policy)
    tried = Timeline(start, recorded.at).read(WhatIf(start, partial(log.events, start.id)).events())
    noted = [row.index for row in tried.calls if row.outcome == "noted"]
    for index in noted:
        calls[index].spared = rows[index].characters - tried.calls[index].characters
    options = shlex.join(part for name in globs for part in ("--deterministic", name)) or "--notes"
    options += " --single-client"
    return NotesWhatIf(options, noted) if noted else None
