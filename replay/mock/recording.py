"""The calls of a log, indexed by what they ask.

Nothing is read until it is needed. A handshake is answered from the first events of each session,
and an answer stays in the log until it is played. A large log keeps its index (`stored`).
"""

import re
import threading
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import starmap, takewhile
from operator import attrgetter
from typing import TYPE_CHECKING

from recorder.core.events import Event, Gap
from recorder.core.flows import LookUp
from recorder.log.call_pairing import pair_calls
from recorder.log.calls import RecordedCall
from recorder.log.key import existing_key
from recorder.log.reader import Log, Recorded
from recorder.policy import Policy, matches
from recorder.protocol import methods, wire
from recorder.protocol.keys import digest, request_key
from recorder.protocol.paths import Ignored
from recorder.protocol.revisions import HANDSHAKES
from recorder.protocol.wire import Json, Message
from recorder.terminal import warn
from replay.calls import EventLoader, without_collecting
from replay.mock.candidates import SESSION_SPAN, Candidate, ClientProfile, matched_params
from replay.mock.choices import Choices, arranged
from replay.mock.index import ByKey, CallIndex
from replay.mock.notifications import drop_copies
from replay.mock.playable import is_fault
from replay.mock.stored import StoredCalls, StoredIndex, is_worth_storing
from replay.normalise.places import PathMap, between, here, parse_maps, places_of
from replay.summaries import summarised

if TYPE_CHECKING:
    from replay.mock.placeholders import Templates

_position = attrgetter("position")
_FOR_TOOL = re.compile(r"(?:(.+?):(?=arguments|reply|\*))?(.*)", re.DOTALL)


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
        self._chosen: dict[tuple[CallIndex, bytes, ClientProfile], Choices] = {}
        self.lock = threading.Lock()
        """For players on threads of their own, which share the connection and the indexes."""

    @cached_property
    def opening(self) -> CallIndex:
        openings = (takewhile(_is_opening, self._events(each)) for each in self.sessions)
        return self._index([*starmap(self._read, enumerate(openings))])

    @cached_property
    def whole(self) -> CallIndex:
        """From each session's stored index, if it has one."""
        lengths = self._log.lengths()
        places = {each.start.id: place for place, each in enumerate(self.sessions)}
        keeps = is_worth_storing(self._log.path, sum(lengths.get(id_, 0) for id_ in places))
        calls: dict[str, ByKey] = {}

        def build(group: list[Recorded]) -> list[StoredIndex]:
            id_, losses = group[0].start.id, list[int]()
            calls[id_] = self._read(places[id_], _noting_gaps(losses, self._events(group[0])))
            return [StoredIndex.of(calls[id_] if keeps else {}, losses)]

        groups, variant = [[each] for each in self.sessions], repr(self._ignore)
        with without_collecting():
            stored = summarised(self._log, StoredIndex, groups, build, variant, keeps)
        for id_, index in stored.items():
            calls.setdefault(id_, StoredCalls(index, places[id_], EventLoader(self._log, id_)))
            for lost in index.losses:
                text = f"The log lost {lost} events, so answers may be missing or out of date."
                warn(text, "replay")
        return self._index([calls[id_] for id_ in places])

    def _index(self, calls: list[ByKey]) -> CallIndex:
        return CallIndex(self.sessions, calls, self.policy, self.folders)

    @cached_property
    def templates(self) -> "Templates":
        from replay.mock.placeholders import Templates  # it brings redaction, which slows a start

        return Templates(self.whole.firsts, existing_key())

    def look_up(self, lookup: LookUp) -> object:
        """Whether a read is the whole file, as the recording's machine found. Nothing else."""
        if lookup.topic != "file":
            return None
        with self.lock:
            return self._file_findings.get(digest(lookup.query[1]))

    @cached_property
    def _file_findings(self) -> dict[bytes, object]:
        findings = {}
        for place, session in enumerate(self.sessions):
            for call in pair_calls(self._log.events(session.start.id)):
                for found in (each for each in call.lookups if each.method == "file"):
                    asked = [own for own in call.own_requests if own.request.seq < found.seq]
                    if asked and (read := asked[-1].server_answer):
                        text = "".join(wire.texts(read.message.result()))
                        findings[digest(self.folders(place).forward(text))] = wire.load(found.body)
        return findings

    def _ignored(self, tool: str | None) -> Ignored:
        return Ignored(path for glob, path in self._ignore if matches(tool or "", [glob or "*"]))

    def _folders(self, session: int) -> PathMap:
        return between(places_of(self.sessions[session].start), here(), self._maps)

    def live_params(self, request: Message) -> Json:
        return matched_params(request, self.ignored(request.tool), self.policy)

    def choices(self, request: Message, profile: ClientProfile) -> Choices | None:
        """The candidates that ask exactly what this request asks."""
        key = request_key(request.method, self.live_params(request))
        if request.method in HANDSHAKES:
            early = self.by_key(self.opening, key, profile)
            if early and any(c.profile == profile and not c.failed for c in early.candidates):
                return early
            # Only in a session of many stateless clients does a handshake come later.
            if not any(session.start.shared for session in self.sessions):
                return early
        return self.by_key(self.whole, key, profile)

    def by_key(self, index: CallIndex, key: bytes, profile: ClientProfile) -> Choices | None:
        known = index, key, profile
        if known not in self._chosen and (found := arranged(index, index.asking(key), profile)):
            self._chosen[known] = found
        return self._chosen.get(known)

    def name(self, candidate: Candidate) -> str:
        """Where a user finds a call in the output of `replay`."""
        call = candidate.call
        name = f"call {call.number}" if call.number else f"event {call.request.seq}"
        if len(self.sessions) > 1:
            name += f" of session {self.sessions[candidate.session].start.id}"
        return name

    def _events(self, session: Recorded) -> Iterator[Event]:
        return self._log.events(session.start.id, answers=False)

    def _read(self, session: int, events: Iterable[Event]) -> ByKey:
        start = self.sessions[session].start
        calls = pair_calls(events, everything=True, load=EventLoader(self._log, start.id))
        # A request to the client is the proxy asking the user.
        asked = (call for call in calls if call.request.target != "client")
        candidates = [self._candidate(session, call, start.policy) for call in asked]
        connection, trail = ClientProfile(), b""
        by_key: dict[bytes, list[Candidate]] = {}
        for each in sorted(candidates, key=_position):
            call = each.call
            if call.during or call.after:
                drop_copies(call)
            each.succeeded = call.server_request is not None and not each.failed
            each.is_plain = each.succeeded and bool(call.server_answer) and not call.is_doubtful
            each.is_plain = each.is_plain and not is_fault(each)
            each.trail = trail
            if each.is_step and call.server_request:
                trail = each.extending(trail)
            each.profile = each.profile.on(connection)
            if each.method == methods.INITIALIZE and not each.profile.modern:
                connection = each.profile
            by_key.setdefault(each.key, []).append(each)
        return by_key

    def _candidate(self, session: int, call: RecordedCall, policy: Policy) -> Candidate:
        event = call.last_request
        request, position = event.message, session * SESSION_SPAN + event.seq
        del event.__dict__  # parsed requests would be most of the index's memory
        params = matched_params(request, self.ignored(request.tool), policy)
        key, profile = request_key(request.method, params), ClientProfile.of(request, call.headers)
        facts = event.method, event.tool, False, call.is_revoked, False, b""
        return Candidate(session, position, key, profile, *facts, call)


def _is_opening(event: Event) -> bool:
    """Until the first answer to anything but a handshake. A client may send before it has one."""
    return event.request is None or event.method in (*HANDSHAKES, methods.PING)


def _noting_gaps(losses: list[int], events: Iterator[Event]) -> Iterator[Event]:
    for event in events:
        if event.kind == "gap":
            losses.append(Gap.of(event).lost)
        yield event
