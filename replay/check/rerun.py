"""Run a session's inputs through the core again, and check each decision against the log.

The state is always folded from the logged events, so one difference does not cause more.
"""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec import Struct

from recorder import __version__
from recorder.core.events import Event, Gap, Start
from recorder.core.proxy import Proxy
from recorder.core.state import apply
from recorder.protocol import wire
from recorder.protocol.keys import PLACEHOLDER_START

_decision = attrgetter("kind", "target", "request", "outcome", "rule")


class Difference(Struct):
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


class Rerun:
    def __init__(self, start: Start) -> None:
        self._proxy = Proxy(start, self._as_logged)
        self.state = self._proxy.state
        self.differences: list[Difference] = []
        self.taken_from_log: list[int] = []
        """Decisions that a rule made from a value that the log holds only in redacted form."""
        self.gaps: list[int] = []
        self._reads_live_values = start.policy.guards or start.policy.edit is not None
        self._left: list[Event] = []
        self._mismatch: tuple[Event | None, Event | None] | None = None
        self._calls: dict[int, int] = {}  # the client's call behind each of the proxy's requests
        self._redacted: set[int] = set()
        self._has_dropped = False

    def step(self, logged: list[Event]) -> None:
        first = logged[0]
        if first.kind == "gap" or logged[-1].seq != self.state.seq + len(logged) - 1:
            self.gaps.append(self.state.seq)
        self._left, self._mismatch = logged, None
        if not self.gaps:  # past a gap, nobody knows what the state was
            self._proxy.step(as_input(first))
            if self._left and not self._mismatch:
                self._mismatch = self._left[0], None
        for event in self._left:
            apply(self.state, event)
        if first.kind == "gap":
            self.state.seq += Gap.of(first).lost - 1
        if self._reads_live_values:
            self._follow_redactions(logged)
        if self._mismatch:
            self._report(logged, *self._mismatch)

    def _as_logged(self, decided: list[Event]) -> list[Event]:
        if self._mismatch:
            return []
        left = self._left
        if len(decided) == len(left) == 1 and left[0].source != "proxy":  # as nearly always
            was, now = left[0], decided[0]
            if (
                was.target == now.target
                and was.request == now.request
                and was.outcome == now.outcome
            ):
                self._left = []
                return left
        logged = left[: len(decided)]
        for index, event in enumerate(decided):
            recorded = logged[index] if index < len(logged) else None
            if recorded is None or not self._same(recorded, event):
                self._mismatch = recorded, event
                return []
        self._left = left[len(decided) :]
        return logged

    def _same(self, logged: Event, decided: Event) -> bool:
        """Another version may have worded the same decision differently."""
        if _decision(logged) != _decision(decided):
            return False
        if logged.body == decided.body or self.state.start.version != __version__:
            return True
        return wire.canonical(logged.message.read()) == wire.canonical(decided.message.read())

    def _call_of(self, event: Event) -> int:
        return event.seq if event.request is None else self._calls.get(event.request, event.request)

    def _follow_redactions(self, logged: list[Event]) -> None:
        for event in logged:
            call = self._call_of(event)
            if event.source == "proxy" and event.message.kind == "request":
                self._calls[event.seq] = call
            if PLACEHOLDER_START in event.body:
                self._redacted.add(call)

    def _report(self, step: list[Event], logged: Event | None, replayed: Event | None) -> None:
        calls = {self._call_of(event) for event in (step[0], logged, replayed) if event}
        for call in calls:
            self._proxy.decider.drop(call)
        seq = logged.seq if logged else step[0].seq
        alike = logged and replayed and _decision(logged) == _decision(replayed)
        is_redacted = bool(calls & self._redacted) or _hides_a_note(step)
        # Once a call is dropped, its rules have missed what it would have told them.
        rules = {event.rule for event in (logged, replayed) if event}
        follows = self._has_dropped and "repeats" not in rules
        self._has_dropped |= bool(calls & self._redacted)
        if is_redacted or follows or (alike and logged and PLACEHOLDER_START in logged.body):
            self.taken_from_log.append(seq)
        else:
            other = "the same with other content" if alike else _describe(replayed)
            self.differences.append(Difference(seq, _describe(logged), other))


def _hides_a_note(step: list[Event]) -> bool:
    """Whether a call was refused for a copied note, which may have stood in a secret's place."""
    return step[-1].outcome == "refused" and PLACEHOLDER_START in step[0].body


def _describe(event: Event | None) -> str:
    if event is None:
        return "nothing"
    what = f"{event.outcome} ({event.method})" if event.outcome else event.method or event.kind
    where = f"sent to the {event.target}" if event.target else "not sent on"
    return f"{what}, {where}" + (f" by the rule {event.rule}" if event.rule else "")
