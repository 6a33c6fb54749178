"""What a recording would have been under another policy.

The client's messages go through a core with the new policy, and the recording stands in for the
server. The client does not react, so only the first difference is certain.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from recorder import rules
from recorder.core.events import Event, Side, Start
from recorder.core.proxy import Proxy
from recorder.protocol import wire
from recorder.protocol.keys import CONFIRM_KEY, ROUND
from recorder.protocol.wire import Json
from replay.check.rerun import as_input
from replay.check.standin import StandIn, key


class WhatIf:
    def __init__(self, start: Start, events: Callable[[], Iterable[Event]]) -> None:
        """`start` is `rules.under` the new policy. `events` reads the recording from its start."""
        self._events = events
        self._proxy = Proxy(start, rules.of(start), lambda decided: decided)
        self._stand_in = StandIn(events)
        self._place = 0  # the recorded `seq` that this run has come to
        self._open: dict[int | None, Event] = {}  # the client's requests, by their recorded seq
        self._recorded_seq: dict[int | None, int] = {}
        self._due: dict[int, Event] = {}  # inputs that wait for their recorded place
        self._early: dict[int | None, Event] = {}  # answers that wait for their request
        self._looking: set[int] = set()
        self._rounds: set[str] = set()  # the `requestState` of each confirmation in this run

    def events(self) -> Iterator[Event]:
        """The events that the session would have had."""
        for event in self._events():
            self._place = event.seq
            if made := self._due.pop(event.seq, None) or self._input(event):
                yield from self._step(made, event)
            if event.outcome:
                self._open.pop(event.request, None)

    def _input(self, event: Event) -> Event | None:
        """What a recorded event means for this run."""
        if event.request is None:
            return None if event.kind == "gap" or event.source == "proxy" else self._retried(event)
        request = self._open.get(event.request)
        if event.source == "client":
            is_aside = str(event.message.id).startswith(self._proxy.decider.own_ids)
            return None if is_aside else as_input(event)
        if request is None or event.kind == "lookup":
            return None
        if event.kind in ("failure", "timeout"):
            return _about(request.seq, event)
        if event.source == "server":
            answer = as_input(event)
            if answer.message.kind == "response" and answer.message.id != request.message.id:
                answer = _answer(request, event.message.document(), event.at)  # it had an alias
            return self._when_owed(request, answer)
        if not event.outcome:
            return None
        # The recorded proxy answered. If that was with a question, the retry has the real answer.
        said = event.message.document()
        if event.message.final:
            said = self._stand_in.answer(request, event.seq)
        return self._when_owed(request, _answer(request, said, event.at))

    def _when_owed(self, request: Event, answer: Event) -> Event | None:
        """The server's answer if it has the request now. This run's rules may still hold that."""
        pending = self._proxy.state.pending.by_seq.get(request.seq)
        if pending and not pending.sent:
            self._early.setdefault(request.seq, answer)
        return answer if pending and pending.sent else None

    def _retried(self, event: Event) -> Event:
        """The input, less any reply to a confirmation that this run has not asked for."""
        state = event.message.params.get("requestState") if event.tool else None
        if not str(state).startswith(CONFIRM_KEY) or str(state) in self._rounds:
            return as_input(event)
        params = {name: value for name, value in event.message.params.items() if name not in ROUND}
        body = wire.dump(event.message.document() | {"params": params})
        return as_input(replace(event, body=body))

    def _step(self, made: Event, recorded: Event) -> Iterator[Event]:
        if recorded.source == "client" and made.message.kind == "request":
            self._open[recorded.seq], self._recorded_seq[self._proxy.state.seq] = made, recorded.seq
        todo = deque([made])
        while todo:
            if todo[0].kind == "lookup":
                self._looking.discard(todo[0].request or 0)
            decided = self._proxy.step(self._aliased(todo.popleft()))
            for place, reply in self._replies(decided):
                if place > recorded.seq:
                    self._due[place] = reply
                else:
                    todo.append(reply)
            yield from decided

    def _aliased(self, event: Event) -> Event:
        """A server's answer goes by the alias that its request has in this run, if any."""
        state = self._proxy.state
        if state.routes and event.source == "server" and event.message.kind == "response":
            for request in state.pending.with_same_id("server", event.message.id):
                if request.alias and request.exchange == event.exchange:
                    body = wire.dump(event.message.document() | {"id": request.alias})
                    return replace(event, body=body)
        return event

    def _replies(self, decided: list[Event]) -> Iterator[tuple[int, Event]]:
        """What the rules now wait for, with the `seq` at which the recording has it, or 0."""
        held, at = self._proxy.decider.held, decided[0].at
        for event in decided:
            if event.source == "proxy" and event.seq in held.asking:
                yield from self._reply(event)
            elif event.target == "server" and event.request in self._early:
                yield 0, self._early.pop(event.request)
            elif event.outcome:
                self._early.pop(event.request, None)
                self._recorded_seq.pop(event.request, None)
                if event.source == "proxy" and not event.message.final:
                    self._rounds.add(str(event.message.result().get("requestState")))
        for seq in held.lookups.keys() - self._looking:
            self._looking.add(seq)
            call = self._recorded_seq.get(seq, -1)
            recorded = self._stand_in.endings(call, held.lookups[seq].topic)
            found = (recorded and recorded.popleft()) or Event(0, at, "lookup", "host")
            yield found.seq, _about(seq, found)

    def _reply(self, own: Event) -> Iterator[tuple[int, Event]]:
        """The answer to a request of the proxy's own. A user who was not asked says yes."""
        recorded = self._stand_in.endings(self._recorded_seq.get(own.request, -1), key(own))
        if not recorded:
            yes = {"result": {"action": "accept", "content": {"approve": True}}}
            said = yes if own.target == "client" else self._stand_in.answer(own, self._place)
            yield 0, _answer(own, said, own.at)
        elif (outcome := recorded.popleft()) and outcome.kind == "message":
            yield outcome.seq, _answer(own, outcome.message.document(), outcome.at)
        elif outcome:
            yield outcome.seq, _about(own.seq, outcome)


def _about(request: int, recorded: Event) -> Event:
    """A failure, a timeout or a lookup, for a request of this run."""
    return Event(0, recorded.at, recorded.kind, recorded.source, recorded.body, request=request)


def _answer(request: Event, said: Json, at: int) -> Event:
    body = wire.dump({"jsonrpc": "2.0", **said, "id": request.message.document()["id"]})
    source: Side = "client" if request.target == "client" else "server"
    return Event(0, at, "message", source, body, request.exchange)
