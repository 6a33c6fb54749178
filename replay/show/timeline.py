"""A session as a person wants to see it: its requests, its loops, and whether it reproduces."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from recorder.core.events import Event, Exit, Start
from recorder.core.loops import Trail
from recorder.log.reader import Log, Recorded
from recorder.protocol import wire
from recorder.protocol.keys import CallKey, key_of
from recorder.protocol.wire import CLIENT_KEY, VERSION_KEY, as_object
from recorder.tokens import answer_characters
from replay.calls import Call, Calls
from replay.check.rerun import Rerun, steps
from replay.show.loops import Loop, LoopFinder
from replay.show.rows import ARGUMENT_BYTES, Row, RuleAction

_INTRODUCTIONS = 10  # a client that has not named itself by then will not


class _Asked(Struct, gc=False):
    """The first call that asked a question, and the size of its last full answer."""

    index: int
    characters: int = 0
    answer: bytes | None = None


class Timeline:
    """Built in one pass over the events, which `read` may be given in several parts."""

    def __init__(self, start: Start, at: int) -> None:
        self.start, self.at = start, at
        self.rerun = Rerun(start)
        self.rows: dict[int, Row] = {}
        """Every request of the client, by `seq`, in order."""
        self.calls: list[Row] = []
        """The tool calls among them."""
        self.client: str | None = None
        self.revision: str | None = None
        self.exit_status: int | None = None
        self.ended = False
        self.others: Counter[str] = Counter()
        """How many lines of `stderr` and `noise` there were."""
        self._pairs, self._runs = Calls(), LoopFinder()
        self._trails: defaultdict[str | None, Trail] = defaultdict(Trail)
        self._questions: dict[int, CallKey] = {}
        self._asked: dict[bytes, _Asked] = {}
        self._first_with_answer: dict[bytes, int] = {}

    @classmethod
    def of(cls, log: Log, session: Recorded) -> "Timeline":
        return cls(session.start, session.at).read(log.events(session.start.id))

    @property
    def is_complete(self) -> bool:
        return self.ended and not self.rerun.gaps

    def loops(self) -> list[Loop]:
        return self._runs.loops(self.rows, self.rerun.state)

    def read(self, events: Iterable[Event]) -> "Timeline":
        for step in steps(events):
            self.rerun.step(step)
            for event in step:
                self._add(event)
        return self

    def _add(self, event: Event) -> None:
        if call := self._pairs.add(event):
            self._answered(call)
        elif event.seq in self._pairs.open:
            self._opened(self._pairs.open[event.seq])
        elif event.kind in ("stderr", "noise"):
            self.others[event.kind] += 1
        elif event.kind == "exit":
            self.exit_status = Exit.of(event).status
        elif event.kind == "end":
            self.ended = True
        if event.rule or event.method == "notifications/cancelled":
            self._acted(event)

    def _acted(self, event: Event) -> None:
        row = None if event.request is None else self.rows.get(event.request)
        if row and event.source == "client" and not event.rule:
            row.actions += (RuleAction("client", "cancelled the request", "cancelled"),)
        elif row and event.rule:
            row.actions += (RuleAction(event.rule, event.reason or "", event.action),)

    def _opened(self, call: Call) -> None:
        event, message = call.request, call.request.message
        if self.client is None and len(self.rows) < _INTRODUCTIONS:
            self._introduce(message)
        if not call.is_tool_call:
            about = message.params.get("uri", message.params.get("name"))
            shown = b"" if about is None else wire.dump(about)[:ARGUMENT_BYTES]
            self.rows[event.seq] = Row(event.seq, event.at, event.method or "", -1, shown)
            return
        tool, index, arguments = event.tool or "", len(self.calls), call.arguments
        row = Row(event.seq, event.at, tool, index, wire.dump(arguments)[:ARGUMENT_BYTES])
        self.rows[event.seq] = row
        self.calls.append(row)
        asks = key_of(message, tool, self.rerun.state.tool(tool).required)
        self._questions[event.seq] = asks
        first = self._asked.setdefault(asks.exact, _Asked(index))
        if first.index != index and "requestState" not in message.params:
            row.repeat_of = first.index

    def _introduce(self, message: wire.Message) -> None:
        info = as_object(message.params.get("clientInfo") or message.meta.get(CLIENT_KEY))
        if "name" in info:
            self.client = f"{info['name']} {info.get('version', '')}".strip()
        if message.modern:
            self.revision = str(message.meta[VERSION_KEY])

    def _answered(self, call: Call) -> None:
        row, answer = self.rows[call.request.seq], call.answer
        assert answer
        row.outcome, row.duration_ms, row.size = call.outcome, call.duration_ms, len(answer.body)
        if row.index < 0:
            self.revision = self.rerun.state.revision or self.revision
            return
        row.characters = answer_characters(answer.message)
        asks = self._questions.pop(row.seq)
        said = (call.server_answer or answer).message
        if said.final:
            self._follow(call, row, asks, said)

    def _follow(self, call: Call, row: Row, asks: CallKey, said: wire.Message) -> None:
        """Relate an answered tool call to the ones before it."""
        noted, asked = row.outcome == "noted", self._asked[asks.exact]
        unheard = noted and call.server_answer is None
        trail = self._trails[call.request.conversation_id]
        may_write = self.rerun.state.may_write(row.name)
        step = trail.step(row.seq, row.name, asks.loose, call.arguments, said, may_write, unheard)
        if unheard:
            step.answer = asked.answer or step.answer
        else:
            asked.answer = step.answer
            asked.characters = answer_characters(said) if noted else row.characters
        row.answer = step.answer
        if noted:
            assert call.answer
            result = as_object(call.answer.message.read().get("result"))  # decoded already
            row.is_appended = not unheard and len(wire.as_list(result.get("content"))) > 1
            row.saved = max(0, asked.characters - row.characters)
        # Another spelling is the same question only if it got the same answer.
        pair = asks.loose + step.answer
        may_loop = step.error or pair in self._first_with_answer
        first = self._first_with_answer.setdefault(pair, asked.index)
        if first < asked.index:
            row.repeat_of = asked.index = first
        if may_loop and (finding := trail.loop(step)):
            self._runs.add(finding)
        trail.add(step)
