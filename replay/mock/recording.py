"""The calls of a log, indexed by what they ask.

Nothing is read until it is needed. A handshake is answered from the first events of each session,
and an answer stays in the log until it is played. A large log keeps its index (`stored`).
"""

import re
import threading
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from itertools import takewhile
from operator import attrgetter
from typing import TYPE_CHECKING

from recorder.core.events import Event, Gap
from recorder.log.calls import RecordedCall
from recorder.log.key import existing_key
from recorder.log.reader import Log, Recorded
from recorder.policy import Policy, matches
from recorder.protocol import methods, wire
from recorder.protocol.keys import asked_params, request_key
from recorder.protocol.paths import Ignored
from recorder.protocol.revisions import HANDSHAKES, TASK_WRITES
from recorder.protocol.tools import Tool, tools_on
from recorder.protocol.wire import Json, Message, as_object
from recorder.terminal import warn
from replay.calls import EventFilter, EventLoader, read_calls, without_collecting
from replay.mock.candidates import Candidate, ClientProfile, matched_params
from replay.mock.history import Choices, RecordedWrites
from replay.mock.notifications import drop_copies
from replay.mock.stored import StoredIndex, is_worth_storing
from replay.normalise.places import PathMap, between, here, parse_maps, places_of
from replay.summaries import summarised

if TYPE_CHECKING:
    from replay.mock.placeholders import Templates

_FOR_TOOL = re.compile(r"(?:(.+?):(?=arguments|reply|\*))?(.*)", re.DOTALL)
_REFUSALS = (
    wire.INVALID_REQUEST,
    wire.METHOD_NOT_FOUND,
    wire.MISSING_CAPABILITY,
    wire.UNSUPPORTED_VERSION,
)


class Recording:
    def __init__(
        self,
        log: Log,
        sessions: list[Recorded],
        policy: Policy,
        ignore: Iterable[str] = (),
        maps: Iterable[str] = (),
    ) -> None:
        """`policy` is the one that live requests pass. An ignored path may open with `TOOL:`."""
        self.sessions, self.policy, self._log = sessions, policy, log
        self._ignore = [_FOR_TOOL.findall(each)[0] for each in ignore]
        self.ignored, self.folders = cache(self._ignored), cache(self._folders)
        Ignored(path for _, path in self._ignore)  # a mistake is refused now, not at a call
        self._maps = [*maps]
        parse_maps(self._maps)
        self.lock = threading.Lock()
        """For players on threads of their own, which share the connection and the indexes."""

    @cached_property
    def opening(self) -> "CallIndex":
        select = partial(takewhile, _is_opening)
        return CallIndex(self._read(session, select) for session in self.sessions)

    @cached_property
    def whole(self) -> "CallIndex":
        return CallIndex(self._whole())

    @cached_property
    def templates(self) -> "Templates":
        from replay.mock.placeholders import Templates  # it brings redaction, which slows a start

        return Templates(self.whole.by_key, existing_key())

    def _ignored(self, tool: str | None) -> Ignored:
        return Ignored(path for glob, path in self._ignore if matches(tool or "", [glob or "*"]))

    def _folders(self, session: int) -> PathMap:
        return between(places_of(self.sessions[session].start), here(), self._maps)

    def live_params(self, request: Message) -> Json:
        return matched_params(request, self.ignored(request.tool), self.policy)

    def recorded_params(self, candidate: Candidate) -> Json:
        request, policy = candidate.request, self.sessions[candidate.session].start.policy
        params = matched_params(request, self.ignored(request.tool), policy)
        return asked_params(request.method, params)

    def choices(self, request: Message, profile: ClientProfile) -> Choices | None:
        """The candidates that ask exactly what this request asks."""
        key = request_key(request.method, self.live_params(request))
        if request.method in HANDSHAKES:
            early = self.opening.choices(key, profile)
            if early and any(c.profile == profile and not c.failed for c in early.candidates):
                return early
            # Only in a session of many stateless clients does a handshake come later.
            if not any(session.start.shared for session in self.sessions):
                return early
        return self.whole.choices(key, profile)

    def name(self, candidate: Candidate) -> str:
        """Where a user finds a call in the output of `replay`."""
        call = candidate.call
        name = f"call {call.number}" if call.number else f"event {call.request.seq}"
        if len(self.sessions) > 1:
            name += f" of session {self.sessions[candidate.session].start.id}"
        return name

    def _whole(self) -> Iterator[Iterable[Candidate]]:
        """Each session's candidates, from its stored index if it has one."""
        lengths = self._log.lengths()
        events = sum(lengths.get(each.start.id, 0) for each in self.sessions)
        keeps = is_worth_storing(self._log.path, events)
        fresh: dict[str, list[Candidate]] = {}

        def build(group: list[Recorded]) -> list[StoredIndex]:
            losses: list[int] = []
            found = fresh[group[0].start.id] = self._read(group[0], partial(_noting_gaps, losses))
            return [StoredIndex.of(found if keeps else [], losses)]

        groups, variant = [[each] for each in self.sessions], repr(self._ignore)
        stored = summarised(self._log, StoredIndex, groups, build, variant, keeps)
        for id_ in (each.start.id for each in self.sessions):
            for lost in stored[id_].losses:
                text = f"The log lost {lost} events, so answers may be missing or out of date."
                warn(text, "replay")
            yield fresh.get(id_) or stored[id_].candidates(EventLoader(self._log, id_))

    def _read(self, session: Recorded, select: EventFilter) -> list[Candidate]:
        """In the order in which the server got them."""
        calls = read_calls(self._log, session.start.id, everything=True, select=select)
        # A request to the client is the proxy asking the user.
        asked = (call for call in calls if call.request.target != "client")
        candidates = [self._candidate(call, session.start.policy) for call in asked]
        candidates.sort(key=attrgetter("source.last_request.seq"))
        connection = ClientProfile()
        for each in candidates:
            call = each.call
            if call.during or call.after:
                drop_copies(call)
            each.succeeded = call.server_request is not None and not each.failed
            each.profile = each.profile.on(connection)
            if each.method == methods.INITIALIZE and not each.profile.modern:
                connection = each.profile
        return candidates

    def _candidate(self, call: RecordedCall, policy: Policy) -> Candidate:
        event = call.last_request
        request = event.message
        del event.__dict__  # parsed requests would be most of the index's memory
        params = matched_params(request, self.ignored(request.tool), policy)
        key, profile = request_key(request.method, params), ClientProfile.of(request, call.headers)
        return Candidate(key, profile, event.method, event.tool, False, call.is_revoked, call)


def _is_opening(event: Event) -> bool:
    """Until the first answer to anything but a handshake. A client may send before it has one."""
    return event.request is None or event.method in (*HANDSHAKES, methods.PING)


def _noting_gaps(losses: list[int], events: Iterator[Event]) -> Iterator[Event]:
    for event in events:
        if event.kind == "gap":
            losses.append(Gap.of(event).lost)
        yield event


class CallIndex:
    def __init__(self, sessions: Iterable[Iterable[Candidate]]) -> None:
        self.candidates: list[Candidate] = []
        self.by_key: dict[bytes, list[Candidate]] = {}
        self._session_starts: list[int] = []
        self._choices: dict[tuple[bytes, ClientProfile], Choices | None] = {}
        with without_collecting():
            for session, candidates in enumerate(sessions):
                self._session_starts.append(len(self.candidates))
                for position, each in enumerate(candidates, len(self.candidates)):
                    each.session, each.position = session, position
                    self.candidates.append(each)
                    self.by_key.setdefault(each.key, []).append(each)

    def results(self, method: str) -> Iterator[Json]:
        """What the server last answered to each request with this method."""
        answered = (c for c in self.candidates if c.method == method and not c.call.is_doubtful)
        latest = {(c.key, c.profile): c for c in answered if c.call.server_answer and not c.failed}
        results = (candidate.response().get("result") for candidate in latest.values())
        return (result for result in results if type(result) is dict)

    @cached_property
    def tools(self) -> dict[str, Tool]:
        """A tool is judged once for all sessions, since a client need not list it in each."""
        called = {candidate.tool for candidate in self.candidates}
        pages = self.results(methods.LIST_TOOLS)
        tools = {name: Tool(name) for name in called if name}
        return tools | {tool.name: tool for page in pages for tool in tools_on(page)}

    @cached_property
    def writes(self) -> RecordedWrites:
        revoked = {each.tool for each in self.candidates if each.is_revoked}
        writing = {name for name, tool in self.tools.items() if tool.guess_writes(name in revoked)}
        return RecordedWrites(
            candidate
            for candidate in self.candidates
            if candidate.succeeded
            and (candidate.tool in writing or candidate.method in TASK_WRITES)
        )

    def choices(self, key: bytes, profile: ClientProfile) -> Choices | None:
        """The candidates that can be played to a client with this profile, if there are any."""
        if key not in self.by_key:
            return None
        if (key, profile) not in self._choices:
            self._choices[key, profile] = self.arranged(self.by_key[key], profile)
        return self._choices[key, profile]

    def arranged(self, candidates: Iterable[Candidate], profile: ClientProfile) -> Choices | None:
        sure = [candidate for candidate in candidates if not candidate.call.is_doubtful]
        choices = Choices(_playable(sure, profile), profile)
        if len(choices.candidates) > 1:
            choices.arrange(self.writes, self._session_starts)
        return choices if choices.candidates else None


def _playable(candidates: list[Candidate], profile: ClientProfile) -> list[Candidate]:
    """A fault is played only to a client like the one that met it. If that client got through in
    some session, the faults of its other sessions were accidents, and are left out."""
    good, faults = [], []
    for candidate in candidates:
        if _is_fault(candidate):
            faults.append(candidate)
        elif candidate.call.server_answer or candidate.request.kind == "notification":
            good.append(candidate)
        elif candidate.method == methods.LISTEN:
            good.append(candidate)  # a subscription needs no answer
    if not faults:
        return good
    own_faults = [fault for fault in faults if fault.profile == profile]
    got_through = {candidate.session for candidate in good if candidate.profile == profile}
    if own_faults and not got_through:
        return own_faults
    good += (fault for fault in own_faults if fault.session in got_through)
    good.sort(key=lambda candidate: candidate.position)
    return good or [fault for fault in faults if _would_meet(fault, profile)]


def _is_fault(candidate: Candidate) -> bool:
    """Whether the request failed for the way in which it came, or by accident."""
    if candidate.call.server_request is None:
        return False
    if candidate.is_broken or candidate.is_cancelled:
        return True
    if candidate.call.http_response and (candidate.http_head.status or 0) >= 400:
        return True
    return candidate.call.server_failed and _is_refusal(candidate)


def _is_refusal(failed: Candidate) -> bool:
    return failed.method in HANDSHAKES or _error_code(failed) in _REFUSALS


def _would_meet(fault: Candidate, profile: ClientProfile) -> bool:
    """Whether a client with another profile would have met the same fault."""
    code = _error_code(fault)
    if code == wire.MISSING_CAPABILITY:
        return fault.profile.capabilities == profile.capabilities
    if code in (wire.HEADER_MISMATCH, wire.UNSUPPORTED_VERSION):
        return False
    return fault.profile.modern == profile.modern or not _is_refusal(fault)


def _error_code(candidate: Candidate) -> object:
    return as_object(candidate.response().get("error")).get("code")
