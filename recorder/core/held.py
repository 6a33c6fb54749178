"""Run the rules on a client's request, and hold it while they wait for something."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from recorder.core import flows
from recorder.core.events import Action, Event, ReadSecret, Side
from recorder.core.flows import Authorship, Call, Flow, Written
from recorder.core.output import Output
from recorder.core.pairing import Request
from recorder.core.recent import remember
from recorder.core.rule import Rule, chains
from recorder.core.state import MAX_CANCELLED, State
from recorder.protocol import methods, wire
from recorder.protocol.keys import PLACEHOLDER_START
from recorder.protocol.wire import Message, storable

LINGER_SECONDS = 10
MAX_LIVE_VALUES = 1024


class Held(Struct, gc=False):
    """A call whose rules are suspended."""

    call: Call
    flow: Flow
    awaits: int | None = None
    """The request whose answer it waits for: the call itself, or one of the proxy's own."""
    deadline: int | None = None
    rule: str = "proxy"
    """The last rule that acted on the call."""


class HeldCalls:
    def __init__(self, state: State, rules: Sequence[Rule], out: Output) -> None:
        self._state, self._out = state, out
        self._chains = chains(rules)
        self._live_readers = [rule for rule in rules if rule.reads_live]
        self._held: dict[int, Held] = {}  # by the call's seq
        self._cancelled_listings: dict[int, int] = {}
        self.live: dict[int, Any] = {}
        """Recent values that the log holds only in redacted form, by the seq of their event."""
        self.asking: dict[int, Held] = {}
        """By the seq of a request that has a deadline."""
        self.waiting: list[tuple[Held, Callable[[], bool], Any]] = []
        """Calls that go on once the events decided so far are in the state."""
        self.lookups: dict[int, flows.LookUp] = {}
        """What the host has to find out, by the call's seq."""

    def start(self, event: Event, head: Event | None) -> None:
        """Give a client's message to the rules. One that none of them takes up is relayed."""
        chain = self._chains.get(event.method or "")
        if chain is None:
            event.target = "server"
            return
        message = event.message
        call = Call(self._state, event, message, event.at, self.live, head)
        self._log_secrets_read(call, event)
        flow = chain(call)
        if flow is flows.UNHINDERED and call.message is message:
            event.target = "server"
        else:
            held = self._held[event.seq] = Held(call, iter(flow))
            self._run(held, None)

    def take_answer(self, event: Event, request: Request) -> bool:
        """Give an answer to the rules that wait for it. False if it is theirs in no way."""
        if request.source == "proxy":
            if asker := self.asking.pop(request.seq, None):
                self._log_secrets_read(asker.call, event)
                self._wake(asker, event.message)
            return True
        held = self._held.get(request.seq)
        if held is None or held.awaits != request.seq:
            return False
        held.call.server_answer, held.call.answered_on = event.message, event.exchange
        if held.deadline:
            del self.asking[request.seq]
        self._log_secrets_read(held.call, event)
        self._run(held, event.message)
        return True

    def take_finding(self, event: Event) -> None:
        if event.request in self.lookups:
            event.method = self.lookups.pop(event.request).topic
            self._wake(self._held[event.request], wire.load(event.body))

    def time_out(self, seq: int) -> None:
        request = self._state.pending.by_seq.get(seq)
        if request and request.source == "proxy":
            self._out.withdraw(request, "no answer in time")
            self._wake(self.asking.pop(seq, None), None)
        else:
            self.drop(seq)  # a cancelled call has lingered long enough

    def fail(self, request: Request, text: str) -> None:
        """The server will not answer this request."""
        held = self._held.get(request.seq)
        if request.source == "proxy":
            self._wake(self.asking.pop(request.seq, None), _error(text))
        elif not (held and held.call.server_answer):  # else its rules finish, and pass that on
            self.drop(request.seq)
            if not request.cancelled:
                self._out.fail(request.seq, request.id, request.method, request.exchange, text)

    def keep_live(self, seq: int, value: Any) -> None:
        remember(self.live, seq, value, MAX_LIVE_VALUES)

    def run_first_ready(self) -> bool:
        for index, (held, ready, value) in enumerate(self.waiting):
            if ready():
                del self.waiting[index]
                self._run(held, value)
                return True
        return False

    def deadlines(self) -> dict[int, int]:
        """When each request that a rule will not wait for without end times out, by its seq."""
        return {seq: held.deadline for seq, held in self.asking.items() if held.deadline}

    def is_holding(self) -> bool:
        """Whether the rules may still have something to send to the server."""
        return any(
            held.awaits != seq or held.call.asks_later
            for seq, held in self._held.items()
            if held.call.event.method != methods.LISTEN and not held.call.cancelled
        )

    def drop(self, seq: int) -> None:
        """Forget a held call."""
        if held := self._held.pop(seq, None):
            self.asking.pop(held.awaits or -1, None)
            self.lookups.pop(seq, None)
            self.waiting = [entry for entry in self.waiting if entry[0] is not held]
            held.flow.close()

    def drop_all(self) -> None:
        for seq in list(self._held):
            self.drop(seq)

    def give_up(self, request: Request) -> None:
        """The client has cancelled a request, or has left its stream and may yet resume it."""
        seq, held = request.seq, self._held.get(request.seq)
        if held is None or held.call.cancelled:
            return
        held.call.cancelled = True
        awaited = self._state.pending.by_seq.get(held.awaits or -1)
        if awaited and awaited.source == "proxy":
            if awaited.answerer == "client":
                self._out.withdraw(awaited, "the call was cancelled")
                self.drop(seq)
        elif awaited and held.call.lingers:
            held.deadline, self.asking[seq] = self._out.now + LINGER_SECONDS * 1_000_000, held
        elif awaited and request.method != methods.CALL_TOOL:
            # A late listing must pass the rules too.
            if oldest := remember(self._cancelled_listings, seq, seq, MAX_CANCELLED):
                self.drop(oldest)
        else:
            self.drop(seq)

    def _log_secrets_read(self, call: Call, event: Event) -> None:
        """Log which of a call's rules read a redacted value in this input."""
        if event.message.logged.raw.find(PLACEHOLDER_START) < 0:
            return
        call.holds_secret = True
        names_secret = event is call.event and PLACEHOLDER_START.decode() in (event.tool or "")
        for rule in self._live_readers:
            has_call = call.event.method in rule.steps
            if has_call and rule.reads_live and (names_secret or rule.reads_live(call, event)):
                self._decide(call, flows.Decide(rule.name, ReadSecret(), None))

    def _decide(self, call: Call, effect: flows.Decide) -> None:
        body = wire.dump(effect.decision)
        event = self._out.emit("decision", body, None, call.event.seq, call.event.exchange)
        event.rule, event.reason, event.tool = effect.rule, storable(effect.reason), effect.tool
        event.action = str(effect.decision.__struct_config__.tag)
        if effect.live is not None:
            self.keep_live(event.seq, effect.live)

    def _wake(self, held: Held | None, value: Any) -> None:
        if held:
            held.awaits = None
            self.waiting.append((held, lambda: True, value))

    def _run(self, held: Held, value: Any) -> None:
        """Run a call's rules until they wait or answer."""
        call = held.call
        seq = call.event.seq
        call.now = self._out.now
        held.awaits = held.deadline = None
        while True:
            try:
                effect = held.flow.send(value)
            except StopIteration as done:
                del self._held[seq]
                return self._answer(held, done.value)
            value = None
            if isinstance(effect, flows.Decide):
                held.rule = effect.rule
                self._decide(call, effect)
            elif isinstance(effect, flows.Notify):
                body = wire.notification(effect.method, effect.params)
                message = flows.written(body, Authorship(effect.rule, "notified", effect.reason))
                self._out.send(message, "client", seq, effect.exchange)
            elif call.cancelled:
                return self.drop(seq)
            else:
                return self._suspend(held, effect)

    def _suspend(self, held: Held, effect: flows.Effect) -> None:
        call = held.call
        seq = call.event.seq
        if self._state.gone and isinstance(effect, flows.Ask):
            self._wake(held, _error(self._state.gone))
        elif isinstance(effect, flows.Forward):
            held.awaits, call.server_answer = seq, None
            self._pass_on(held, call.message, "server")
            if call.message.kind != "request":
                self.drop(seq)
        elif isinstance(effect, flows.Ask):
            own = held.awaits = self._out.next_seq
            held.rule, held.deadline = effect.rule, self._out.now + int(effect.timeout * 1e6)
            self.asking[own] = held
            body = wire.request(f"{self._out.own_ids}{own}", effect.method, effect.params)
            action: Action = "asked" if effect.target == "client" else "requested"
            message = flows.written(body, Authorship(effect.rule, action, effect.reason))
            self._out.send(message, effect.target, seq, call.event.exchange)
        elif isinstance(effect, flows.LookUp):
            self.lookups[seq] = effect
        elif isinstance(effect, flows.Until):
            self.waiting.append((held, effect.ready, None))

    def _answer(self, held: Held, answer: Message) -> None:
        call = held.call
        if call.message.kind != "request" or (call.cancelled and call.event.tool):
            return
        event = self._pass_on(held, answer, "client")
        event.method = call.event.method
        own = answer.outcome if isinstance(answer, Written) else None
        event.outcome = own or ("error" if answer.failed else "answered")

    def _pass_on(self, held: Held, message: Message, target: Side) -> Event:
        """Relay the input itself if this is it; else send a message of the proxy's own."""
        call = held.call
        first = self._out.events[0] if self._out.events else None
        if first and first.kind == "message" and first.message is message:
            first.target = target
            return first
        if not isinstance(message, Written):
            action: Action = "forwarded" if target == "server" else "answered"
            change = Authorship(held.rule, action, "held, then passed on unchanged")
            message = flows.written(message.raw, change)
        return self._out.send(
            message, target, call.event.seq, call.answered_on or call.event.exchange
        )


def _error(text: str) -> Message:
    """What a rule is told in place of an answer that will not come."""
    return wire.parse(wire.error(None, wire.INTERNAL_ERROR, text))
