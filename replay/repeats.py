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
        self.first: dict[bytes, int] = {}
        """By `CallKey.exact`."""
        self._first_with_answer: dict[bytes, int] = {}

    def opened(self, call: RecordedCall) -> int | None:
        assert call.number
        index = call.number - 1
        first = self.first.setdefault(call.key.exact, index)
        return None if first == index or _continues(call) else first

    def ended(self, call: RecordedCall) -> int | None:
        key, answer = call.key, call.server_answer or call.answer
        assert call.number
        first = self.first.setdefault(key.exact, call.number - 1)  # damage can give a call two keys
        if answer and answer.outcome != "noted" and answer.message.final:
            pair = key.loose + answer_digest(answer.message)
            if pair in self._first_with_answer:
                first = self.first[key.exact] = min(first, self._first_with_answer[pair])
            else:
                self._first_with_answer[pair] = first
        return None if first + 1 == call.number or _continues(call) else first


def _continues(call: RecordedCall) -> bool:
    """A call that continues an `input_required` round repeats nothing."""
    return "requestState" in call.request.message.params
