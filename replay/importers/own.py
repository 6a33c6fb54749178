"""Events that this product wrote, in an export or a log. They are checked, then redacted.

Redaction leaves a redacted session as it is, so such a session arrives byte for byte.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from recorder import wire
from recorder.events import Event, Head, Start
from recorder.log.reader import Log
from recorder.log.redaction import Redactor
from recorder.log.store import Frame
from recorder.session import Setup, _redacted
from replay.exporters.jsonl import EPOCH, MICROSECOND, Line
from replay.importers.documents import Fault


class _Exit(Struct):
    status: int


class _Gap(Struct):
    lost: int


class _Decision(Struct):
    action: str
    facts: dict[str, Any] = {}


_BODIES: dict[str, Any] = {
    "http": Head,
    "stderr": str,
    "oversize": str,
    "failure": str,
    "exit": _Exit,
    "decision": _Decision,
    "gap": _Gap,
}
_QUOTING = ("tool", "call_id", "conversation_id", "reason")
"""The columns that repeat what a peer wrote."""
_decode_line = msgspec.json.Decoder(Line).decode


class _Sessions:
    """Takes the events of any number of sessions, in any mix."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._redactors: dict[str, Redactor] = {}

    def take(self, session_id: str, event: Event) -> Frame:
        """Raises ValueError for an event that the rest of the product could not read."""
        if (event.seq == 0) != (event.kind == "start"):
            raise ValueError("A session has one `start` event, and its `seq` is 0")
        if event.kind == "start" and Start.of(event).id != session_id:
            raise ValueError("The `id` in this body is not the event's `session_id`")
        if event.kind not in ("message", "noise"):
            msgspec.convert(event.data, _BODIES.get(event.kind, Any))
        if key := self._setup.key:
            if not (redactor := self._redactors.get(session_id)):
                redactor = self._redactors[session_id] = Redactor(key)
                redactor.learn(self._setup.secrets)
            event = _redacted_again(event, redactor)
            if event.kind == "end":
                del self._redactors[session_id]
        return session_id, [event]


def from_lines(lines: Iterable[tuple[int, bytes]], setup: Setup) -> Iterator[Frame]:
    sessions = _Sessions(setup)
    due: dict[str, int] = {}
    for number, text in lines:
        try:
            line = _decode_line(text)
            event = _event(line)
            expected = due.get(line.session_id, 0)
            if event.seq > expected:
                raise ValueError(f"Event {expected} of session {line.session_id} is missing")
            yield sessions.take(line.session_id, event)
        except (ValueError, RecursionError) as error:
            raise Fault(str(error).replace(" - at `$.", ", at `"), number) from error
        span = event.data["lost"] if event.kind == "gap" else 1
        due[line.session_id] = max(expected, event.seq + span)


def from_log(path: Path, setup: Setup) -> Iterator[Frame]:
    with Log(path) as log:
        for recorded in log.sessions():
            sessions, session_id = _Sessions(setup), recorded.start.id
            for event in log.events(session_id):
                try:  # SQLite keeps a value of any type in any column
                    yield sessions.take(session_id, msgspec.convert(astuple(event), Event))
                except (ValueError, RecursionError) as error:
                    raise Fault(f"Event {event.seq} of session {session_id}: {error}") from error


def _event(line: Line) -> Event:
    return Event(
        line.seq, (line.at - EPOCH) // MICROSECOND, line.kind, line.source,
        bytes(line.body) if line.raw is None else line.raw, line.exchange, line.target,
        line.request, line.method, line.outcome, line.tool, line.call_id, line.conversation_id,
        line.batch, line.rule, line.reason,
    )  # fmt: skip


def _redacted_again(event: Event, redactor: Redactor) -> Event:
    if event.kind == "start":
        start = event.data
        command = redactor.argv(start.get("command", ()))
        clean = start | {"command": command, "name": redactor.text(start["name"])}
        clean["url"] = start.get("url") and redactor.text(start["url"])
        return event if clean == start else replace(event, body=wire.dump(clean))
    if event.kind not in ("message", "noise"):
        return _redacted(event, redactor)
    body = redactor.message(event.body)
    if body is event.body and not (event.reason or event.call_id or event.conversation_id):
        return event
    columns = {name: getattr(event, name) for name in _QUOTING}
    clean = {name: text and redactor.text(text) for name, text in columns.items()}
    return replace(event, body=body, **clean)
