"""What makes a pass a solved one: `--expect` and `--expect-call`."""

import re

import msgspec
from msgspec import Struct

from recorder.errors import UserError
from recorder.policy import matches
from recorder.protocol.wire import Json


class ExpectedCall(Struct, frozen=True):
    tool: str
    """A glob."""
    arguments: Json
    """The call may have others too."""

    @classmethod
    def parse(cls, text: str) -> "ExpectedCall":
        tool, _, arguments = text.strip().partition(" ")
        try:
            return cls(tool, msgspec.json.decode(arguments or "{}", type=Json))
        except (ValueError, RecursionError) as error:
            form = "a tool, then maybe a JSON object of arguments"
            raise UserError(f"--expect-call takes {form}, not {text!r}: {error}.") from error

    def is_met_by(self, tool: str, arguments: Json) -> bool:
        return matches(tool, [self.tool]) and self.arguments.items() <= arguments.items()


def says(answer: str, expected: str) -> bool:
    """In any case, and not as a part of a word or number: 25 is in neither 250 nor 25.5."""
    pattern = rf"(?<!\w)(?<!\d[.,]){re.escape(expected.strip())}(?!\w|[.,]\d)"
    return bool(re.search(pattern, answer, re.IGNORECASE))
