"""How often each scope has received each answer: the evidence behind every repeat note."""

from typing import Any

from msgspec import Struct

from recorder.core.pairing import Request
from recorder.core.recent import remember
from recorder.policy import Repeats
from recorder.protocol.keys import AnswerDigest, CallKey
from recorder.protocol.wire import Message

MAX_SCOPES = 1024
MAX_AUDITED_QUESTIONS = 4096
MAX_NOTED_TOOLS = 256
MAX_DELIVERIES = 256
_RUNNING_TASK = -1


class Tally(Struct, gc=False):
    """One question with one answer, in one scope."""

    answer: bytes
    asked: int = 0
    full: int = 0
    asked_at: int = 0
    full_at: int = 0
    calls: int = 0
    """The scope's count of calls at the last full answer, plus the identical ones since."""


class Spelling(Struct, gc=False):
    """One way to write a question's arguments that the server has answered."""

    tally: Tally
    epoch: int
    """The count of writes when the server last gave this answer."""


class Scope(Struct):
    calls: int = 0
    spellings: dict[bytes, Spelling] = {}
    tallies: dict[bytes, list[Tally]] = {}
    """For each question, one for each answer that its spellings have had."""
    noted: dict[str, None] = {}
    """The tools that this scope has had a note for."""


class Counts(Struct):
    policy: Repeats
    scopes: dict[str | None, Scope] = {}
    writes: int = 0
    """Calls that may write are counted over all scopes, since they share one server."""
    writing: set[int] = set()
    """The writes that may still be running."""
    audit: dict[bytes, AnswerDigest] = {}
    """The last answer to each question."""
    revoked: set[str] = set()
    structured: set[str] = set()
    delivered: dict[Any, Tally] = {}
    """By request id: a cancellation can cross the answer on the wire."""

    def is_due(self, scope: Scope, tally: Tally, at: int) -> bool:
        """Whether the scope has had this answer often enough, and lately enough, for a note."""
        return tally.full >= self.policy.full_answers and self._is_live(scope, tally, at)

    def _is_live(self, scope: Scope, tally: Tally, at: int) -> bool:
        return (
            0 <= at - tally.asked_at < self.policy.idle_seconds * 1e6
            and at - tally.full_at < self.policy.answer_seconds * 1e6
            and scope.calls - tally.calls < self.policy.other_calls
        )

    def restart(self) -> None:
        for scope in self.scopes.values():
            scope.spellings.clear()
            scope.tallies.clear()
        self.audit.clear()

    def asked(self, request: Request) -> None:
        scope = self.scopes.get(request.conversation)
        if scope is None or len(self.scopes) > 1:
            scope = scope or Scope()
            remember(self.scopes, request.conversation, scope, MAX_SCOPES)
        scope.calls += 1
        if request.question and (spelling := scope.spellings.get(request.question.exact)):
            spelling.tally.calls += 1

    def sent(self, request: Request, may_write: bool) -> None:
        quiet = not self.writing
        if may_write:
            self.writes += 1
            self.writing.add(request.seq)
        request.epoch = self.writes if quiet else -1

    def finished(self, request: Request, as_task: bool = False) -> None:
        if as_task and request.seq in self.writing:
            self.writing.add(_RUNNING_TASK)  # nothing is sure to tell us when a task has ended
        self.writing.discard(request.seq)

    def answered(self, request: Request, question: CallKey, answer: Message) -> None:
        heard = AnswerDigest.of(answer, request.seq)
        request.answer = heard.digest
        if self.audit.get(question.exact, heard).digest != heard.digest:
            self.writes += 1  # something has changed, so no scope may be noted unasked
        remember(self.audit, question.exact, heard, MAX_AUDITED_QUESTIONS)

    def received(self, request: Request, question: CallKey, noted: bool, at: int) -> None:
        """The client was sent an answer to this call, or a note."""
        scope = self.scopes.get(request.conversation)
        if scope is None:
            return
        if noted:
            remember(scope.noted, question.tool, None, MAX_NOTED_TOOLS)
        spelling = scope.spellings.get(question.exact)
        if request.answer is not None and not request.cancelled:
            tally = self._tally(scope, question, request.answer, request.epoch, at)
        elif spelling and noted:
            tally = spelling.tally
        else:
            if spelling:  # this was no answer that counts, so the server is asked next time
                spelling.epoch = -1
            return
        tally.asked += 1
        tally.asked_at = at
        if not noted:
            tally.full += 1
            tally.full_at, tally.calls = at, scope.calls
            remember(self.delivered, request.id, tally, MAX_DELIVERIES)

    def _tally(self, scope: Scope, question: CallKey, answer: bytes, epoch: int, at: int) -> Tally:
        tallies, known = scope.tallies.get(question.loose, []), scope.spellings.get(question.exact)
        for tally in [*tallies, known.tally] if known else tallies:
            if tally.answer == answer and self._is_live(scope, tally, at):
                break
        else:
            tally = Tally(answer)
        room = self.policy.other_calls + 1  # older ones have expired
        others = [other for other in tallies[1 - room :] if other.answer != answer]
        remember(scope.tallies, question.loose, [*others, tally], room)
        remember(scope.spellings, question.exact, Spelling(tally, epoch), room)
        return tally

    def cancelled_late(self, rpc_id: Any) -> None:
        """The client gave up on a call whose answer was on its way, and will drop that answer."""
        if (tally := self.delivered.pop(rpc_id, None)) and tally.full:
            tally.full -= 1
            tally.asked -= 1
