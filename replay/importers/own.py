"""Events that this product wrote, in an export or a log. They are checked, then redacted.

Redaction leaves a redacted session as it is, so such a session arrives byte for byte.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from recorder.core.events import Event, Gap, Start
from recorder.log.damage import BODIES
from recorder.log.reader import Log
from recorder.log.store import Frame
from recorder.protocol import wire
from recorder.quantities import as_micros
from recorder.redaction import Redactor
from recorder.redaction.events import redacted_again
from recorder.session import Setup
from replay.exporters.jsonl import Line, optional_columns
from replay.importers.documents import Fault

_SOURCES = {
    "message": ("client", "server", "proxy"),
    "noise": ("client", "server"),
    "decision": ("proxy",),
}
_BAD = (ValueError, KeyError, RecursionError)
_decode_line = msgspec.json.Decoder(Line, strict=False).decode  # tables turn 3 into 3.0


class _Sessions:
    """Takes the events of any number of sessions, in any mix."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._redactors: dict[str, Redactor] = {}

    def take(self, session_id: str, event: Event) -> Frame:
        _check(session_id, event)
        if key := self._setup.key:
            if not (redactor := self._redactors.get(session_id)):
                redactor = self._redactors[session_id] = Redactor(key)
                redactor.learn(self._setup.secrets)
            event = redacted_again(event, redactor)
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
        except _BAD as error:
            raise Fault(_cause(error), number) from error
        span = Gap.of(event).lost if event.kind == "gap" else 1
        due[line.session_id] = max(expected, event.seq + span)


def from_log(path: Path, setup: Setup) -> Iterator[Frame]:
    with Log(path) as log:
        for recorded in log.sessions():
            sessions, session_id = _Sessions(setup), recorded.start.id
            for event in log.events(session_id):
                try:
                    yield sessions.take(session_id, event)
                except _BAD as error:
                    where = f"Event {event.seq} of session {session_id}"
                    raise Fault(f"{where}: {_cause(error)}") from error


def _event(line: Line) -> Event:
    body = bytes(line.body) if line.raw is None else line.raw
    return Event(
        line.seq, as_micros(line.at), line.kind, line.source, body, *optional_columns(line)
    )


def _check(session_id: str, event: Event) -> None:
    """Raises one of `_BAD` for an event that the rest of the product could not read."""
    if (event.seq == 0) != (event.kind == "start"):
        raise ValueError("A session has one `start` event, and its `seq` is 0")
    if event.source not in _SOURCES.get(event.kind, ("client", "server", "host")):
        raise ValueError(f"No `{event.kind}` event comes from the {event.source}")
    if event.kind == "message" and event.source == "proxy" and not event.target:
        raise ValueError("A message from the proxy has a `target`")
    if event.kind == "start" and Start.of(event).id != session_id:
        raise ValueError("The `id` in this body is not the event's `session_id`")
    if event.kind not in ("message", "noise"):
        msgspec.convert(wire.load(event.body), BODIES.get(event.kind, Any))


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"Object missing required field `{error.args[0]}`"
    return str(error).replace(" - at `$.", ", at `")
