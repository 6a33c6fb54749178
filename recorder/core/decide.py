"""Turn one input into events: pair it, run the rules on it, and say where each message goes."""

import itertools
from collections.abc import Sequence

from recorder.core import multiplex, own_messages
from recorder.core.events import Event, Side
from recorder.core.flows import Authorship
from recorder.core.held import HeldCalls
from recorder.core.output import Output
from recorder.core.pairing import Request
from recorder.core.routes import Routes, at_server, cancelled_subscription
from recorder.core.rule import Rule
from recorder.core.state import OTHER, SETTING_UP, State, abandoned, exit_reason, failed
from recorder.protocol import methods, wire
from recorder.protocol.identity import identifiers
from recorder.protocol.wire import Message, storable

_NO_HEADERS: dict[str, str] = {}


class Decider:
    """Decides from the state, and changes nothing but the calls that it holds."""

    def __init__(self, state: State, rules: Sequence[Rule]) -> None:
        self._state = state
        self._out = Output(state)
        self.held = HeldCalls(state, rules, self._out)
        self.own_ids = self._out.own_ids
        self._guards = state.start.policy.guards
        self._checks_lines = self._guards and state.start.transport == "stdio"
        self._live_heads: dict[int | None, Event] = {}
        self._blamed: int | None = None  # so that a replay which folds other events still ends

    def decide(self, event: Event) -> list[Event]:
        """The input, completed with its place and target, and the events that it causes."""
        self._state.catch_up()
        event.seq = self._state.seq
        self._out.events, self._out.now = [event], event.at
        if routes := self._state.routes:
            self._on_multiplexed(event, routes)
        else:
            self._on_input(event)
        return self._out.events

    def resume(self) -> list[Event] | None:
        """Go on with one call that can. None if there is none."""
        self._state.catch_up()
        self._out.events = []
        routes = self._state.routes
        if routes and routes.has_culprit and routes.suspects[0] != self._blamed:
            self._blame(self._state.pending.by_seq[routes.suspects[0]], routes.errors[0])
        elif not self.held.run_first_ready():
            return None
        if routes:
            multiplex.readdress(self._state, self._out)
        return self._out.events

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
            self._out.refuse(event, code, text, Authorship(multiplex.NAME, "answered", text))
            return
        self._on_input(event)
        multiplex.readdress(self._state, self._out)

    def _blame(self, request: Request, error: str) -> None:
        """An error with no id is now known to be this request's."""
        self._blamed = request.seq
        failure = self._out.emit("failure", wire.dump(error), None, request.seq, request.exchange)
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
        elif message.redacted and method in SETTING_UP:
            self.held.keep_live(event.seq, message.params)
        if self._state.gone:
            if message.kind == "request":
                self._out.fail(event.seq, message.id, method, event.exchange, self._state.gone)
        else:
            self.held.start(event, self._live_heads.get(event.exchange))

    def _on_response(self, event: Event, message: Message) -> None:
        answerer: Side = "server" if event.source == "server" else "client"
        request = self._state.pending.answered_by(answerer, message.id, event.exchange)
        if request is None:
            if not (type(message.id) is str and message.id.startswith(self._out.own_ids)):
                event.target = OTHER[answerer]
            return
        event.request, event.method = request.seq, request.method
        if not self.held.take_answer(event, request):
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
            self.held.give_up(request)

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
                self.held.give_up(request)
        elif event.kind == "lookup":
            self.held.take_finding(event)
        elif event.kind == "timeout":
            self.held.time_out(event.request or -1)
        elif event.kind == "forgotten":
            self._on_forgotten(event)
        elif event.kind == "waiting":
            if found := own_messages.wait_notice(at_server(self._state.pending), event.text):
                self._out.send(found[1], "client", found[0].seq, found[0].exchange)
        elif event.kind == "oversize":
            self._out.fail(event.seq, None, None, event.exchange, event.text)
        elif event.kind in ("failure", "exit"):
            self._on_failure(event, exit_reason(event) if event.kind == "exit" else event.text)

    def _on_forgotten(self, event: Event) -> None:
        request = self._state.pending.by_seq.get(event.request or -1)
        if request is None or request.cancelled:
            return
        if request.seq > self._state.renewed:  # else it was on its way during the last renewal
            new_ids = (f"{self._out.own_ids}{event.seq}-{number}" for number in itertools.count())
            for message in own_messages.setup_again(self._state, self.held.live, new_ids):
                self._out.send(message, "server", request.seq, request.exchange)
        self._out.send(own_messages.sent_again(event.body), "server", request.seq, request.exchange)

    def _on_failure(self, event: Event, text: str) -> None:
        for request in failed(self._state, event):
            self.held.fail(request, text)

    def _refuse_line(self, event: Event, cause: str) -> None:
        text = f"The proxy cannot check this line, and did not pass it on: {cause}."
        self._out.refuse(event, wire.PARSE_ERROR, text, Authorship("guards", "answered", cause))
