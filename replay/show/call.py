"""One tool call, whole: what was sent, what came back, and what the proxy did in between."""

import heapq
from collections.abc import Iterator

import msgspec
from typer import style

from recorder.core.events import Event
from recorder.errors import UserError
from recorder.log.calls import RecordedCall
from recorder.log.choice import Recorded, RecordedRun
from recorder.log.reader import Log
from recorder.protocol import wire
from recorder.protocol.wire import Json, as_list, as_object
from recorder.terminal import counted, printable
from replay.calls import read_calls
from replay.layout import duration, when
from replay.show.rows import DOUBTFUL


def numbered(log: Log, runs: list[RecordedRun], number: int) -> tuple[Recorded, RecordedCall]:
    """The tool call that has this number, from 1, in the timeline of the one chosen run."""
    if len(runs) != 1:
        count = counted(len(runs), "run")
        raise UserError(f"Choose one run, not {count}, with --last, --run or --session.")
    [run] = runs

    def in_order(session: Recorded) -> list[tuple[Recorded, RecordedCall]]:
        own = (call for call in read_calls(log, session.start.id) if call.is_tool_call)
        return [(session, call) for call in sorted(own, key=lambda call: call.request.seq)]

    calls = list(heapq.merge(*map(in_order, run.sessions), key=lambda pair: pair[1].request.at))
    if not 1 <= number <= len(calls):
        count = counted(len(calls), "tool call")
        raise UserError(f"There is no call {number}: what is chosen of run {run.id} has {count}.")
    return calls[number - 1]


def _messages(call: RecordedCall) -> dict[str, Event | None]:
    """The server's side is given only where it is not the client's."""
    return {
        "request": call.request,
        "server_request": None if call.server_request is call.request else call.server_request,
        "server_answer": None if call.server_answer is call.answer else call.server_answer,
        "answer": call.answer,
        "late_answer": call.late_answer,
    }


def fields(session: Recorded, call: RecordedCall) -> dict[str, object]:
    messages = {
        name: event and msgspec.Raw(wire.strict(call.read(event).raw))
        for name, event in _messages(call).items()
    }
    return {
        "session": session.start.id,
        "seq": call.request.seq,
        "outcome": call.outcome,
        "doubtful": call.is_doubtful,
    } | messages


def lines(number: int, session: Recorded, call: RecordedCall) -> Iterator[str]:
    start, request = session.start, call.request
    yield style(printable(f"Call {number}  {request.tool}  {when(request.at)}"), bold=True)
    yield printable(f"  call {call.number} of session {start.id}, {start.name}")
    took = f" in {duration(call.duration_ms)}" if call.duration_ms else ""
    yield f"  {'cancelled' if call.ending == 'cancelled' else call.outcome}{took}"
    for event in [*call.decisions, *filter(None, [call.answer])]:
        if event.rule and event.reason:
            yield printable(f"  {event.rule}: {event.reason}")
    if call.is_doubtful:
        yield f"  {DOUBTFUL.rule}: {DOUBTFUL.reason}"
    titles = {
        "request": "The client sent",
        "server_request": "The server got",
        "server_answer": "The server answered",
        "answer": "The client got",
        "late_answer": "The server answered too late",
    }
    for name, shown in _messages(call).items():
        if shown:
            yield from ["", style(titles[name], bold=True)]
            for part in _parts(call.read(shown).read()):
                for line in part.expandtabs().replace("\r\n", "\n").split("\n"):
                    yield f"  {printable(line)}".rstrip()


def _parts(message: Json) -> Iterator[str]:
    """A result's texts as they read, and all else as indented JSON."""
    rest = message.get("params", message.get("result", {"error": message.get("error")}))
    if "result" in message and (blocks := as_list(as_object(rest).get("content"))):
        rest = {key: value for key, value in as_object(rest).items() if key != "content"}
        for block in blocks:
            text = as_object(block).get("text")
            yield text if isinstance(text, str) else _indented(block)
    if rest:
        yield _indented(rest)


def _indented(value: object) -> str:
    return msgspec.json.format(wire.strict(wire.dump(value)), indent=2)
