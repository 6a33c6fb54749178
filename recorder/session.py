"""A live session: the core, with a clock, redaction and the log around it.

Transports hand a `Session` what they read, and send the events that it returns. By then those
events are in the journal. A session is not thread-safe.
"""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from recorder import __version__, rules
from recorder.core.batches import Batches
from recorder.core.events import Event, Head, Kind, RecentCall, Side, Source, Start
from recorder.core.flows import LATER, LookUp
from recorder.core.proxy import Proxy
from recorder.core.recent import remember
from recorder.policy import Policy
from recorder.protocol import wire
from recorder.protocol.wire import storable

if TYPE_CHECKING:
    from recorder.redaction.events import SessionRedaction
    from recorder.transports.signin import IssuedSecrets

_MAX_HEADS = 64
_RETRY_SECONDS = 0.005
_FOLD_MICROSECONDS = 5_000_000
_ONLY_LOGGED = frozenset({"stderr", "http", "sse", "undelivered"})
"""Transports send nothing after these, so a call that waits for the host must not go on then."""

Sink = Callable[[str, list[Event]], None]


def wall_clock() -> int:
    return time.time_ns() // 1000


def steady_clock() -> Callable[[], int]:
    """The wall clock, but for its steps back. A step forward counts: it may be a night's sleep."""
    offset = time.time_ns() - time.monotonic_ns()

    def now() -> int:
        nonlocal offset
        wall, steady = time.time_ns(), time.monotonic_ns()
        if wall - steady > offset:
            offset = wall - steady
        return (steady + offset) // 1000

    return now


def random_id() -> str:
    return os.urandom(6).hex()


def no_finding(lookup: LookUp) -> None:
    """A host that finds nothing out: rules then take the safe side."""


class Setup(Struct):
    """What all the sessions of one process share."""

    name: str
    policy: Policy
    sink: Sink | None = None
    key: bytes | None = None
    """The redaction key. Without one, nothing is redacted."""
    secrets: Mapping[str, str] = {}
    """Environment variables and headers: those with a secret's name are redacted anywhere."""
    issued: "IssuedSecrets | None" = None
    command: tuple[str, ...] = ()
    url: str | None = None
    cwd: str | None = None
    home: str | None = None
    learned: tuple[str, ...] = ()
    clock: Callable[[], int] = wall_clock
    new_id: Callable[[], str] = random_id
    look_up: Callable[[LookUp], Any] = no_finding
    journal: str | None = None
    run: str | None = None
    recent: Callable[[], tuple[RecentCall, ...]] = tuple


class Session:
    def __init__(self, setup: Setup, transport: str = "stdio", shared: bool = False) -> None:
        self._setup = setup
        self._clock = steady_clock() if setup.clock is wall_clock else setup.clock
        self._sink = setup.sink
        self._last_stderr: tuple[bytes, int] | None = None
        """The last line, and the `seq` that followed it."""
        self._repeats = self._repeats_due = 0
        self._redaction: SessionRedaction | None = None
        self._unwritten: list[Event] = []
        self._heads: dict[bytes, None] = {}
        """HTTP heads as they were stored. The same again can bring no secret into the log."""
        start = Start(
            id=setup.new_id(),
            name=storable(setup.name),
            version=__version__,
            policy=setup.policy,
            command=tuple(map(storable, setup.command)),
            url=storable(setup.url),
            cwd=storable(setup.cwd),
            home=storable(setup.home),
            transport=transport,
            shared=shared,
            learned=setup.learned,
            journal=setup.journal,
            run=setup.run,
            recent=setup.recent(),
        )
        start = rules.under(start, setup.policy)
        active = rules.of(start)
        if setup.key:
            from recorder.redaction import events  # the mock starts sooner without it

            live_readers = {rule.name for rule in active if rule.reads_live}
            self._redaction = events.SessionRedaction(setup.key, live_readers)
            self.learn(setup.secrets)
            if setup.issued:
                setup.issued.subscribe(self._redaction.redactor)
        self.id = start.id
        self._proxy = Proxy(start, active, self._store)
        self.state, self._held = self._proxy.state, self._proxy.decider.held
        self._batches = Batches(self.state.pending)
        self.tell("start", "host", start)

    def receive(
        self,
        source: Side,
        lines: Iterable[bytes],
        exchange: int | None = None,
        head: Head | None = None,
    ) -> list[Event]:
        """Take messages, without line endings, after any HTTP head that came with them. All go
        into the journal in one write. Returns what to send, in order."""
        at = self._clock()
        if self._repeats:
            self._log_repeats(at)
        decided: list[Event] = []
        if head:
            decided += self._step(Event(0, at, "http", source, wire.dump(head), exchange))
        for line in lines:
            message = wire.parse(line)
            if message.kind == "noise" and (members := wire.batch_members(line)):
                decided += self._step_batch(source, line, members, at, exchange)
            else:
                decided += self._step(self._input(source, message, at, exchange))
        return self._finish(decided)

    def tell(
        self,
        kind: Kind,
        source: Source,
        data: Any = None,
        exchange: int | None = None,
        request: int | None = None,
    ) -> list[Event]:
        """Take an input that is not a message; `events.Kind` lists them. Returns what to send."""
        at = self._clock()
        if self._repeats:
            self._log_repeats(at)
        event = Event(0, at, kind, source, wire.dump(data), exchange, None, request)
        return self._finish(self._step(event))

    def stderr(self, lines: list[bytes]) -> None:
        """A line that comes again, with no other event between, is only counted."""
        at = self._clock()
        for line in lines:
            if (line, self.state.seq) == self._last_stderr:
                self._repeats += 1
            else:
                self._log_repeats(at)
                self._log_stderr(line, line, at)
        if at >= self._repeats_due:
            self._log_repeats(at)
        self._finish([])

    def _log_repeats(self, at: int) -> None:
        if self._repeats and self._last_stderr:
            line, count, self._repeats = self._last_stderr[0], self._repeats, 0
            folded = f"[the line above came {count:,} more times]".encode()
            self._log_stderr(line, folded if count > 1 else line, at)

    def _log_stderr(self, line: bytes, text: bytes, at: int) -> None:
        body = wire.dump(text.decode(errors="surrogateescape"))
        self._step(Event(0, at, "stderr", "server", body))
        self._last_stderr, self._repeats_due = (line, self.state.seq), at + _FOLD_MICROSECONDS

    def learn(self, secrets: Mapping[str, str]) -> None:
        """Redact the credentials among these headers from now on, wherever they occur."""
        if self._redaction:
            self._redaction.redactor.learn(secrets)

    def foresee(self, bodies: Iterable[bytes]) -> None:
        """The same for the secrets in JSON that is yet to come, or will not be logged."""
        if self._redaction:
            for body in bodies:
                self._redaction.redactor.message(body)

    def learn_cookie(self, cookie: str) -> None:
        """It may change with every reply, so it must not crowd out what `learn` was given."""
        if self._redaction:
            self._redaction.redactor.headers({"cookie": cookie})

    @property
    def is_asking(self) -> bool:
        """Whether the proxy waits for an answer of its own, so that something may time out."""
        return bool(self._held.asking or self._held.lookups)

    @property
    def is_holding(self) -> bool:
        return self._held.is_holding()

    def seconds_until_timeout(self) -> float | None:
        """Seconds until `expire` has something to do."""
        if self._held.lookups:
            return _RETRY_SECONDS
        deadline = min(self._held.deadlines().values(), default=None)
        return None if deadline is None else max(0, deadline - self._clock()) / 1e6

    def expire(self, silent: Side | None = None) -> list[Event]:
        """Give up the proxy's own requests that are overdue, or went to a side now `silent`."""
        now, pending = self._clock(), self.state.pending.by_seq
        sends = self._finish(self._batches.gather(self._look_up(now)))
        for seq, deadline in self._held.deadlines().items():
            is_unheard = seq in pending and pending[seq].answerer == silent
            if seq in self._held.asking and (deadline <= now or is_unheard):
                sends += self.tell("timeout", "host", request=seq)
        return sends

    def close(self) -> None:
        self._held.drop_all()
        self.tell("end", "host")

    def _input(self, source: Side, message: wire.Message, at: int, exchange: int | None) -> Event:
        kind: Kind = "noise" if message.kind == "noise" else "message"
        event = Event(0, at, kind, source, message.raw, exchange)
        event.message = message
        if self._redaction:
            clean = self._redaction.redactor.message(message.raw)
            if clean is not message.raw:
                message.redacted = wire.parse(clean)
        return event

    def _step(self, event: Event) -> list[Event]:
        decided = self._proxy.step(event)
        if self._held.lookups and event.kind not in _ONLY_LOGGED:
            decided = decided + self._look_up(event.at)
        if self._batches.open and event.batch is None:  # a batch's members are regrouped together
            return self._batches.gather(decided)
        return decided

    def _look_up(self, at: int) -> list[Event]:
        """Answer the rules' lookups, but for those that the host cannot answer yet."""
        decided: list[Event] = []
        later: set[int] = set()
        while (seq := min(self._held.lookups.keys() - later, default=None)) is not None:
            if (finding := self._setup.look_up(self._held.lookups[seq])) is LATER:
                later.add(seq)
            else:
                event = Event(0, at, "lookup", "host", wire.dump(finding), request=seq)
                decided += self._proxy.step(event)
        return decided

    def _step_batch(
        self, source: Side, line: bytes, members: list[wire.Message], at: int, exchange: int | None
    ) -> list[Event]:
        first, inputs, decided = self.state.seq, [], []
        for member in members:
            event = self._input(source, member, at, exchange)
            event.batch = first
            inputs.append(event)
            decided += self._step(event)
        return self._batches.regroup(line, inputs, decided)

    def _finish(self, decided: list[Event]) -> list[Event]:
        if self._unwritten:
            if self._sink:
                self._sink(self.id, self._unwritten)
            self._unwritten = []
        return [event for event in decided if event.target]

    def _store(self, events: list[Event]) -> list[Event]:
        is_head = len(events) == 1 and events[0].kind == "http"
        if self._redaction and not (is_head and events[0].body in self._heads):
            events = self._redaction.stored(events)
            if is_head:
                remember(self._heads, events[0].body, None, _MAX_HEADS)
        self._unwritten += events
        return events
