"""How often each scope has received each answer: the evidence behind every repeat note."""

from typing import Any

from msgspec import Struct

from recorder.core.events import Event
from recorder.core.pairing import Request
from recorder.core.recent import remember
from recorder.core.state import Memory, State, is_sure
from recorder.policy import Repeats
from recorder.protocol import wire
from recorder.protocol.keys import AnswerDigest, CallKey, is_plain_call, key_of
from recorder.protocol.methods import CALL_TOOL, CANCELLED, ROOTS_CHANGED
from recorder.protocol.revisions import needs_input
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


class Counted(Struct, gc=False):
    """An open call that counts."""

    key: CallKey
    answer: bytes | None = None
    epoch: int = -1
    """The count of writes when the request left, or -1 if a write was under way."""


def counted_key(state: State, name: str, call: Message) -> CallKey | None:
    """The key of a call that counts. One to an unlisted tool does: the mark may yet come."""
    listed = state.catalog.tools.get(name)
    if (listed and not state.is_claimed(listed)) or name in state.catalog.revoked:
        return None
    if not is_plain_call(call) or name in state.start.policy.own_tools:
        return None
    return key_of(call, name, state.tool(name).required)


class Counts(Memory):
    open: dict[int, Counted] = {}
    listing: int = 0
    scopes: dict[str | None, Scope] = {}
    writes: int = 0
    """Calls that may write are counted over all scopes, since they share one server."""
    writing: set[int] = set()
    """The writes that may still be running."""
    audit: dict[bytes, AnswerDigest] = {}
    """The last answer to each question."""
    structured: set[str] = set()
    delivered: dict[Any, Tally] = {}
    """By request id: a cancellation can cross the answer on the wire."""

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if self.listing != state.catalog.changes:
            self.listing = state.catalog.changes
            self.restart()
        if event.kind == "noise" and event.target == "server" and event.body.strip():
            self.writes += 1  # the server may be able to read what we cannot
        elif event.kind != "message":
            pass
        elif request and request.tool is not None:
            self._on_call(state, event, request)
        elif event.method == CANCELLED and event.source == "client" and not request:
            self.cancelled_late(wire.typed_id(event.message.params.get("requestId")))
        elif event.method in (CALL_TOOL, ROOTS_CHANGED, "roots/list") and event.source == "client":
            self.writes += 1  # some servers run a call with no id; new roots change answers
        if self.writing:
            self.writing &= state.pending.by_seq.keys() | {_RUNNING_TASK}

    def _on_call(self, state: State, event: Event, request: Request) -> None:
        message, tool = event.message, request.tool or ""
        if event.seq == request.seq and event.source == "client":
            if key := counted_key(state, tool, message):
                remember(self.open, request.seq, Counted(key), 1 << 16)
            self.asked(request, key)
        counted = self.open.get(request.seq)
        if message.kind == "request" and event.target and event.action != "requested":
            self.sent(request, counted, state.may_write(tool))
        elif event.seq == request.seq and event.target:
            self.sent(request, None, state.may_write(tool))
        elif message.kind == "response":
            if event.source == "server":
                self.finished(request, not (message.final or needs_input(message.result())))
                if counted and is_sure(state, request, message, event.exchange):
                    self.answered(request, counted, message)
                    if "structuredContent" in wire.as_object(message.read().get("result")):
                        self.structured.add(tool)
            if event.target and counted:
                del self.open[request.seq]
                policy = state.start.policy.repeats
                self.received(policy, request, counted, event.outcome == "noted", event.at)

    def is_due(self, policy: Repeats, scope: Scope, tally: Tally, at: int) -> bool:
        """Whether the scope has had this answer often enough, and lately enough, for a note."""
        return tally.full >= policy.full_answers and self._is_live(policy, scope, tally, at)

    def _is_live(self, policy: Repeats, scope: Scope, tally: Tally, at: int) -> bool:
        return (
            0 <= at - tally.asked_at < policy.idle_seconds * 1e6
            and at - tally.full_at < policy.answer_seconds * 1e6
            and scope.calls - tally.calls < policy.other_calls
        )

    def restart(self) -> None:
        for scope in self.scopes.values():
            scope.spellings.clear()
            scope.tallies.clear()
        self.audit.clear()

    def asked(self, request: Request, key: CallKey | None) -> None:
        scope = self.scopes.get(request.conversation)
        if scope is None or len(self.scopes) > 1:
            scope = scope or Scope()
            remember(self.scopes, request.conversation, scope, MAX_SCOPES)
        scope.calls += 1
        if key and (spelling := scope.spellings.get(key.exact)):
            spelling.tally.calls += 1

    def sent(self, request: Request, counted: Counted | None, may_write: bool) -> None:
        quiet = not self.writing
        if may_write:
            self.writes += 1
            self.writing.add(request.seq)
        if counted:
            counted.epoch = self.writes if quiet else -1

    def finished(self, request: Request, as_task: bool = False) -> None:
        if as_task and request.seq in self.writing:
            self.writing.add(_RUNNING_TASK)  # nothing is sure to tell us when a task has ended
        self.writing.discard(request.seq)

    def answered(self, request: Request, counted: Counted, answer: Message) -> None:
        question = counted.key
        heard = AnswerDigest.of(answer, request.seq)
        counted.answer = heard.digest
        if self.audit.get(question.exact, heard).digest != heard.digest:
            self.writes += 1  # something has changed, so no scope may be noted unasked
        remember(self.audit, question.exact, heard, MAX_AUDITED_QUESTIONS)

    def received(
        self, policy: Repeats, request: Request, counted: Counted, noted: bool, at: int
    ) -> None:
        """The client was sent an answer to this call, or a note."""
        question = counted.key
        scope = self.scopes.get(request.conversation)
        if scope is None:
            return
        if noted:
            remember(scope.noted, question.tool, None, MAX_NOTED_TOOLS)
        spelling = scope.spellings.get(question.exact)
        if counted.answer is not None and not request.cancelled:
            tally = self._tally(policy, scope, question, counted.answer, counted.epoch, at)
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

    def _tally(
        self, policy: Repeats, scope: Scope, question: CallKey, answer: bytes, epoch: int, at: int
    ) -> Tally:
        tallies, known = scope.tallies.get(question.loose, []), scope.spellings.get(question.exact)
        for tally in [*tallies, known.tally] if known else tallies:
            if tally.answer == answer and self._is_live(policy, scope, tally, at):
                break
        else:
            tally = Tally(answer)
        room = policy.other_calls + 1  # older ones have expired
        others = [other for other in tallies[1 - room :] if other.answer != answer]
        remember(scope.tallies, question.loose, [*others, tally], room)
        remember(scope.spellings, question.exact, Spelling(tally, epoch), room)
        return tally

    def cancelled_late(self, rpc_id: Any) -> None:
        """The client gave up on a call whose answer was on its way, and will drop that answer."""
        if (tally := self.delivered.pop(rpc_id, None)) and tally.full:
            tally.full -= 1
            tally.asked -= 1
