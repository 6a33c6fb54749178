"""A session as a person wants to see it: its requests, its loops, and whether it reproduces."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from recorder.core.events import Event, Exit, Said, Start
from recorder.log.call_pairing import CallPairing
from recorder.log.calls import RecordedCall
from recorder.protocol import wire
from recorder.protocol.answers import AnsweredCall
from recorder.protocol.methods import CANCELLED
from recorder.protocol.wire import CLIENT_KEY, VERSION_KEY, as_object
from recorder.tokens import answer_characters
from replay.check.rerun import Rerun, steps
from replay.repeats import RepeatFinder
from replay.show.loops import Loop, LoopFinder
from replay.show.rows import ARGUMENT_BYTES, DOUBTFUL, Row, RuleAction, Words

_INTRODUCTIONS = 10  # a client that has not named itself by then will not
_BATCH_BYTES = 16 * 1024


EndedRequest = tuple[Row, RecordedCall, AnsweredCall | None]
"""The last is as the detector of loops takes it."""


class Timeline:
    """Built in one pass over the events, which `read` may be given in several parts."""

    def __init__(self, start: Start, at: int, place: int = 0) -> None:
        self.start, self.at, self._place = start, at, place
        self.rerun = Rerun(start)
        self.rows: dict[int, Row] = {}
        """Every request of the client, by `seq`, in order."""
        self.calls: list[Row] = []
        """The tool calls among them."""
        self.said: list[Words] = []
        self.tokens_read = 0
        """By the model, in all its requests, if a transcript says so."""
        self.compactions = 0
        """So far. After each, the model no longer has the answers that it got before."""
        self.client: str | None = None
        self.revision: str | None = None
        self.exit_status: int | None = None
        self.ended = False
        self.others: Counter[str] = Counter()
        """How many lines of `stderr` and `noise` there were."""
        self.pairing = CallPairing()
        self._repeats, self._loops = RepeatFinder(), LoopFinder()
        self._last_heard: dict[int, Row] = {}  # the last repeat that the server answered

    @property
    def is_complete(self) -> bool:
        return self.ended and not self.rerun.gaps

    @property
    def is_transcript(self) -> bool:
        """Its handshake and listing are then made up."""
        return bool(self.said)

    @property
    def reproduces(self) -> bool:
        return not (self.rerun.differences or self.rerun.gaps)

    def loops(self) -> list[Loop]:
        return self._loops.loops(self.start.policy.repeats)

    def read(self, events: Iterable[Event]) -> "Timeline":
        for _ in self.ended_requests(events):
            pass
        return self

    def ended_requests(self, events: Iterable[Event]) -> Iterator[EndedRequest]:
        """Each stage takes a whole batch: that is a quarter quicker than taking turns."""
        for batch in _batches(events):
            for step in steps(batch):
                self.rerun.step(step)
            self.revision = self.rerun.state.revision or self.revision
            calls = [call for event in batch for call in self._add(event)]
            answered = [call.answered() if call.number else None for call in calls]
            rows = [self._ended(call) for call in calls]
            for row, call, judged in zip(rows, calls, answered, strict=True):
                if judged:
                    context = call.context, self.compactions
                    self._loops.add(context, row, judged, is_heard=call.server_answer is not None)
            yield from zip(rows, calls, answered, strict=True)

    def _add(self, event: Event) -> Sequence[RecordedCall]:
        ended = self.pairing.add(event)
        if event.seq in self.pairing.open:
            self._opened(self.pairing.open[event.seq])
        elif event.kind in ("stderr", "noise"):
            self.others[event.kind] += 1
        elif event.kind == "said":
            said = Said.of(event)
            self.compactions += said.role == "summary"
            self.tokens_read += said.usage.input if said.usage else 0
            if said.role != "system" and (opening := " ".join(said.text[:1000].split())[:200]):
                self.said.append(Words(self._place, event.seq, event.at, said.role, opening))
        elif event.kind == "exit":
            self.exit_status = Exit.of(event).status
        elif event.kind == "end":
            self.ended = True
        if event.rule or event.method == CANCELLED:
            self._add_action(event)
        return ended

    def _add_action(self, event: Event) -> None:
        if event.request not in self.rows:
            return
        row = self.rows[event.request]
        if event.rule and event.reason is not None:  # else it is the rule's own bookkeeping
            row.actions += (RuleAction(event.rule, event.reason, event.action),)
        elif event.source == "client":
            row.actions += (RuleAction("client", "cancelled the request", "cancelled"),)

    def _opened(self, call: RecordedCall) -> None:
        event, message = call.request, call.request.message
        if self.client is None and len(self.rows) < _INTRODUCTIONS:
            self._introduce(message)
        name = sys.intern(event.method or "")
        row = self.rows[event.seq] = Row(self._place, event.seq, event.at, name, b"")
        if call.number:
            arguments = wire.dump(call.arguments)
            row.name, row.arguments = sys.intern(event.tool or ""), arguments[:ARGUMENT_BYTES]
            row.index = row.own_index = call.number - 1
            row.repeat_of, row.sent = self._repeats.opened(call), len(arguments)
            self.calls.append(row)
        elif (about := message.params.get("uri", message.params.get("name"))) is not None:
            row.arguments = wire.dump(about)[:ARGUMENT_BYTES]

    def _introduce(self, message: wire.Message) -> None:
        info = as_object(message.params.get("clientInfo") or message.meta.get(CLIENT_KEY))
        if "name" in info:
            self.client = f"{info['name']} {info.get('version', '')}".strip()
        if message.modern and not self.rerun.state.revision:
            self.revision = str(message.meta[VERSION_KEY])

    def _ended(self, call: RecordedCall) -> Row:
        row, answer = self.rows[call.request.seq], call.answer
        if call.number:
            row.repeat_of = self._repeats.ended(call)
        if answer:
            row.outcome, row.duration_ms = call.outcome, call.duration_ms
            row.size = len(answer.body)
            if call.is_doubtful:
                row.actions += (DOUBTFUL,)
            if call.number:
                row.characters = answer_characters(answer.message)
                self._repeated(row, call, answer)
        return row

    def _repeated(self, row: Row, call: RecordedCall, answer: Event) -> None:
        """If this call got a note: which answer that stands for, and what it saved."""
        if call.server_answer and row.outcome == "noted":
            row.saved = answer_characters(call.server_answer.message) - row.characters
            content = as_object(answer.message.read().get("result")).get("content")
            row.is_appended = len(wire.as_list(content)) > 1
        if row.repeat_of is None:
            return
        if call.server_answer:
            self._last_heard[row.repeat_of] = row
        elif row.outcome == "noted":
            heard = self._last_heard.get(row.repeat_of) or self.calls[row.repeat_of]
            row.stands_for = heard.own_index
            row.saved = heard.characters + heard.saved - row.characters


def _batches(events: Iterable[Event]) -> Iterator[list[Event]]:
    """Whole steps. What was said begins a batch, so that no compaction falls within one."""
    batch: list[Event] = []
    size = 0
    for event in events:
        if (size > _BATCH_BYTES or event.kind == "said") and event.source != "proxy":
            yield batch
            batch, size = [], 0
        batch.append(event)
        size += len(event.body)
    yield batch
