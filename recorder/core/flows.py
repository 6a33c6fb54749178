"""What a rule is made of.

A rule is a generator that takes one client request on its way to the server. It yields effects,
is resumed with what came of each, and returns the answer. `yield from proceed(call)` hands the
request to the next rule, and in the end to the server.

A suspended rule lives in memory, outside the state, so it may hold what the log must not: live
arguments and whole files. It reads the state and never changes it.
"""

from collections.abc import Callable, Generator
from typing import Any, Literal, TypeVar, cast

from msgspec import Struct

from recorder.core.events import Event, Outcome, Side
from recorder.protocol import wire
from recorder.protocol.wire import Json, Message


class Written(Message, gc=False):
    """A message that a rule made or changed."""

    rule: str = ""
    reason: str = ""
    outcome: Outcome | None = None


class Call(Struct, gc=False):
    """A client's request, while the rules have it."""

    event: Event
    message: Message
    """The request as it now stands: a rule may replace it."""
    now: int
    """The time of the input that is being decided."""
    cancelled: bool = False
    lingers: bool = False
    """If it is cancelled at the server, its rules still wait a while for the answer."""
    headers: dict[str, str] = {}
    """The live headers of its HTTP request, if a rule needs them."""
    answered: bool = False
    answered_on: int | None = None
    """The exchange on which the server's answer came: a resumed stream is a new one."""
    concerns: tuple[str, ...] = ()
    """Why an earlier rule wants the call confirmed."""
    base: str | None = None
    """For a write that an edit made: the text of the file that it was made from."""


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
    """Log a decision that sends nothing."""

    rule: str
    action: str
    reason: str
    data: Json = {}
    tool: str | None = None


class LookUp(Struct):
    """Have the host find out what the core cannot. Resumes with its finding, which is logged."""

    topic: Literal["approval", "paths", "turn"]
    query: Any


LATER = object()
"""What the host gives for a `LookUp` that it cannot answer yet."""


class Until(Struct):
    """Wait for another call to get out of the way."""

    ready: Callable[[], bool]


Effect = Forward | Ask | Notify | Decide | LookUp | Until
T = TypeVar("T")
Work = Generator[Effect, Any, T]
Flow = Work[Message]
Proceed = Callable[[Call], Flow]
Rule = Callable[[Proceed, Call], Flow]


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


def written(raw: bytes, rule: str, reason: str, outcome: Outcome | None = None) -> Written:
    read = wire.parse(raw)
    return Written(
        raw,
        read.kind,
        read.id,
        read.method,
        read.params,
        read.failed,
        read.final,
        rule=rule,
        reason=reason,
        outcome=outcome,
    )


def rewrite(
    message: Message, changes: Json, rule: str, reason: str, outcome: Outcome | None = None
) -> Message:
    """The message with some top-level fields replaced. Every rule that had a hand is named."""
    if isinstance(message, Written):
        rule, reason = f"{message.rule}, {rule}", f"{message.reason}; {reason}"
        outcome = outcome or message.outcome
    return written(wire.dump(message.document() | changes), rule, reason, outcome)


def change_params(call: Call, params: Json, rule: str, reason: str) -> None:
    call.message = rewrite(call.message, {"params": params}, rule, reason)


def reply(
    call: Call, result: Json, rule: str, reason: str, outcome: Outcome | None = None
) -> Message:
    """The proxy's own answer, valid for the revision that the request came in."""
    if call.message.modern:
        result = {"resultType": "complete", **result}
    return written(wire.response(call.message.id, result), rule, reason, outcome)


def refuse(call: Call, text: str, rule: str, reason: str, outcome: Outcome = "refused") -> Message:
    """Refuse a call with a tool error, which reaches the model as a protocol error may not."""
    return reply(call, {"content": [wire.text_block(text)], "isError": True}, rule, reason, outcome)
