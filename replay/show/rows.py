"""What a timeline keeps of a request. It is small: the bodies stay in the log."""

from typing import Literal

from msgspec import Struct

from recorder.core.events import Outcome

ARGUMENT_BYTES = 400


class RuleAction(Struct, frozen=True, gc=False):
    """Something that a rule did for a request."""

    rule: str
    reason: str
    action: str | None


DOUBTFUL = RuleAction("client", "reused an open id, so this may be another's answer", "doubtful")


class Row(Struct, eq=False, gc=False):
    session: int
    """The place of its session in the run."""
    seq: int
    at: int
    name: str
    """The tool, or the method of any other request."""
    arguments: bytes
    """JSON, cut off after `ARGUMENT_BYTES`."""
    index: int = -1
    own_index: int = -1
    """Its place among the tool calls of the run, and of its session; -1 for any other request."""
    outcome: Outcome | Literal["unanswered"] = "unanswered"
    duration_ms: float | None = None
    size: int = 0
    """The bytes of the answer that the client got."""
    characters: int = 0
    """How much of that a model reads."""
    sent: int = 0
    """The length of its arguments as JSON, which the model had to write."""
    saved: int = 0
    """How many characters a note spared the model. Negative if it is longer than the answer."""
    repeat_of: int | None = None
    stands_for: int | None = None
    """The `own_index` of the first identical call; and for a note that an older proxy gave
    without asking the server, that of the last call that got the answer."""
    actions: tuple[RuleAction, ...] = ()
    is_appended: bool = False
    """The note came after the full answer, not in its place."""

    def rules_that(self, action: str) -> list[str]:
        """The rules that did this, an `Event.action`, for the request."""
        return [each.rule for each in self.actions if each.action == action]


class Words(Struct, gc=False):
    """The opening of a prompt, or of the model's text, from an imported transcript."""

    session: int
    seq: int
    at: int
    role: str
    text: str
