"""What makes a pass a solved one: `--expect` and `--expect-call`."""

import re

import msgspec
from msgspec import Struct

from recorder.errors import UserError
from recorder.policy import matches
from recorder.protocol import wire
from recorder.protocol.wire import Json

_LETTER = r"[^\W\u0e00-\u0e7f\u2e80-\ud7ff]"
"""Of a script that puts spaces between words: Thai, Chinese and Japanese do not, nor Korean
before a particle."""


class ExpectedCall(Struct, frozen=True):
    tool: str
    """A glob."""
    arguments: Json
    """The call may have others too."""

    @classmethod
    def parse(cls, text: str) -> "ExpectedCall":
        tool, _, arguments = text.strip().partition(" ")
        try:
            return cls(tool, msgspec.convert(wire.load(arguments.encode() or b"{}"), Json))
        except ValueError as error:
            form = "a tool, then maybe a JSON object of arguments"
            raise UserError(f"--expect-call takes {form}, not {text!r}: {error}.") from error

    def is_met_by(self, tool: str, arguments: Json) -> bool:
        given = {name: value for name, value in arguments.items() if name in self.arguments}
        is_same = wire.canonical(given) == wire.canonical(self.arguments)
        return is_same and matches(tool, [self.tool])


def says(answer: str, expected: str) -> bool:
    """In any case, and not as a part of a word or number: 25 is not in 250, 25.5 or -25."""
    unsigned = r"(?<![\s(=:*]-)" if expected.strip()[:1].isdigit() else ""
    whole = rf"(?<!{_LETTER})(?<!\d[.,]){re.escape(expected.strip())}(?!{_LETTER}|[.,]\d)"
    return bool(re.search(unsigned + whole, f" {answer}", re.IGNORECASE))
