"""Whether a call is part of a loop, judged from the calls just before it.

`--warn-loops` asks this live and `replay` asks it of a recording. A call whose answer changes is
progress, and so is the same short answer, such as `OK`, after something new was written.
"""

import re
from typing import Any, Literal

from msgspec import Struct

from recorder.protocol import wire
from recorder.protocol.keys import answer_digest, digest
from recorder.protocol.wire import Message, as_object

LoopKind = Literal["cycle", "repeat", "errors"]

WINDOW = 25
TIMES = 3
LONGEST_CYCLE = 4
_ERROR_CHARACTERS = 2000
_SHORT_BYTES = 1000
_ESCAPE = re.compile(r"\\.")
_WORD = re.compile(r"(\w+)")
_CODE = re.compile(r"\b(?:code|status|http|errno)\W{1,3}(\d{1,3})\b", re.IGNORECASE)
_BLANKS = re.compile(r"\*(?:\W*\*)+")


class AnsweredCall(Struct, gc=False):
    """A tool call that has its answer."""

    seq: int
    tool: str
    question: bytes
    answer: bytes
    error: bytes | None
    """For a failed call: equal for errors that differ only in numbers and echoed arguments."""
    wrote: bool = False
    is_short: bool = False
    """A success that may only acknowledge the work done since the last such call."""

    def repeats(self, other: "AnsweredCall") -> bool:
        return self.question == other.question and self.answer == other.answer


class Finding(Struct):
    kind: LoopKind
    steps: list[AnsweredCall]
    period: int = 1


def error_text(answer: Message) -> str:
    document = answer.document()
    text = " ".join(wire.texts(as_object(document.get("result"))))
    return text or str(as_object(document.get("error")).get("message", ""))


def error_shape(text: str, arguments: Any) -> str:
    """An error's text with numbers, and the words that it echoes from the call, as `*`.

    A code stays: `status 404` and `status 500` are two errors.
    """
    values = wire.dump(list(as_object(arguments).values()))[: 10 * _ERROR_CHARACTERS]
    echoed = set(_WORD.findall(_ESCAPE.sub(" ", values.decode(errors="replace"))))
    parts = _WORD.split(text := text[:_ERROR_CHARACTERS])
    words, codes = parts[1::2], _CODE.findall(text)
    numbers = {w for w in words if not w.isalpha() and any(map(str.isdigit, w)) and w not in codes}
    parts[1::2] = ["*" if word in echoed or word in numbers else word for word in words]
    return _BLANKS.sub("*", "".join(parts))


class Trail(Struct):
    """The last calls of one conversation, in the order of their answers."""

    steps: list[AnsweredCall] = []

    def step(
        self,
        seq: int,
        tool: str,
        question: bytes,
        arguments: Any,
        answer: Message,
        may_write: bool,
        noted: bool = False,
    ) -> AnsweredCall:
        """A call as a step. A note counts as the answer that it stands for."""
        if noted:
            earlier = (s.answer for s in reversed(self.steps) if s.question == question)
            return AnsweredCall(seq, tool, question, next(earlier, question), None)
        if answer.failed:
            error = digest(error_shape(error_text(answer), arguments))
            return AnsweredCall(seq, tool, question, answer_digest(answer), error)
        is_short = len(answer.raw) < _SHORT_BYTES
        return AnsweredCall(seq, tool, question, answer_digest(answer), None, may_write, is_short)

    def add(self, step: AnsweredCall) -> None:
        self.steps.append(step)
        if len(self.steps) > WINDOW + TIMES:
            del self.steps[0]

    def loop(self, last: AnsweredCall) -> Finding | None:
        """The loop that `last` would be part of, as far back as the trail goes."""
        question = last.question
        same = [step for step in self.steps if step.question == question]
        found = len(same) >= TIMES - 1 and (self._cycle(last) or self._repeat(last))
        return found or (self._errors(last) if last.error else None)

    def _cycle(self, last: AnsweredCall) -> Finding | None:
        for period in range(2, LONGEST_CYCLE + 1):
            size = period * (TIMES - 1) + 1  # its first call has come round for the third time
            run = [*self.steps[1 - size :], last]
            goes_round = all(map(AnsweredCall.repeats, run, run[period:]))
            if len(run) == size and goes_round and not all(map(last.repeats, run)):
                return Finding("cycle", run, period)
        return None

    def _repeat(self, last: AnsweredCall) -> Finding | None:
        run = [last]
        for step in reversed(self.steps):
            if step.repeats(last):
                run.append(step)
            elif (step.wrote and last.is_short) or step.question == last.question:
                break
            if len(run) == TIMES:
                return Finding("repeat", run[::-1])
        return None

    def _errors(self, last: AnsweredCall) -> Finding | None:
        run = [last]
        for step in reversed(self.steps):
            if step.tool == last.tool:
                if step.error != last.error:
                    break
                run.append(step)
        varied = any(step.question != last.question for step in run)
        return Finding("errors", run[::-1]) if varied and len(run) >= TIMES else None
