"""What a timeline keeps of a request. It is small: the bodies stay in the log."""

from typing import Literal

from msgspec import Struct

from recorder.core.events import Outcome

ARGUMENT_BYTES = 400


class Action(Struct, frozen=True, gc=False):
    """Something that a rule did for a request."""

    rule: str
    reason: str


class Row(Struct, gc=False):
    seq: int
    at: int
    name: str
    """The tool, or the method of any other request."""
    index: int
    """Its place among the session's tool calls, from 0; -1 for any other request."""
    arguments: bytes
    """JSON, cut off after `ARGUMENT_BYTES`."""
    outcome: Outcome | Literal["unanswered"] = "unanswered"
    duration_ms: float | None = None
    size: int = 0
    """The bytes of the answer that the client got."""
    characters: int = 0
    """How much of that a model reads."""
    saved: int = 0
    """How many characters a note spared the model."""
    answer: bytes | None = None
    """A digest of the answer, or of the one that a note stands for."""
    repeat_of: int | None = None
    """The index of the first identical call."""
    actions: tuple[Action, ...] = ()
    is_appended: bool = False
    """The note came after the full answer, not in its place."""
    is_warned: bool = False
    is_asked: bool = False
    """The call needed a confirmation."""
