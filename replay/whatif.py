"""What a recording would have been under another policy.

The client's messages go through a core with the new policy, and the recording stands in for the
server. The client does not react, so only the first difference is certain.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Struct

from recorder import wire
from recorder.core.proxy import Proxy
from recorder.core.questions import digest
from recorder.events import Event, Side, Start
from recorder.tokens import estimate
from replay.rerun import as_input
from replay.timeline import Timeline

_UNKNOWN = "The recording has no answer of the server to this request."


class Changes(Struct):
    """How a what-if differs from its recording. Numbers are indexes of tool calls."""

    changed: list[int]
    wrong_notes: list[int]
    """Notes that would have stood for an answer other than the recorded one."""
    saved_tokens: int
    first_difference: int | None


def changes(recorded: Timeline, tried: Timeline) -> Changes:
    pairs = list(zip(recorded.calls, tried.calls, strict=True))
    changed = [
        new.index
        for old, new in pairs
        if (old.outcome, old.is_asked, old.is_warned) != (new.outcome, new.is_asked, new.is_warned)
    ]
    wrong = [
        new.index
        for old, new in pairs
        if new.outcome == "noted" and old.outcome in ("answered", "error")
        if old.answer != new.answer
    ]
    saved = sum(new.saved - old.saved for old, new in pairs)
    return Changes(changed, wrong, estimate(saved), changed[0] if changed else None)


def _meaning(request: wire.Message) -> bytes:
    params = request.params
    return digest([request.method, params.get("name"), request.arguments, params.get("cursor")])


class _Recording:
    """What the server, the user and the host have said, for requests that get asked anew."""

    def __init__(self, events: Iterable[Event], keeps: Callable[[Event], bool]) -> None:
        self.answers: dict[bytes, bytes] = {}
        """By a request's meaning: the first answer, until the run passes a later one."""
        self.asides: defaultdict[tuple[int, str], deque[Event]] = defaultdict(deque)
        """By the client's call and a method: what came of the proxy's own requests for it."""
        self.noted: set[bytes] = set()
        asked: dict[int, Event] = {}
        for event in events:
            if event.kind == "lookup" and event.request is not None:
                self.asides[event.request, "lookup"].append(event)
            elif event.method and event.source != "server" and event.message.kind == "request":
                asked[event.seq] = event
            elif event.request in asked and event.request is not None:
                self._answered(asked, event, keeps)

    def _answered(
        self, asked: dict[int, Event], event: Event, keeps: Callable[[Event], bool]
    ) -> None:
        request = asked[event.request or 0]
        if event.source == "server" and event.kind == "message" and keeps(request):
            self.answers.setdefault(_meaning(request.message), event.body)
        if event.outcome == "noted":
            self.noted.add(_meaning(request.message))
        if request.source == "proxy" and event.source != "proxy":
            self.asides[request.request or 0, request.method or ""].append(event)
        if event.outcome or request.source == "proxy":
            del asked[request.seq]


class WhatIf:
    def __init__(self, start: Start, events: Callable[[], Iterable[Event]]) -> None:
        """`start` has the new policy; `events` reads the recording from its beginning."""
        self._events = events
        self._proxy = Proxy(start, lambda decided: decided)
        policy = start.policy
        self._asks_for = {group.when.tool for group in policy.tools.groups if group.when}
        self._asks_for |= {policy.edit.read.tool} if policy.edit else set()
        self._recording = _Recording(events(), self._keeps)
        self._recorded_seq: dict[int, int] = {}
        self._open: dict[int, Event] = {}  # the client's requests in this run, by recorded seq

    def _keeps(self, request: Event) -> bool:
        return request.method == "tools/list" or request.tool in self._asks_for

    def events(self) -> Iterator[Event]:
        """The events that the session would have had."""
        for event in self._events():
            for made in self._inputs(event):
                yield from self._step(made, event)
            if event.outcome and event.request is not None:
                self._open.pop(event.request, None)

    def _inputs(self, event: Event) -> Iterator[Event]:
        """What a recorded event means for this run."""
        request = self._open.get(event.request) if event.request is not None else None
        pending = self._proxy.state.pending.by_seq.get(request.seq) if request else None
        owed = pending is not None and pending.sent
        if event.source == "proxy":
            if event.outcome and request and owed:  # the recorded proxy answered by itself
                yield self._stand_in(request, event.at)
        elif event.source == "server" and event.kind == "message" and request:
            meaning = _meaning(request.message)
            if meaning in self._recording.noted or self._keeps(request):
                self._recording.answers[meaning] = event.body
            if owed:
                yield as_input(event)
        elif event.kind == "failure" and request:
            yield Event(0, event.at, "failure", "server", event.body, request=request.seq)
        elif event.request is None or (event.source == "client" and not self._is_aside(event)):
            yield from [] if event.kind == "gap" else [as_input(event)]

    def _is_aside(self, event: Event) -> bool:
        rpc_id = event.message.id
        return isinstance(rpc_id, str) and rpc_id.startswith(self._proxy.decider.own_ids)

    def _step(self, made: Event, recorded: Event) -> Iterator[Event]:
        todo = deque([made])
        while todo:
            decided = self._proxy.step(todo.popleft())
            if decided[0] is made and made.source == "client" and made.message.kind == "request":
                self._open[recorded.seq], self._recorded_seq[made.seq] = made, recorded.seq
            for event in decided:
                if event.seq in self._proxy.decider.asking:
                    todo.append(self._reply(event))
                if event.outcome:
                    self._recorded_seq.pop(event.request or 0, None)
            yield from decided
            if not todo and (lookups := self._proxy.decider.lookups):
                seq = next(iter(lookups))
                found = self._aside(seq, "lookup")
                body = found.body if found else b"null"
                todo.append(Event(0, made.at, "lookup", "host", body, request=seq))

    def _aside(self, call: int | None, method: str | None) -> Event | None:
        queue = self._recording.asides.get((self._recorded_seq.get(call or 0, 0), method or ""))
        return queue.popleft() if queue else None

    def _reply(self, own: Event) -> Event:
        """The answer to a request of the proxy's own. A user who was not asked says yes."""
        recorded = self._aside(own.request, own.method)
        if recorded and recorded.kind != "message":
            return Event(0, own.at, recorded.kind, recorded.source, recorded.body, request=own.seq)
        if recorded:
            return _answer(own, recorded.message.document(), own.at)
        if own.target == "client":
            yes = {"action": "accept", "content": {"approve": True}}
            return _answer(own, {"jsonrpc": "2.0", "result": yes}, own.at)
        return self._stand_in(own, own.at)

    def _stand_in(self, request: Event, at: int) -> Event:
        known = self._recording.answers.get(_meaning(request.message))
        return _answer(
            request, wire.load(known or wire.error(0, wire.INTERNAL_ERROR, _UNKNOWN)), at
        )


def _answer(request: Event, document: dict[str, Any], at: int) -> Event:
    body = wire.dump(document | {"id": request.message.document()["id"]})
    source: Side = "client" if request.target == "client" else "server"
    return Event(0, at, "message", source, body, request.exchange)
