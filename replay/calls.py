"""A logged session's calls. The model itself is in `recorder.log.calls`."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import starmap
from typing import Any, Literal

from msgspec import Struct

from recorder.core.events import Event, Outcome
from recorder.errors import UserError
from recorder.log.calls import Loader, RecordedCall, pair_calls
from recorder.log.reader import Log
from recorder.log.store import COLUMNS
from recorder.protocol.methods import CANCELLED

_IS_ANSWER = f"""kind = 'message' and request is not null and method is not '{CANCELLED}'
    and (source = 'server' or outcome is not null)"""
_WITHOUT_ANSWERS = f"""
    select {COLUMNS.replace("coalesce(", f"coalesce(case when {_IS_ANSWER} then x'' end, ", 1)}
    from events where session_id = ? and kind != 'stderr' order by seq"""


def read_calls(log: Log, session_id: str, everything: bool = False) -> Iterator[RecordedCall]:
    """A session's calls as they end. Answers stay in the log until `RecordedCall.read`."""
    return pair_calls(events_without_answers(log, session_id), everything, loader(log, session_id))


def events_without_answers(log: Log, session_id: str) -> Iterator[Event]:
    """A session's events less its stderr, with an empty body for each answer."""
    with log.explained(), closing(log.connection.cursor()) as rows:
        yield from starmap(Event, rows.execute(_WITHOUT_ANSWERS, [session_id]))


def loader(log: Log, session_id: str) -> Loader:
    return partial(_load, log, session_id)


def _load(log: Log, session_id: str, seq: int) -> Event:
    try:
        return log.event(session_id, seq)
    except IndexError:
        raise UserError(f"Its session has been removed from {log.path}.") from None


def in_server_order(calls: Iterable[RecordedCall]) -> list[RecordedCall]:
    """Calls as they reached the server. One that never did stands where it was made."""
    return sorted(calls, key=lambda call: (call.server_request or call.request).seq)


class Call(Struct):
    """One request of the client: a tool call, or any other."""

    request: Event
    answer: Event | None = None
    """What the client got."""
    server_answer: Event | None = None
    """What the server said. The same event as `answer`, unless a rule stepped in."""
    decisions: list[Event] = []
    """Everything else that the proxy did for this request."""

    @property
    def is_tool_call(self) -> bool:
        return self.request.method == "tools/call"

    @property
    def arguments(self) -> Any:
        arguments = self.request.message.params.get("arguments")
        return {} if arguments is None else arguments

    @property
    def outcome(self) -> Outcome | Literal["unanswered"]:
        return (self.answer and self.answer.outcome) or "unanswered"

    @property
    def duration_ms(self) -> float | None:
        return (self.answer.at - self.request.at) / 1000 if self.answer else None


class Calls:
    """Pairs events as they come. Only open requests are kept."""

    def __init__(self) -> None:
        self.open: dict[int, Call] = {}

    def add(self, event: Event) -> Call | None:
        """The call that this event completes, if any."""
        if event.request is None:
            if event.source == "client" and event.method and event.message.kind == "request":
                self.open[event.seq] = Call(event)
            return None
        call = self.open.get(event.request)
        if call is None:
            return None
        if event.source == "server" and event.kind == "message":
            call.server_answer = event
        if event.outcome:
            call.answer = event
            return self.open.pop(event.request)
        if event.source == "proxy":
            call.decisions.append(event)
        return None
