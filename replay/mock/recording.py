"""The takes of a log, found by what they ask.

Nothing is read until it is needed. A handshake is answered from the first events of each session,
and an answer stays in the log until it is played.
"""

import gc
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cached_property, partial
from itertools import starmap, takewhile
from typing import TYPE_CHECKING

from recorder.core.events import Event, Gap
from recorder.errors import UserError
from recorder.log.key import existing_key
from recorder.log.reader import Log, Recorded
from recorder.log.store import COLUMNS
from recorder.policy import Policy
from recorder.protocol import wire
from recorder.protocol.paths import Ignored
from recorder.protocol.revisions import HANDSHAKES, TASK_WRITES, may_write
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json, Message, as_object
from recorder.terminal import warn
from replay.mock.meaning import Manner, asked, key_of
from replay.mock.takes import CANCELLED, LISTEN, Take, takes
from replay.mock.timeline import Answers, Writes

if TYPE_CHECKING:
    from replay.mock.placeholders import Templates


_REFUSALS = (
    wire.INVALID_REQUEST,
    wire.METHOD_NOT_FOUND,
    wire.MISSING_CAPABILITY,
    wire.UNSUPPORTED_VERSION,
)
_IS_ANSWER = f"""kind = 'message' and request is not null and method is not '{CANCELLED}'
    and (source = 'server' or outcome is not null)"""
_EVENTS = f"""
    select {COLUMNS.replace("coalesce(", f"coalesce(case when {_IS_ANSWER} then x'' end, ")}
    from events where session_id = ? and kind != 'stderr' order by seq"""

Choice = Callable[[Iterator[Event]], Iterable[Event]]


class Recording:
    def __init__(
        self, log: Log, sessions: list[Recorded], ignored: Ignored, policy: Policy
    ) -> None:
        """`policy` is the one that live requests pass."""
        self.log, self.sessions, self.ignored = log, sessions, ignored
        self._policy = policy
        self.lock = threading.Lock()
        """For players on threads of their own, which share the connection and the indexes."""

    @property
    def is_of_http(self) -> bool:
        return any(session.start.transport == "http" for session in self.sessions)

    @cached_property
    def opening(self) -> "Index":
        return self._read(partial(takewhile, _is_opening))

    @cached_property
    def whole(self) -> "Index":
        return self._read(_minding_gaps)

    @cached_property
    def templates(self) -> "Templates":
        from replay.mock.placeholders import Templates  # most runs never need it

        return Templates(self.whole.by_key, existing_key())

    def asked(self, request: Message) -> Json:
        return asked(request, self.ignored, self._policy)

    def asked_in(self, take: Take) -> Json:
        return asked(take.request, self.ignored, self.sessions[take.session].start.policy)

    def answers(self, request: Message, manner: Manner) -> Answers | None:
        """The takes that ask just what this request asks."""
        key = key_of(request.method, self.asked(request))
        if request.method in HANDSHAKES:
            early = self.opening.answers(key, manner)
            is_good = early and any(t.manner == manner and not t.failed for t in early.takes)
            # Only in a session of many stateless clients does a handshake come later.
            if is_good or not any(session.start.shared for session in self.sessions):
                return early
        return self.whole.answers(key, manner)

    def _read(self, choose: Choice) -> "Index":
        collects = gc.isenabled()
        gc.disable()  # there is no garbage here to find, only many objects to look at
        try:
            return Index(self, (self._takes(n, choose) for n in range(len(self.sessions))))
        finally:
            if collects:
                gc.enable()

    def _takes(self, index: int, choose: Choice) -> list[Take]:
        with self.log.explained(), closing(self.log.connection.cursor()) as rows:
            rows.execute(_EVENTS, [self.sessions[index].start.id])
            return takes(index, choose(starmap(Event, rows)))

    def answer(self, take: Take) -> Json:
        """The whole response, decoded afresh. Empty if there was none."""
        answer = take.answer
        if isinstance(answer, int):
            try:
                answer = self.log.event(self.sessions[take.session].start.id, answer).body
            except IndexError:
                raise UserError(f"Its session has been removed from {self.log.path}.") from None
        return as_object(wire.load(answer)) if answer else {}

    def name(self, take: Take) -> str:
        """Where a user finds a take in the output of `replay`."""
        name = f"event {take.seq}" if take.number is None else f"call {take.number}"
        several = len(self.sessions) > 1
        return f"{name} of session {self.sessions[take.session].start.id}" if several else name


def _is_opening(event: Event) -> bool:
    """Until the first answer to anything but a handshake. A client may send before it has one."""
    return event.request is None or event.method in (*HANDSHAKES, "ping")


def _minding_gaps(events: Iterator[Event]) -> Iterator[Event]:
    for event in events:
        if event.kind == "gap":
            lost = Gap.of(event).lost
            warn(f"The log lost {lost} events, so answers may be missing or out of date.", "replay")
        yield event


class Index:
    def __init__(self, recording: Recording, sessions: Iterable[list[Take]]) -> None:
        self._recording = recording
        self.takes: list[Take] = []
        self.by_key: dict[bytes, list[Take]] = {}
        self._session_starts = []
        self._answers: dict[tuple[bytes, Manner], Answers | None] = {}
        for session in sessions:
            self._session_starts.append(len(self.takes))
            for take in session:
                take.position = len(self.takes)
                take.key = key_of(take.request.method, recording.asked_in(take))
                self.takes.append(take)
                self.by_key.setdefault(take.key, []).append(take)

    def results(self, method: str) -> Iterable[Json]:
        """What the server last answered to each request with this method."""
        good = (t for t in self.takes if t.request.method == method and t.ending == "answered")
        latest = {(take.key, take.manner): take for take in good if not take.failed}
        results = (self._recording.answer(take).get("result") for take in latest.values())
        return (result for result in results if type(result) is dict)

    @cached_property
    def writes(self) -> Writes:
        listed = {e["name"]: e for page in self.results("tools/list") for e in entries(page)}
        called = {take.request.tool for take in self.takes}
        writing = {name for name in called if name and may_write(name, listed)}
        return Writes(
            take
            for take in self.takes
            if (take.request.tool in writing or take.request.method in TASK_WRITES)
            and not (take.failed or take.ending == "withheld")
        )

    def answers(self, key: bytes, manner: Manner) -> Answers | None:
        """The takes that can answer a question asked in this manner, if there are any."""
        if key not in self.by_key:
            return None
        if (key, manner) not in self._answers:
            answers = Answers(self._playable(self.by_key[key], manner), manner)
            if len(answers.takes) > 1:
                answers.arrange(self.writes, self._session_starts)
            self._answers[key, manner] = answers if answers.takes else None
        return self._answers[key, manner]

    def _playable(self, recorded: list[Take], manner: Manner) -> list[Take]:
        """A fault is played only to a client like the one that met it. If that client got through
        in some session, the faults of its other sessions were accidents, and are left out."""
        good, faults = [], []
        for take in recorded:
            if self._is_fault(take):
                faults.append(take)
            elif take.ending == "answered" or take.request.method == LISTEN:
                good.append(take)
        if not faults:
            return good
        own = [take for take in faults if take.manner == manner]
        through = {take.session for take in good if take.manner == manner}
        if own and not through:
            return own
        good += (take for take in own if take.session in through)
        good.sort(key=lambda take: take.position)
        return good or [take for take in faults if self._applies(take, manner)]

    def _is_fault(self, take: Take) -> bool:
        """Whether the request failed for the way in which it came, or by accident."""
        if take.ending == "broken" or take.status >= 400:
            return True
        if take.ending == "cancelled":
            return take.request.method != LISTEN
        if not take.failed:
            return False
        return take.request.method in HANDSHAKES or self._code(take) in _REFUSALS

    def _applies(self, fault: Take, manner: Manner) -> bool:
        """Whether a client of another manner would have met the same fault."""
        theirs, code = fault.manner, self._code(fault)
        if code == wire.MISSING_CAPABILITY:
            return theirs.capabilities == manner.capabilities
        if code in (wire.HEADER_MISMATCH, wire.UNSUPPORTED_VERSION):
            return False
        is_of_era = code in _REFUSALS or fault.request.method in HANDSHAKES
        return theirs.modern == manner.modern or not is_of_era

    def _code(self, take: Take) -> object:
        return as_object(self._recording.answer(take).get("error")).get("code")
