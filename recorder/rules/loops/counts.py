"""How often each conversation has received each answer: the evidence behind every note."""

from msgspec import Struct

from recorder.core.events import Event
from recorder.core.pairing import Request
from recorder.core.recent import remember
from recorder.core.state import Memory, State, is_sure
from recorder.policy import Repeats
from recorder.protocol.identity import MAX_CONTEXTS, Context, context_of
from recorder.protocol.keys import AnswerDigest, CallKey, is_plain_call, key_of
from recorder.protocol.wire import Message

MAX_AUDITED_CALLS = 4096
MAX_OPEN_CALLS = 65536


class Tally(Struct, gc=False):
    """One call with one answer, in one context."""

    asked: int = 0
    full: int = 0
    """How often it was answered with no note."""
    asked_at: int = 0
    full_at: int = 0
    full_by: int = 0
    """The context's count of calls at the last full answer."""
    calls: int = 0
    """The same, plus the identical calls since."""


class Received(Struct):
    """What one context has received."""

    calls: int = 0
    tallies: dict[bytes, Tally] = {}

    def tally(self, policy: Repeats, key: CallKey, answer: bytes, at: int) -> Tally | None:
        """Clients compact their contexts without a word, so a tally expires."""
        # A listing can change which arguments are optional, and so the loose key.
        tally = self.tallies.get(key.loose + answer) or self.tallies.get(key.exact + answer)
        is_live = tally and (
            0 <= at - tally.asked_at < policy.idle_seconds * 1e6
            and at - tally.full_at < policy.answer_seconds * 1e6
            and self.calls - tally.calls < policy.other_calls
        )
        return tally if is_live else None


class Counted(Struct, gc=False):
    """An open call that counts."""

    key: CallKey
    answer: bytes | None = None


def counted_key(state: State, name: str, call: Message) -> CallKey | None:
    """The key of a call that counts. One to an unlisted tool does: the mark may yet come."""
    listed = state.catalog.tools.get(name)
    if listed and not (listed.is_for_model and state.is_deterministic(listed)):
        return None
    if not is_plain_call(call) or name in state.start.policy.own_tools:
        return None
    return key_of(call, name, listed.required if listed else frozenset())


class Counts(Memory):
    by_context: dict[Context, Received] = {}
    open: dict[int, Counted] = {}
    audit: dict[bytes, AnswerDigest] = {}
    """The last answer to each call, by its exact key."""
    listing: int = 0
    """The catalog's count of changes when the counts last started anew."""

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if self.listing != state.catalog.changes:
            self.listing, self.by_context, self.audit = state.catalog.changes, {}, {}
        if request is None or request.tool is None or request.source != "client":
            return
        if event.seq == request.seq:
            if key := counted_key(state, request.tool, event.message):
                remember(self.open, request.seq, Counted(key), MAX_OPEN_CALLS)
            return
        counted = self.open.get(request.seq)
        if counted and event.source == "server" and event.kind == "message":
            self._server_answered(state, event, request, counted)
        if request.cancelled:
            self.open.pop(request.seq, None)
        elif event.outcome and (self.open.pop(request.seq, None) or self.by_context):
            self._client_received(state.start.policy.repeats, event, request, counted)

    def _server_answered(
        self, state: State, event: Event, request: Request, counted: Counted
    ) -> None:
        if is_sure(state, request, event.message, event.exchange):
            answer = AnswerDigest.of(event.message, request.seq)
            counted.answer = answer.digest
            remember(self.audit, counted.key.exact, answer, MAX_AUDITED_CALLS)

    def _client_received(
        self, policy: Repeats, event: Event, request: Request, counted: Counted | None
    ) -> None:
        context = context_of(request.conversation, request.meta)
        received = self.by_context.get(context) or Received()
        remember(self.by_context, context, received, MAX_CONTEXTS)
        tally = None
        if counted and counted.answer:
            key, room = counted.key, 2 * (policy.other_calls + 1)  # older ones have expired
            tally = received.tally(policy, key, counted.answer, event.at) or Tally()
            for spelling in key.loose, key.exact:
                remember(received.tallies, spelling + counted.answer, tally, room)
            tally.asked, tally.asked_at = tally.asked + 1, event.at
        received.calls += 1
        if tally and event.outcome == "noted":
            tally.calls += 1
        elif tally:
            tally.full, tally.full_at = tally.full + 1, event.at
            tally.full_by = tally.calls = received.calls
