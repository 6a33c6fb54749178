"""The events of a session. One event is one row of the log.

An event whose `source` is the proxy is a decision; every other one is an input. `target` says
where the event's bytes were sent, if anywhere. So a message that no rule touched is a single
event, and each side's view is the events that have it as source or target.
"""

from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from recorder import wire
from recorder.policy import Policy

PLACEHOLDER_START = b"[redacted:"

Text = TypeVar("Text", str, str | None)
Side = Literal["client", "server"]
Source = Literal["client", "server", "proxy", "host"]
Outcome = Literal["answered", "error", "noted", "refused"]
Kind = Literal[
    "start",  # body: Start
    "message",  # body: one JSON-RPC message
    "noise",  # body: a line that is no message
    "http",  # body: Head, of an exchange's request (from the client) or response
    "sse",  # body: an SSE event's "id" and "retry"; its message comes next, unless it is "empty"
    "closed",  # the source ended an exchange
    "stderr",  # body: one line, as a JSON string
    "oversize",  # body: why a client's message was neither read nor passed on
    "failure",  # body: why `request`, or every pending request, will get no answer
    "exit",  # body: {"status": N}
    "timeout",  # the proxy's own `request` was not answered in time
    "lookup",  # body: what the host found out for a rule
    "decision",  # body: {"action": ...}, with what the rule needs to remember
    "gap",  # body: {"lost": N}, for the events from this one on that could not be written
    "end",
]


class _Parsed:
    """`cached_property`, less the lock that makes it slow on Python 3.11."""

    def __get__(self, event: "Event", _owner: object) -> wire.Message:
        message = event.__dict__["message"] = wire.parse(event.body)
        return message


class Event(Struct, array_like=True, dict=True):
    """The field order is the journal's format and the order of the table's columns."""

    seq: int
    at: int
    """Microseconds since 1970, UTC."""
    kind: Kind
    source: Source
    body: bytes = b"null"
    exchange: int | None = None
    """The HTTP exchange that this belongs to."""
    target: Side | None = None
    request: int | None = None
    """The `seq` of the request that this answers, cancels, stands in for or was made for."""
    method: str | None = None
    """A response has the method of its request."""
    outcome: Outcome | None = None
    """Set on the answer that ends a client's request."""
    tool: str | None = None
    call_id: str | None = None
    conversation_id: str | None = None
    batch: int | None = None
    """The `seq` of the first message of the JSON-RPC batch that this came in."""
    rule: str | None = None
    reason: str | None = None

    message = _Parsed()

    @property
    def data(self) -> Any:
        """The decoded body of an event that is neither a message nor noise."""
        return wire.load(self.body)


def storable(text: Text) -> Text:
    """Text that a column can hold: SQLite has no place for half a surrogate pair."""
    if text is None or text.isascii():
        return text
    return text.encode(errors="backslashreplace").decode()


class Start(Struct, frozen=True):
    """All that a session needs to replay on its own."""

    id: str
    name: str
    version: str
    policy: Policy
    command: tuple[str, ...] = ()
    url: str | None = None
    transport: str = "stdio"
    """How the client was connected."""
    shared: bool = False
    """Whether requests may come from any client, as stateless HTTP requests do."""
    learned: tuple[str, ...] = ()
    """Tools that earlier sessions showed to be deterministic."""
    key_mark: str | None = None
    """The placeholder of the empty secret, which tells whether a key is this session's."""
    journal: str | None = None
    """The owner of the journal that the session was written to."""

    @classmethod
    def of(cls, event: Event) -> "Start":
        return msgspec.json.decode(event.body, type=cls)


class Head(Struct, omit_defaults=True):
    """The head of an HTTP request (`verb`) or response (`status`). Header names are lower case."""

    headers: dict[str, str] = {}
    verb: str | None = None
    status: int | None = None

    @classmethod
    def of(cls, event: Event) -> "Head":
        return cls(**event.data)
