"""What a rule is made of.

A rule is a generator that takes one client request on its way to the server. It yields effects,
is resumed with what came of each, and returns the answer. `yield from proceed(call)` hands the
request to the next rule, and in the end to the server.

A suspended rule lives in memory, outside the state, so it may hold what the log must not: live
arguments and whole files. It reads the state and never changes it: what later calls depend on, it
logs with `Decide`, for its `Memory` to fold.
"""

from collections.abc import Callable, Generator, Mapping
from typing import Any, Literal, TypeVar, cast

from msgspec import Struct
from msgspec.structs import asdict

from recorder.core.events import Action, Decision, Event, Outcome, Side
from recorder.core.state import State
from recorder.policy import Policy
from recorder.protocol import wire
from recorder.protocol.revisions import completed
from recorder.protocol.wire import Json, Message


class Authorship(Struct, gc=False):
    """One rule's hand in a message."""

    rule: str
    action: Action
    reason: str


class Written(Message, gc=False):
    """A message that a rule made or changed."""

    changes: tuple[Authorship, ...] = ()
    outcome: Outcome | None = None


class Call(Struct, gc=False):
    """A client's request, while the rules have it."""

    state: State
    event: Event
    message: Message
    """The request as it now stands: a rule may replace it."""
    now: int
    """The time of the input that is being decided."""
    live: Mapping[int, Any]
    """The session's recent `Decide.live` values, by the `seq` of their events."""
    head: Event | None = None
    """The live `http` event of its exchange."""
    holds_secret: bool = False
    """Something was redacted in the request, or in an answer that came for it."""
    cancelled: bool = False
    lingers: bool = False
    """If it is cancelled at the server, its rules still wait a while for the answer."""
    asks_later: bool = False
    """A rule may ask the server for more once the answer has come."""
    server_answer: Message | None = None
    answered_on: int | None = None
    """The exchange on which the server's answer came: a resumed stream is a new one."""
    concerns: tuple[str, ...] = ()
    """Why an earlier rule wants the call confirmed."""
    base: str | None = None
    """For a write that an edit made: the text of the file that it was made from."""
    has_turn: bool = False
    """It is this call's turn to write."""

    @property
    def policy(self) -> Policy:
        return self.state.start.policy


class Forward(Struct, gc=False):
    """Send the call to the server. Resumes with the answer."""


class Ask(Struct):
    """Send a request of the proxy's own. Resumes with the answer, or None after the timeout."""

    target: Side
    method: str
    params: Json
    rule: str
    reason: str
    timeout: float


class Notify(Struct):
    """Send the client a notification."""

    method: str
    params: Json
    rule: str
    reason: str
    exchange: int | None


class Decide(Struct):
    """Log a decision that sends nothing. The state has it after the rule's next wait."""

    rule: str
    decision: Decision
    reason: str | None
    """None for bookkeeping that would tell a reader nothing."""
    tool: str | None = None
    live: Any = None
    """What later calls need and the log must not hold. They find it in `Call.live`."""


class LookUp(Struct):
    """Have the host find out what the core cannot. Resumes with its finding, which is logged."""

    topic: Literal["approval", "file", "paths", "turn"]
    query: Any


LATER = object()
"""What the host gives for a `LookUp` that it cannot answer yet."""


class Until(Struct):
    """Wait for another call to get out of the way."""

    ready: Callable[[], bool]


FOLDED = Until(lambda: True)
"""Go on once the events decided so far are in the state."""

Effect = Forward | Ask | Notify | Decide | LookUp | Until
T = TypeVar("T")
Work = Generator[Effect, Any, T]
Flow = Work[Message]
Proceed = Callable[[Call], Flow]


class _Unhindered:
    """The flow that only forwards. A rule with nothing to do returns it as it got it, and a call
    that no rule has wrapped in a flow of its own is then relayed without being held."""

    def __iter__(self) -> Flow:
        answer: Message = yield Forward()
        return answer


UNHINDERED = cast(Flow, _Unhindered())


def forward(call: Call) -> Flow:
    """The end of every chain of rules."""
    return UNHINDERED


def written(raw: bytes, *changes: Authorship, outcome: Outcome | None = None) -> Written:
    return Written(**asdict(wire.parse(raw)), changes=changes, outcome=outcome)


def rewrite(
    message: Message,
    fields: Json,
    rule: str,
    reason: str,
    outcome: Outcome | None = None,
    action: Action = "changed",
) -> Message:
    """The message with some top-level fields replaced."""
    changes = [Authorship(rule, action, reason)]
    if isinstance(message, Written):
        changes[:0] = message.changes
        outcome = outcome or message.outcome
    return written(wire.dump(message.document() | fields), *changes, outcome=outcome)


def change_params(call: Call, params: Json, rule: str, reason: str) -> None:
    call.message = rewrite(call.message, {"params": params}, rule, reason, action="forwarded")


def reply(
    call: Call,
    result: Json,
    rule: str,
    reason: str,
    outcome: Outcome | None = None,
    action: Action = "answered",
) -> Message:
    """The proxy's own answer, valid for the revision that the request came in."""
    body = wire.response(call.message.id, completed(result, call.message.modern))
    return written(body, Authorship(rule, action, reason), outcome=outcome)


def refuse(call: Call, text: str, rule: str, reason: str, outcome: Outcome = "refused") -> Message:
    """Refuse a call with a tool error, which reaches the model as a protocol error may not."""
    return reply(call, {"content": [wire.text_block(text)], "isError": True}, rule, reason, outcome)
