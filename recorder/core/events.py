"""The events of a session. One event is one row of the log.

An event whose `source` is the proxy is a decision; every other one is an input. `target` says
where the event's bytes were sent, if anywhere. So a message that no rule touched is a single
event, and each side's view is the events that have it as source or target.
"""

from typing import Literal, Self

import msgspec
from msgspec import Struct

from recorder.policy import Policy, known_settings
from recorder.protocol import wire
from recorder.protocol.answers import AnsweredCall
from recorder.protocol.identity import Context, context_of

RecentCall = tuple[Context, AnsweredCall]
Side = Literal["client", "server"]
Source = Literal["client", "server", "proxy", "host"]
Outcome = Literal["answered", "error", "noted", "refused"]
Action = Literal[
    "forwarded",  # passed on the client's request, changed or not: the answer names the original
    "requested",  # made a request of its own of the server
    "asked",  # asked the user whether the call may run
    "notified",  # sent a notification of its own
    "answered",  # answered in the server's place, or passed on an answer that it had held
    "changed",  # changed the answer
    "blamed",  # took an error with no id to be the failure of this request
    "warned",  # added a warning to the answer
]
Kind = Literal[
    "start",  # body: Start
    "message",  # body: one JSON-RPC message
    "noise",  # body: a line that is no message
    "http",  # body: Head, of an exchange's request (from the client) or response
    "sse",  # body: SseFields
    "multiplexed",  # from here on, all exchanges share one connection to the server
    "closed",  # the source ended an exchange
    "undelivered",  # body: the `seq` of each message for the client that no stream has carried
    "stderr",  # body: one line, as a JSON string
    "oversize",  # body: why a client's message was neither read nor passed on
    "failure",  # body: why `request`, or every pending request, will get no answer
    "forgotten",  # body: `request` itself, which the server refused unread for its session
    "waiting",  # body: why requests wait for the user
    "exit",  # body: Exit
    "timeout",  # the proxy's own `request` was not answered in time
    "lookup",  # body: what the host found out for a rule
    "decision",  # body: a Decision of the rule's own
    "said",  # body: Said, from an imported transcript
    "joined",  # body: Joined, from an imported transcript
    "gap",  # body: Gap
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
    action: str | None = None
    """What the proxy did: an `Action`, or the tag of a rule's `Decision`."""

    message = _Parsed()

    @property
    def context(self) -> Context:
        """Of a client's tool call."""
        return context_of(self.conversation_id, self.message.logged.params)

    @property
    def text(self) -> str:
        """The body of a `stderr`, `oversize`, `waiting` or `failure` event."""
        return msgspec.convert(wire.load(self.body), str)


class Body(Struct, frozen=True):
    """The body of an event that is neither a message nor text. Unknown fields are ignored."""

    @classmethod
    def of(cls, event: Event) -> Self:
        return msgspec.convert(wire.load(event.body), cls)


class Start(Body, frozen=True):
    """All that a session needs to replay on its own."""

    id: str
    name: str
    version: str
    policy: Policy
    command: tuple[str, ...] = ()
    url: str | None = None
    cwd: str | None = None
    home: str | None = None
    """The proxy's folders, which verify and the mock map to those of another machine."""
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
    rules: tuple[str, ...] = ()
    """The names of the rules that were on."""
    rules_version: int = 1
    unknown_settings: tuple[str, ...] = ()
    """What a newer build logged in the policy, and `policy` lacks."""
    run: str | None = None
    """The id of the run that this is part of. With none, the session is a run of its own."""
    recent: tuple[RecentCall, ...] = ()
    """The run's last calls to this server, as digests. They count for warnings, never for notes."""

    @property
    def run_id(self) -> str:
        return self.run or self.id

    @classmethod
    def of(cls, event: Event) -> Self:
        try:
            return msgspec.json.decode(event.body, type=cls)
        except msgspec.ValidationError:
            fields = msgspec.json.decode(event.body, type=wire.Json)
        known, unknown = known_settings(wire.as_object(fields.get("policy")))
        return msgspec.convert(fields | {"policy": known, "unknown_settings": unknown}, cls)


class Head(Body, frozen=True, omit_defaults=True):
    """The head of an HTTP request (`verb`) or response (`status`). Header names are lower case."""

    headers: dict[str, str] = {}
    verb: str | None = None
    status: int | None = None
    mismatch: str | None = None
    """A header that is at odds with the body. Its value may be a secret, and is not logged."""


class SseFields(Body, frozen=True, omit_defaults=True):
    """What an SSE event has beside its data. Its message is the next event, unless `empty`."""

    id: str | None = None
    retry: int | None = None
    empty: bool = False


class Decision(Body, frozen=True, tag_field="action", omit_defaults=True):
    """What a rule logs when it sends nothing. Each kind is a subclass, with a tag."""


class ReadSecret(Decision, frozen=True, tag="read_secret"):
    """The rule read a value of this call that the log holds only as a placeholder."""


class Notice(Decision, frozen=True, tag="notice"):
    """The event's `reason` is for the user, and a live proxy prints it."""


class Revoked(Decision, frozen=True, tag="revoke"):
    """The event's `tool` gave two answers to one call, so it is not deterministic."""


class Usage(Struct, frozen=True, omit_defaults=True):
    """The tokens of one request to a model, as its provider counted them."""

    input: int
    """The whole context, `cached` included."""
    output: int
    cached: int = 0


class Said(Body, frozen=True, omit_defaults=True):
    """A prompt, or one response of the model. The tool calls of that response come next."""

    role: Literal["system", "user", "assistant", "summary"]
    """A `summary` is a compaction: from here on, the model has it in place of what went before."""
    text: str = ""
    model: str | None = None
    usage: Usage | None = None


class Joined(Body, frozen=True):
    """Stands for a call of the transcript that a proxy recorded, so that it is counted once."""

    session: str
    seq: int
    name: str
    """The tool's name as the model knew it, which may have its server's in front."""


class Exit(Body, frozen=True):
    status: int


class Gap(Body, frozen=True):
    lost: int
    """How many events, from this one on, could not be written."""
