"""The calls of a log, indexed by what they ask.

Nothing is read until it is needed. A handshake is answered from the first events of each session,
and an answer stays in the log until it is played. A large log keeps its index (`stored`).
"""

import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import chain, starmap, takewhile
from operator import attrgetter
from typing import TYPE_CHECKING

from msgspec.structs import replace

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
from recorder.protocol.revisions import HANDSHAKES, TASK_WRITES
from recorder.protocol.tools import Tool, tools_on
from recorder.protocol.wire import Json, Message, as_object
from recorder.terminal import warn
from replay.calls import EventLoader, without_collecting
from replay.mock.candidates import SESSION_SPAN, Candidate, ClientProfile, matched_params
from replay.mock.choices import Choices
from replay.mock.effects import Effect, has_two_verbs
from replay.mock.folders import in_any_folder
from replay.mock.misses import MISSES_TRANSPORT
from replay.mock.notifications import drop_copies
from replay.mock.stored import StoredCalls, StoredIndex, is_worth_storing
from replay.normalise.places import PathMap, between, here, parse_maps, places_of
from replay.summaries import summarised

if TYPE_CHECKING:
    from replay.mock.placeholders import Templates

_ByKey = Mapping[bytes, list[Candidate]]
"""One session's, in the order in which the server got them."""
_position = attrgetter("position")
_FOR_TOOL = re.compile(r"(?:(.+?):(?=arguments|reply|\*))?(.*)", re.DOTALL)
_LINK = re.compile(rb"(?i)create [\w ]{0,30}(view|trigger)\b|on (delete|update) (cascade|set)")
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
        openings = (takewhile(_is_opening, self._events(each)) for each in self.sessions)
        return CallIndex(self, [*starmap(self._read, enumerate(openings))])

    @cached_property
    def whole(self) -> "CallIndex":
        """From each session's stored index, if it has one."""
        lengths = self._log.lengths()
        places = {each.start.id: place for place, each in enumerate(self.sessions)}
        keeps = is_worth_storing(self._log.path, sum(lengths.get(id_, 0) for id_ in places))
        calls: dict[str, _ByKey] = {}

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
        return CallIndex(self, [calls[id_] for id_ in places])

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

    def _events(self, session: Recorded) -> Iterator[Event]:
        return self._log.events(session.start.id, answers=False)

    def _read(self, session: int, events: Iterable[Event]) -> _ByKey:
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
            each.is_plain = each.is_plain and not _is_fault(each)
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


class CallIndex:
    def __init__(self, recording: Recording, sessions: list[_ByKey]) -> None:
        self._recording, self._sessions = recording, sessions
        transports = enumerate(each.start.transport for each in recording.sessions)
        self.added_live = {session for session, name in transports if name == MISSES_TRANSPORT}
        self._effects: dict[tuple[int, bytes], Effect] = {}
        self._choices: dict[tuple[bytes, ClientProfile], Choices | None] = {}

    @cached_property
    def candidates(self) -> list[Candidate]:
        """In order. This takes a pass over every call."""
        with without_collecting():
            groups = (session[key] for session in self._sessions for key in session)
            return sorted(chain.from_iterable(groups), key=_position)

    @cached_property
    def firsts(self) -> dict[bytes, Candidate]:
        """The first candidate with each key."""
        firsts: dict[bytes, Candidate] = {}
        for each in self.candidates:
            firsts.setdefault(each.key, each)
        return firsts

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

    def plain(self, name: str | None, params: Json) -> Json:
        """With the tool's defaults filled in, and the same in any test's folder."""
        if tool := self.tools.get(name or ""):
            schemas = as_object(tool.schema.get("properties")).items()
            defaults = {
                key: each["default"] for key, each in schemas if "default" in as_object(each)
            }
            params = params | {"arguments": defaults | as_object(params.get("arguments"))}
        return as_object(in_any_folder(params))

    @cached_property
    def _judged(self) -> dict[str | None, Tool]:
        """The tools, marked if the server or the user calls them deterministic and they were."""
        revoked = {each.tool for each in self.candidates if each.is_revoked}
        named = self._recording.policy.repeats.deterministic
        return {
            name: replace(
                tool, marked=(tool.marked or matches(name, named)) and name not in revoked
            )
            for name, tool in self.tools.items()
        }

    def effect(self, call: Candidate) -> Effect:
        if (key := (call.session, call.key)) not in self._effects:
            params = self.plain(call.tool, self._recording.folders(key[0]).forward(call.params))
            self._effects[key] = Effect(call.method, params, self._judged.get(call.tool))
        return self._effects[key]

    @cached_property
    def writes(self) -> list[Candidate]:
        """The calls that may have changed the server's state, in order."""
        writing = {name for name, tool in self._judged.items() if tool.guess_writes()}
        writing |= {n for n, tool in self._judged.items() if tool.may_write() and has_two_verbs(n)}
        writes = (c for c in self.candidates if c.tool in writing or c.method in TASK_WRITES)
        return [each for each in writes if each.succeeded]

    @cached_property
    def turns(self) -> dict[Candidate, int]:
        """How often its session had made each write before."""
        turns, made = {}, Counter[tuple[int, bytes]]()
        for each in self.writes:
            turns[each] = made[each.session, each.key]
            made[each.session, each.key] += 1
        return turns

    @cached_property
    def links_tables(self) -> bool:
        """Whether a write to one SQL table may show in another."""
        return any(_LINK.search(each.key) for each in self.writes)

    def choices(self, key: bytes, profile: ClientProfile) -> Choices | None:
        """The candidates that can be played to a client with this profile, if there are any."""
        if (key, profile) not in self._choices:
            same = [each for session in self._sessions for each in session.get(key, ())]
            if not same:
                return None
            self._choices[key, profile] = self.arranged(same, profile)
        return self._choices[key, profile]

    def arranged(self, candidates: Iterable[Candidate], profile: ClientProfile) -> Choices | None:
        sure = [each for each in candidates if each.is_plain or not each.call.is_doubtful]
        choices = Choices(self, _playable(sure, profile), profile)
        return choices if choices.candidates else None


def _playable(candidates: list[Candidate], profile: ClientProfile) -> list[Candidate]:
    """A fault is played only to a client like the one that met it. If that client got through in
    some session, the faults of its other sessions were accidents, and are left out."""
    good, faults = [], []
    for candidate in candidates:
        if candidate.is_plain:
            good.append(candidate)
        elif _is_fault(candidate):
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
    good.sort(key=_position)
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
