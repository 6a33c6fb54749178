"""What `replay` and `replay stats` call a repeat.

A tool call repeats an earlier one of its session that has the same `CallKey.exact`. Since a null
or blank argument can matter, another spelling is a repeat only if it also got the same answer.
The proxy gives its notes on the same terms.
"""

from recorder.log.calls import RecordedCall
from recorder.protocol.keys import answer_digest


class RepeatFinder:
    """Takes one session's tool calls. Each method gives the index of the first identical call."""

    def __init__(self) -> None:
        self._first: dict[bytes, int] = {}
        self._first_with_answer: dict[bytes, int] = {}

    def opened(self, call: RecordedCall) -> int | None:
        assert call.number
        return _earlier(call, self._first.setdefault(call.key.exact, call.number - 1))

    def ended(self, call: RecordedCall) -> int | None:
        key, answer = call.key, call.server_answer or call.answer
        first = self._first[key.exact]
        is_only_a_note = answer and answer.outcome == "noted"
        if answer and answer.message.final and not is_only_a_note:
            pair = key.loose + answer_digest(answer.message)
            first = min(first, self._first_with_answer.setdefault(pair, first))
            self._first[key.exact] = first
        return _earlier(call, first)


def _earlier(call: RecordedCall, first: int) -> int | None:
    """A call that continues an `input_required` round repeats nothing."""
    if first + 1 == call.number or "requestState" in call.request.message.params:
        return None
    return first
