"""The evidence for and against each tool's determinism, over the sessions of one server.

Only what the server itself said counts, and only a whole, good answer that certainly belongs to
its call. Nothing here writes to the log.
"""

from collections.abc import Callable, Iterable

from msgspec import Struct

from recorder.core.events import Event, Start
from recorder.core.state import State, apply, is_sure
from recorder.log.reader import Log, Recorded
from recorder.policy import Policy, Repeats
from recorder.protocol.keys import answer_digest, call_key, is_plain_call
from recorder.protocol.wire import storable

SESSIONS_NEEDED = 2

_PAIRING_ONLY = Start("", "", "", Policy(Repeats(notes=False)))


class Answer(Struct, frozen=True, gc=False):
    """An answer, and the call that got it."""

    digest: bytes
    session_id: str
    seq: int


class Evidence(Struct):
    """What the log shows of one tool."""

    read_only: bool = False
    """Whether the newest listing that has the tool marks it `readOnlyHint`."""
    listed_at: int = 0
    same: int = 0
    """Repeated questions that got their first answer again."""
    different: int = 0
    """Repeated questions that got another."""
    sessions: set[str] = set()
    """The sessions in which a repeated question got the same answer."""
    contradiction: tuple[Answer, Answer] | None = None
    """The first two answers to one question that differ."""

    @property
    def learned(self) -> bool:
        return self.read_only and not self.different and len(self.sessions) >= SESSIONS_NEEDED


class Ledger:
    """The evidence of one server, by tool."""

    def __init__(
        self,
        tools: dict[str, Evidence] | None = None,
        first_answer: Callable[[bytes, Answer], Answer] | None = None,
    ) -> None:
        """`first_answer` works as `dict.setdefault` does, on the digests of questions."""
        self.tools = tools or {}
        self._first_answer = first_answer or dict[bytes, Answer]().setdefault

    @property
    def learned(self) -> tuple[str, ...]:
        return tuple(sorted(tool for tool, evidence in self.tools.items() if evidence.learned))

    def read(self, session_id: str, events: Iterable[Event]) -> None:
        witness = Witness(self, session_id)
        for event in events:
            witness.add(event)

    def listed(self, tool: str, read_only: bool, at: int) -> None:
        evidence = self._of(tool)
        if at >= evidence.listed_at:
            evidence.read_only, evidence.listed_at = read_only, at

    def answered(self, tool: str, asked: bytes, answer: Answer) -> None:
        evidence, first = self._of(tool), self._first_answer(asked, answer)
        if first.digest != answer.digest:
            evidence.different += 1
            evidence.contradiction = evidence.contradiction or (first, answer)
        elif first != answer:
            evidence.same += 1
            evidence.sessions |= {first.session_id, answer.session_id}

    def _of(self, tool: str) -> Evidence:
        return self.tools.get(tool) or self.tools.setdefault(tool, Evidence())


class OpenRequest(Struct, array_like=True):
    """What a later reading needs to know of a request, beyond its own event."""

    seq: int
    cancelled: bool
    doubtful: bool


class Witness:
    """Takes one session's events in order, and tells a ledger what they show."""

    def __init__(self, ledger: Ledger, session_id: str) -> None:
        self._ledger, self._session_id = ledger, session_id
        self._state = State.initial(_PAIRING_ONLY)
        self._asked: dict[int, bytes] = {}

    def add(self, event: Event) -> None:
        if event.method == "tools/call" and event.kind == "message":
            if event.source == "server":
                self._weigh(event)
            elif event.source == "client" and event.tool and is_plain_call(event.message):
                arguments = event.message.params.get("arguments")
                self._asked[event.seq] = call_key(event.tool, arguments).exact
        apply(self._state, event)
        if event.outcome and event.request is not None:
            self._asked.pop(event.request, None)
        if event.method == "tools/list" and event.source == "server":
            for name, tool in self._state.catalog.tools.items():
                self._ledger.listed(storable(name), tool.read_only, event.at)

    def _weigh(self, event: Event) -> None:
        request = self._state.pending.by_seq.get(event.request or -1)
        if request is None or request.tool is None:
            return
        asked, said = self._asked.pop(request.seq, None), event.message
        if asked and not request.cancelled and is_sure(self._state, request, said, event.exchange):
            answer = Answer(answer_digest(said), self._session_id, request.seq)
            self._ledger.answered(request.tool, asked, answer)

    def open_requests(self) -> list[OpenRequest]:
        pending = self._state.pending.by_seq.values()
        return [OpenRequest(each.seq, each.cancelled, each.doubtful) for each in pending]

    def reopen(self, requests: list[OpenRequest], event_at: Callable[[int], Event]) -> None:
        """Take up the requests that were open when an earlier reading of the session stopped."""
        for was in requests:
            self.add(event_at(was.seq))
        for was in requests:
            request = self._state.pending.by_seq[was.seq]
            request.cancelled, request.doubtful = was.cancelled, was.doubtful
            if was.cancelled:
                self._state.cancelled[was.seq] = request


def ledger_of(log: Log, name: str) -> Ledger:
    """The evidence in every session of one server."""
    ledger = Ledger()
    for session in log.sessions(name=name):
        ledger.read(session.start.id, log.events(session.start.id))
    return ledger


def learned_before(log: Log, sessions: Iterable[Recorded]) -> dict[str, tuple[str, ...]]:
    """By session id: what `--learn` takes from the sessions of that server that began earlier."""
    wanted = {session.start.id: session.start.name for session in sessions}
    last = {name: session_id for session_id, name in wanted.items()}
    ledgers = {name: Ledger() for name in last}
    learned = {}
    for start in (session.start for session in log.sessions()):
        if ledger := ledgers.get(start.name):
            if start.id in wanted:
                learned[start.id] = ledger.learned
            if start.id == last[start.name]:
                del ledgers[start.name]
            else:
                ledger.read(start.id, log.events(start.id))
    return learned
