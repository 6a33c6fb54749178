"""What the page is told of a run: its timeline, with both sides of every request."""

import glob
from functools import partial

from msgspec import Struct
from rich.text import Text

from recorder import rules
from recorder.core.events import Event, Said, Usage
from recorder.log.calls import RecordedCall
from recorder.log.choice import RecordedRun
from recorder.log.reader import Log
from recorder.overlay import Overlay
from recorder.terminal import shell_line
from replay.check.whatif import WhatIf
from replay.report.bodies import Bodies, Body
from replay.show import text
from replay.show.loops import Loop
from replay.show.rows import Row, Words
from replay.show.run import RunTimeline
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
    """Milliseconds since the run began."""
    sent: Body
    session: int = 0
    call: int | None = None
    """Its index among the run's tool calls."""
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
    """The what-if that gave a run with no notes its curve with notes."""

    options: str
    noted: list[int]


class PageWords(Struct, omit_defaults=True):
    """A prompt, or the model's text."""

    role: str
    at: int
    text: int
    session: int
    model: str | None = None
    usage: Usage | None = None


class PageSession(Struct):
    id: str
    name: str
    server: str
    client: str


class PageRun(Struct, rename="camel"):
    id: str
    at: int
    """Milliseconds since 1970."""
    sessions: list[PageSession]
    verdict: list[str]
    is_sound: bool
    entries: list[PageRequest | PageWords]
    loops: list[Loop]
    what_if: NotesWhatIf | None
    tokens_read: int
    """By the model, in all its requests, if a transcript says so."""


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
        session=row.session,
        outcome=row.outcome,
        spared=row.saved,
        took=row.duration_ms,
        saw=saw,
        got=if_other(call.server_request, call.request, sent),
        said=if_other(call.server_answer, call.answer, saw),
    )
    if call.is_tool_call:
        request.asks, request.reads = row.sent, row.characters
    for own in call.own_requests:
        asked = own.request
        name = bodies.text(asked.tool or asked.method or "")
        answer = body(own.answer) or None
        request.asides.append(ProxyRequest(asked.target or "", name, body(asked), answer))
    return request


def page_run(log: Log, recorded: RecordedRun, bodies: Bodies) -> PageRun:
    run = RunTimeline(log, recorded.sessions)
    requests = _read(log, run, bodies)
    entries: list[PageRequest | PageWords] = []
    for entry in run.entries:
        timeline = run.timelines[entry.session]
        if isinstance(entry, Words):
            said = Said.of(log.event(timeline.start.id, entry.seq))
            at, words = (entry.at - run.at) // 1000, bodies.text(said.text)
            entries.append(PageWords(said.role, at, words, entry.session, said.model, said.usage))
        elif entry.index >= 0 or not timeline.is_transcript:
            request = requests[entry]
            request.actions = [bodies.text(f"{it.rule}: {it.reason}") for it in entry.actions]
            if entry.index >= 0:
                request.call = entry.index
            if entry.repeat_of is not None:
                request.repeat_of = timeline.calls[entry.repeat_of].index
            if entry.stands_for is not None:
                request.stands_for = timeline.calls[entry.stands_for].index
            entries.append(request)
    loops = run.loops()
    return PageRun(
        id=run.id,
        at=run.at // 1000,
        sessions=[
            PageSession(it.start.id, it.start.name, **text.peers(it)) for it in run.timelines
        ],
        verdict=[Text.from_ansi(line).plain.strip() for line in text.verdicts(run)],
        is_sound=all(each.ended and each.reproduces for each in run.timelines),
        entries=entries,
        loops=loops,
        what_if=_suppose_notes(log, run, loops, requests),
        tokens_read=sum(each.tokens_read for each in run.timelines),
    )


def _read(log: Log, run: RunTimeline, bodies: Bodies) -> dict[Row, PageRequest]:
    """Read the run, and keep each request's texts as it ends."""
    requests: dict[Row, PageRequest] = {}
    cancelled: list[tuple[RecordedCall, PageRequest]] = []

    def keep(row: Row, call: RecordedCall) -> None:
        requests[row] = _request(call, row, run.at, bodies)
        if call.ending == "cancelled":
            cancelled.append((call, requests[row]))

    run.read([log.events(each.start.id) for each in run.timelines], keep)
    for timeline in run.timelines:
        for call in timeline.pairing.finish():
            keep(timeline.rows[call.request.seq], call)
    for call, request in cancelled:
        if call.late_answer:
            request.said = bodies.of(call.late_answer)
    return requests


def _suppose_notes(
    log: Log, run: RunTimeline, loops: list[Loop], requests: dict[Row, PageRequest]
) -> NotesWhatIf | None:
    """Run a recording that has no notes again, with the tools of its loops marked."""
    if any(row.outcome == "noted" for row in run.calls):
        return None
    looped = [run.calls[index] for loop in loops if loop.kind != "errors" for index in loop.calls]
    looped = [row for row in looped if row.outcome == "answered"]
    globs = tuple(sorted({glob.escape(row.name) for row in looped}))
    overlay, noted = Overlay(deterministic=globs, notes=True, single_client=True), []
    for recorded in dict.fromkeys(run.timelines[row.session] for row in looped):
        start = rules.under(recorded.start, overlay.over(recorded.start.policy))
        events = WhatIf(start, partial(log.events, start.id)).events()
        calls = Timeline(start, recorded.at).read(events).calls
        if len(calls) != len(recorded.calls):  # some of its events are damaged
            return None
        for row, tried in zip(recorded.calls, calls, strict=True):
            if tried.outcome == "noted":
                requests[row].spared = row.characters - tried.characters
                noted.append(row.index)
    options = [part for name in globs for part in ("--deterministic", name)]
    return NotesWhatIf(shell_line(*options, "--single-client"), sorted(noted)) if noted else None
