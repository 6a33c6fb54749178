"""Run a session's inputs through the core again, and check each decision against the log.

- The state is always folded from the logged events, so one difference does not cause more.
- Every field of every event is compared. A placeholder in the log stands for any text.
- A difference is excused only if the log says that a rule which had a hand in it read a redacted
  value on that very call. The replay cannot know what the rule saw.
- In a session that was scrubbed afterwards, any rule may have: so each call that holds a
  placeholder is excused, and no other.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, get_args

from msgspec import Struct

from recorder import rules
from recorder.core.events import Action, Event, Gap, Start
from recorder.core.flows import Written
from recorder.core.proxy import Proxy
from recorder.core.recent import remember
from recorder.core.state import apply
from recorder.log.damage import START_LOST
from recorder.protocol import wire
from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction.placeholders import stands_for

_ROUTING = ("kind", "source", "target", "request", "method", "outcome", "rule", "action")
_CONTENT = ("exchange", "batch", "tool", "call_id", "conversation_id", "reason", "body")
_HANDS = get_args(Action)
"""A decision with such an action is a further rule's hand in the message that follows it."""
_MAX_REMEMBERED = 65536


class Divergence(Struct):
    seq: int
    logged: str
    replayed: str


def steps(events: Iterable[Event]) -> Iterator[list[Event]]:
    """Each input, with the decisions that it caused."""
    step: list[Event] = []
    for event in events:
        if event.source != "proxy" and step:
            yield step
            step = []
        step.append(event)
    if step:
        yield step


def as_input(event: Event) -> Event:
    """A logged input as it arrived, before the core had placed it."""
    fresh = Event(0, event.at, event.kind, event.source, event.body, event.exchange)
    if event.kind in ("message", "noise"):
        fresh.message, fresh.batch = event.message, event.batch
    else:
        fresh.request = event.request
    return fresh


def why_unchecked(start: Start) -> str | None:
    """Why this build's rules cannot be expected to decide as the session's did."""
    if start.name == START_LOST:
        return "its start is lost"
    if start.rules_version < rules.VERSION:
        return "it was recorded under older rules"
    known = {rule.name for rule in rules.REGISTRY}
    if start.rules_version > rules.VERSION or start.unknown_settings or set(start.rules) - known:
        return "it was recorded under newer rules"
    return None


class Rerun:
    def __init__(self, start: Start) -> None:
        self.unchecked = why_unchecked(start)
        self._proxy = Proxy(start, [] if self.unchecked else rules.of(start), self._check)
        self.state = self._proxy.state
        self.differences: list[Divergence] = []
        self.taken_from_log: list[int] = []
        """Decisions that a rule made from a value that the log holds only in redacted form."""
        self.gaps: list[int] = [0] if start.name == START_LOST else []
        self._left: deque[Event] = deque()  # the logged events of this step, not yet compared
        self._calls: dict[int, int] = {}  # the client's call behind each of the proxy's requests
        self._readers: dict[tuple[int, str | None], None] = {}  # each call and rule with a secret
        self._departed: dict[int, None] = {}  # the calls that went another way, and are dropped
        self._is_scrubbed = False
        self._scrubbed_calls: dict[int, None] = {}

    def step(self, logged: list[Event]) -> None:
        first = logged[0]
        if first.kind == "gap" or logged[-1].seq != self.state.seq + len(logged) - 1:
            self.gaps.append(self.state.seq)
        if first.kind == "start":
            self._is_scrubbed = wire.as_object(wire.load(first.body)).get("scrubbed") is True
        for event in logged:
            if event.action or self._is_scrubbed:
                self._note(event)
        self._left.extend(logged)
        if not (self.unchecked or self.gaps):  # past a gap, nobody knows what the state was
            self._proxy.step(as_input(first))
            while self._left:  # the replay did less than the proxy had
                self._on_difference(self._left[0], None)
                self._fold_departed()
                self._proxy.resume()
        while self._left:
            apply(self.state, self._left.popleft())
        if first.kind == "gap":
            self.state.seq += Gap.of(first).lost - 1

    def _note(self, event: Event) -> None:
        if event.action == "read_secret":
            remember(self._readers, (self._call_of(event), event.rule), None, _MAX_REMEMBERED)
        elif event.action in ("requested", "asked"):
            remember(self._calls, event.seq, self._call_of(event), _MAX_REMEMBERED)
        if self._is_scrubbed and PLACEHOLDER_START in event.body:
            remember(self._scrubbed_calls, self._call_of(event), None, _MAX_REMEMBERED)

    def _check(self, decided: list[Event]) -> list[Event]:
        """Compare what was just decided with the log. Returns the logged events to fold."""
        left, taken = self._left, []
        for event in decided:
            while True:
                if self._departed:
                    taken += self._take_departed()
                    if self._call_of(event) in self._departed:
                        break
                logged = left[0] if left else None
                is_same = logged and (logged == event or not _differing_fields(logged, event))
                if is_same or self._on_difference(logged, event, decided):
                    taken.append(left.popleft())
                    break
        return taken + self._take_departed() if self._departed else taken

    def _take_departed(self) -> list[Event]:
        taken = []
        while self._left and self._call_of(self._left[0]) in self._departed:
            taken.append(self._left.popleft())
        return taken

    def _fold_departed(self) -> None:
        for event in self._take_departed():
            apply(self.state, event)

    def _call_of(self, event: Event) -> int:
        return event.seq if event.request is None else self._calls.get(event.request, event.request)

    def _on_difference(
        self, logged: Event | None, replayed: Event | None, decided: Iterable[Event] = ()
    ) -> bool:
        """Report or excuse it. Returns whether the call can go on, as only content differs."""
        pair = [event for event in (logged, replayed) if event]
        call = self._call_of(pair[-1])
        if logged and replayed and (call, replayed.rule) not in self._readers:
            call = self._call_of(logged)
        authors = {
            *self._next_authors(call, self._left),
            *self._next_authors(call, decided, replayed),
        }
        fields = _differing_fields(logged, replayed) if logged and replayed else list(_ROUTING)
        goes_on = set(fields).isdisjoint(_ROUTING)
        seq = logged.seq if logged else self.state.seq
        if call in self._scrubbed_calls or any((call, rule) in self._readers for rule in authors):
            self.taken_from_log.append(seq)
        else:
            other = f"the same with another {fields[0]}" if goes_on else _describe(replayed)
            self.differences.append(Divergence(seq, _describe(logged), other))
        if not goes_on:
            self._proxy.decider.held.drop(call)
            remember(self._departed, call, None, _MAX_REMEMBERED)
        return goes_on

    def _next_authors(
        self, call: int, events: Iterable[Event], start: Event | None = None
    ) -> list[str | None]:
        """The rules behind the proxy's next act on a call, from `start` or the first event on."""
        authors = []
        for event in events:
            is_act = event.source == "proxy" and event.action != "read_secret"
            if is_act and self._call_of(event) == call and event.seq >= (start or event).seq:
                if event.kind == "message" and isinstance(event.message, Written):
                    return [change.rule for change in event.message.changes]
                authors.append(event.rule)
                if event.kind != "decision" or event.action not in _HANDS:
                    break
        return authors


def _differing_fields(logged: Event, replayed: Event) -> list[str]:
    names = (*_ROUTING, *_CONTENT)
    return [name for name in names if not stands_for(_value(logged, name), _value(replayed, name))]


def _value(event: Event, name: str) -> Any:
    if name == "body" and event.source == "proxy":
        return wire.load(event.body)
    return getattr(event, name)


def _describe(event: Event | None) -> str:
    if event is None:
        return "nothing"
    what = f"{event.outcome} ({event.method})" if event.outcome else event.method or event.kind
    where = f"sent to the {event.target}" if event.target else "not sent on"
    return f"{what}, {where}" + (f" by the rule {event.rule}" if event.rule else "")
