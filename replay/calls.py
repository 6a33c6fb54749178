"""A session's events, seen as the client's requests and what came of each."""

from typing import Any, Literal

from msgspec import Struct

from recorder.core.events import Event, Outcome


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
