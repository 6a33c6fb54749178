"""Turn one input into events: pair it, run the rules on it, and say where each message goes."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from recorder.core import flows, multiplex, own_messages
from recorder.core.events import Action, Event, Kind, ReadSecret, Side
from recorder.core.flows import Authorship, Call, Flow, Written
from recorder.core.pairing import Request
from recorder.core.recent import remember
from recorder.core.routes import Routes, at_server, cancelled_subscription
from recorder.core.rule import Rule, chains
from recorder.core.state import MAX_CANCELLED, OTHER, State, abandoned, exit_reason, failed
from recorder.protocol import methods, wire
from recorder.protocol.identity import identifiers
from recorder.protocol.keys import PLACEHOLDER_START
from recorder.protocol.wire import Message, storable

LINGER_SECONDS = 10
MAX_LIVE_VALUES = 1024
_NO_HEADERS: dict[str, str] = {}


class Held(Struct, gc=False):
    """A call whose rules are suspended."""

    call: Call
    flow: Flow
    awaits: int | None = None
    """The request whose answer it waits for: the call itself, or one of the proxy's own."""
    deadline: int | None = None
    rule: str = "proxy"
    """The last rule that acted on the call."""


class Decider:
    """Decides from the state, and changes nothing but the calls that it holds."""

    def __init__(self, state: State, rules: Sequence[Rule]) -> None:
        self._state = state
        self._chains = chains(rules)
        self._live_readers = [rule for rule in rules if rule.reads_live]
        self._live: dict[int, Any] = {}
        self._guards = state.start.policy.guards
        self._checks_lines = self._guards and state.start.transport == "stdio"
        self.own_ids = f"recorder-{state.start.id}-"
        self._held: dict[int, Held] = {}  # by the call's seq
        self.asking: dict[int, Held] = {}  # by the seq of a request that has a deadline
        self._cancelled_listings: dict[int, int] = {}
        self._live_heads: dict[int | None, Event] = {}
        self._setup = own_messages.SessionSetup()
        self.waiting: list[tuple[Held, Callable[[], bool], Any]] = []
        """Calls that go on once the events decided so far are in the state."""
        self.lookups: dict[int, flows.LookUp] = {}
        """What the host has to find out, by the call's seq."""
        self._events: list[Event] = []
        self._now = 0
        self._blamed: int | None = None  # so that a replay which folds other events still ends

    def decide(self, event: Event) -> list[Event]:
        """The input, completed with its place and target, and the events that it causes."""
        event.seq = self._state.seq
        self._events, self._now = [event], event.at
        if routes := self._state.routes:
            self._on_multiplexed(event, routes)
        else:
            self._on_input(event)
        return self._events

    def resume(self) -> list[Event] | None:
        """Go on with one call that can. None if there is none."""
        self._events = []
        routes = self._state.routes
        if routes and routes.has_culprit and routes.suspects[0] != self._blamed:
            self._blame(self._state.pending.by_seq[routes.suspects[0]], routes.errors[0])
        elif not self._run_first_ready():
            return None
        if routes:
            multiplex.readdress(self._state, self._events)
        return self._events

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

    def _run_first_ready(self) -> bool:
        for index, (held, ready, value) in enumerate(self.waiting):
            if ready():
                del self.waiting[index]
                self._run(held, value)
                return True
        return False

    def _on_input(self, event: Event) -> None:
        kind = event.kind
        if kind != "message":
            self._on_other(event)
        elif self._checks_lines and event.source == "client" and b"\r" in event.body.rstrip():
            self._refuse_line(event, "it holds a carriage return, where some servers split lines")
        elif event.message.method is None:
            self._on_response(event, event.message)
        else:
            self._on_request(event, event.message)

    def _on_multiplexed(self, event: Event, routes: Routes) -> None:
        if event.source == "server" and event.kind == "message":
            event.exchange = multiplex.route(self._state, routes, event.message)
        elif refusal := multiplex.refusal(self._state, routes, event):
            code, text = refusal
            event.method = storable(event.message.method)
            event.tool = storable(event.message.logged.tool)
            self._refuse(event, code, text, Authorship(multiplex.NAME, "answered", text))
            return
        self._on_input(event)
        multiplex.readdress(self._state, self._events)

    def _blame(self, request: Request, error: str) -> None:
        """An error with no id is now known to be this request's."""
        self._blamed = request.seq
        failure = self._emit("failure", wire.dump(error), None, request.seq, request.exchange)
        failure.action = "blamed"
        self._on_failure(failure, error)

    def _on_request(self, event: Event, message: Message) -> None:
        method = event.method = storable(message.method)
        if method == methods.CANCELLED:
            self._on_cancel(event, message)
        if event.source != "client":
            event.target = "client"
            return
        if method == methods.CALL_TOOL:
            logged = message.logged
            event.tool = storable(logged.tool)
            headers = self._state.headers.get(event.exchange, _NO_HEADERS)
            if headers or "_meta" in logged.params:
                event.call_id, event.conversation_id = identifiers(logged.meta, headers)
        elif method in own_messages.SETTING_UP:
            self._setup.add(message)
        if self._state.gone:
            if message.kind == "request":
                self._fail(event.seq, message.id, method, event.exchange, self._state.gone)
        elif chain := self._chains.get(method or ""):
            head = self._live_heads.get(event.exchange)
            call = Call(self._state, event, message, event.at, self._live, head)
            self._log_secrets_read(call, event)
            flow = chain(call)
            if flow is flows.UNHINDERED and call.message is message:
                event.target = "server"
            else:
                held = self._held[event.seq] = Held(call, iter(flow))
                self._run(held, None)
        else:
            event.target = "server"

    def _on_response(self, event: Event, message: Message) -> None:
        answerer: Side = "server" if event.source == "server" else "client"
        request = self._state.pending.answered_by(answerer, message.id, event.exchange)
        if request is None:
            if not (type(message.id) is str and message.id.startswith(self.own_ids)):
                event.target = OTHER[answerer]
            return
        seq = event.request = request.seq
        event.method = request.method
        if request.source == "proxy":
            if asker := self.asking.pop(seq, None):
                self._log_secrets_read(asker.call, event)
                self._wake(asker, message)
        elif (held := self._held.get(seq)) and held.awaits == seq:
            held.call.server_answer, held.call.answered_on = message, event.exchange
            if held.deadline:
                del self.asking[seq]
            self._log_secrets_read(held.call, event)
            self._run(held, message)
        else:
            event.target = OTHER[answerer]
            if answerer == "server" and not request.cancelled:
                event.outcome = "error" if message.failed else "answered"

    def _on_cancel(self, event: Event, message: Message) -> None:
        pending, request = self._state.pending, None
        if not self._state.is_stateless(event):  # else that id may be another client's
            rpc_id = wire.typed_id(message.params.get("requestId"))
            request = pending.cancelled_by(OTHER[event.source], rpc_id)
        if request is None and event.source == "server":
            request = cancelled_subscription(pending, message, event.exchange)
        if request:
            event.request = request.seq
            self._give_up(request)

    def _on_other(self, event: Event) -> None:
        if event.kind == "noise":
            if event.source == "client" and self._guards and event.body.strip():
                self._refuse_line(event, "it is not a JSON-RPC message")
            else:
                event.target = OTHER[event.source]
        elif event.kind == "http":
            if event.source == "client":
                self._live_heads[event.exchange] = event
        elif event.kind == "closed":
            self._live_heads.pop(event.exchange, None)
            for request in abandoned(self._state, event.exchange):
                self._give_up(request)
        elif event.kind == "lookup" and event.request in self.lookups:
            event.method = self.lookups.pop(event.request).topic
            self._wake(self._held[event.request], wire.load(event.body))
        elif event.kind == "timeout":
            self._on_timeout(event.request or -1)
        elif event.kind == "forgotten":
            self._on_forgotten(event)
        elif event.kind == "waiting":
            if found := own_messages.wait_notice(at_server(self._state.pending), event.text):
                self._send(found[1], "client", found[0].seq, found[0].exchange)
        elif event.kind == "oversize":
            self._fail(event.seq, None, None, event.exchange, event.text)
        elif event.kind in ("failure", "exit"):
            self._on_failure(event, exit_reason(event) if event.kind == "exit" else event.text)

    def _on_forgotten(self, event: Event) -> None:
        request = self._state.pending.by_seq.get(event.request or -1)
        if request is None or request.cancelled:
            return
        if request.seq > self._state.renewed:  # else it was on its way during the last renewal
            new_ids = (f"{self.own_ids}{event.seq}-{number}" for number in itertools.count())
            for message in self._setup.repeated(new_ids):
                self._send(message, "server", request.seq, request.exchange)
        self._send(own_messages.sent_again(event.body), "server", request.seq, request.exchange)

    def _on_timeout(self, seq: int) -> None:
        request = self._state.pending.by_seq.get(seq)
        if request and request.source == "proxy":
            self._withdraw(request, "no answer in time")
            self._wake(self.asking.pop(seq, None), None)
        else:
            self.drop(seq)  # a cancelled call has lingered long enough

    def _on_failure(self, event: Event, text: str) -> None:
        for request in failed(self._state, event):
            held = self._held.get(request.seq)
            if request.source == "proxy":
                self._wake(self.asking.pop(request.seq, None), _error(text))
            elif not (held and held.call.server_answer):  # else its rules finish, and pass that on
                self.drop(request.seq)
                if not request.cancelled:
                    self._fail(request.seq, request.id, request.method, request.exchange, text)

    def _give_up(self, request: Request) -> None:
        """The client has cancelled a request, or has left its stream and may yet resume it."""
        seq, held = request.seq, self._held.get(request.seq)
        if held is None or held.call.cancelled:
            return
        held.call.cancelled = True
        awaited = self._state.pending.by_seq.get(held.awaits or -1)
        if awaited and awaited.source == "proxy":
            if awaited.answerer == "client":
                self._withdraw(awaited, "the call was cancelled")
                self.drop(seq)
        elif awaited and held.call.lingers:
            held.deadline, self.asking[seq] = self._now + LINGER_SECONDS * 1_000_000, held
        elif awaited and request.method != methods.CALL_TOOL:
            # A late listing must pass the rules too.
            if oldest := remember(self._cancelled_listings, seq, seq, MAX_CANCELLED):
                self.drop(oldest)
        else:
            self.drop(seq)

    def _withdraw(self, request: Request, reason: str) -> None:
        body = wire.notification(methods.CANCELLED, {"requestId": request.id})
        message = flows.written(body, Authorship("proxy", "notified", reason))
        self._send(message, request.answerer, request.seq, request.exchange)

    def _refuse_line(self, event: Event, cause: str) -> None:
        text = f"The proxy cannot check this line, and did not pass it on: {cause}."
        self._refuse(event, wire.PARSE_ERROR, text, Authorship("guards", "answered", cause))

    def _refuse(self, event: Event, code: int, text: str, author: Authorship) -> None:
        rpc_id = event.message.id if event.message.kind == "request" else None
        message = flows.written(wire.error(rpc_id, code, text), author)
        refusal = self._send(message, "client", event.seq, event.exchange)
        refusal.method, refusal.outcome = event.method, "refused"

    def _fail(
        self, seq: int, rpc_id: Any, method: str | None, exchange: int | None, text: str
    ) -> None:
        body = wire.error(rpc_id, wire.INTERNAL_ERROR, text)
        message = flows.written(body, Authorship("proxy", "answered", text))
        event = self._send(message, "client", seq, exchange)
        event.method, event.outcome = method, "error"

    def _log_secrets_read(self, call: Call, event: Event) -> None:
        """Log which of a call's rules read a redacted value in this input."""
        if PLACEHOLDER_START not in event.message.logged.raw:
            return
        call.holds_secret = True
        names_secret = event is call.event and PLACEHOLDER_START.decode() in (event.tool or "")
        for rule in self._live_readers:
            has_call = call.event.method in rule.steps
            if has_call and rule.reads_live and (names_secret or rule.reads_live(call, event)):
                self._decide(call, flows.Decide(rule.name, ReadSecret(), None))

    def _decide(self, call: Call, effect: flows.Decide) -> None:
        body = wire.dump(effect.decision)
        event = self._emit("decision", body, None, call.event.seq, call.event.exchange)
        event.rule, event.reason, event.tool = effect.rule, storable(effect.reason), effect.tool
        event.action = str(effect.decision.__struct_config__.tag)
        if effect.live is not None:
            remember(self._live, event.seq, effect.live, MAX_LIVE_VALUES)

    def _wake(self, held: Held | None, value: Any) -> None:
        if held:
            held.awaits = None
            self.waiting.append((held, lambda: True, value))

    def _run(self, held: Held, value: Any) -> None:
        """Run a call's rules until they wait or answer."""
        call = held.call
        seq = call.event.seq
        call.now = self._now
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
                self._send(message, "client", seq, effect.exchange)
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
            own = held.awaits = self._state.seq + len(self._events)
            held.rule, held.deadline = effect.rule, self._now + int(effect.timeout * 1e6)
            self.asking[own] = held
            body = wire.request(f"{self.own_ids}{own}", effect.method, effect.params)
            action: Action = "asked" if effect.target == "client" else "requested"
            message = flows.written(body, Authorship(effect.rule, action, effect.reason))
            self._send(message, effect.target, seq, call.event.exchange)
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
        first = self._events[0] if self._events else None
        if first and first.kind == "message" and first.message is message:
            first.target = target
            return first
        if not isinstance(message, Written):
            action: Action = "forwarded" if target == "server" else "answered"
            change = Authorship(held.rule, action, "held, then passed on unchanged")
            message = flows.written(message.raw, change)
        return self._send(message, target, call.event.seq, call.answered_on or call.event.exchange)

    def _send(self, message: Written, target: Side, request: int, exchange: int | None) -> Event:
        """The message's event names the first rule that had a hand in it. Any others get a
        decision each."""
        first, *others = message.changes
        for change in others:
            body = wire.dump({"action": change.action})
            event = self._emit("decision", body, None, request, exchange)
            event.rule, event.action = change.rule, change.action
            event.reason = storable(change.reason)
        event = self._emit("message", message.raw, target, request, exchange)
        event.message = message
        event.method, event.tool = message.method, storable(message.tool)
        event.rule, event.action, event.reason = first.rule, first.action, storable(first.reason)
        return event

    def _emit(
        self, kind: Kind, body: bytes, target: Side | None, request: int, exchange: int | None
    ) -> Event:
        seq = self._state.seq + len(self._events)
        event = Event(seq, self._now, kind, "proxy", body, exchange, target, request)
        self._events.append(event)
        return event


def _error(text: str) -> Message:
    """What a rule is told in place of an answer that will not come."""
    return wire.parse(wire.error(None, wire.INTERNAL_ERROR, text))
