"""How often each conversation has received each answer: the evidence behind every note."""

from msgspec import Struct

from recorder.core.events import Event
from recorder.core.pairing import Request
from recorder.core.recent import remember
from recorder.core.state import Memory, State, is_sure
from recorder.policy import Repeats
from recorder.protocol.identity import MAX_CONTEXTS, Context
from recorder.protocol.keys import AnswerDigest, CallKey, is_plain_call, key_of

MAX_AUDITED_CALLS = 4096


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


def counted_key(state: State, call: Event) -> CallKey | None:
    """The key of a call that counts. One to an unlisted tool does: the mark may yet come."""
    if call.tool is None:
        return None
    listed = state.catalog.tools.get(call.tool)
    if listed and not (state.is_deterministic(listed) and listed.is_for_model):
        return None
    message = call.message.logged
    if not is_plain_call(message) or call.tool in state.start.policy.own_tools:
        return None
    return key_of(message, call.tool, listed.required if listed else frozenset())


class Counts(Memory):
    by_context: dict[Context, Received] = {}
    audit: dict[bytes, AnswerDigest] = {}
    """The last answer to each call, by its exact key."""
    listing: int = 0
    """The catalog's count of changes when the counts last started anew."""

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if self.listing != state.catalog.changes:
            self.listing, self.by_context, self.audit = state.catalog.changes, {}, {}
        if request is None or not (event.outcome or event is request.answer):
            return
        if request.tool is None or request.source != "client" or request.cancelled:
            return
        key, said, answer = counted_key(state, request.event), request.answer, None
        if key and said and is_sure(state, request, said.message, said.exchange):
            answer = AnswerDigest.of(said.message, request.seq)
            if event is said:
                remember(self.audit, key.exact, answer, MAX_AUDITED_CALLS)
        if event.outcome and (key or self.by_context):
            self._received(state.start.policy.repeats, request.event.context, key, answer, event)

    def _received(
        self,
        policy: Repeats,
        context: Context,
        key: CallKey | None,
        answer: AnswerDigest | None,
        event: Event,
    ) -> None:
        received = self.by_context.get(context) or Received()
        remember(self.by_context, context, received, MAX_CONTEXTS)
        tally = None
        if key and answer:
            room = 2 * (policy.other_calls + 1)  # older ones have expired
            tally = received.tally(policy, key, answer.digest, event.at) or Tally()
            for spelling in key.loose, key.exact:
                remember(received.tallies, spelling + answer.digest, tally, room)
            tally.asked, tally.asked_at = tally.asked + 1, event.at
        received.calls += 1
        if tally and event.outcome == "noted":
            tally.calls += 1
        elif tally:
            tally.full, tally.full_at = tally.full + 1, event.at
            tally.full_by = tally.calls = received.calls
