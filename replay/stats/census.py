"""Count the calls of one server's sessions, each in one pass over its events, and add them up.

No body is kept, and no decision is checked: that is `replay`'s work, and takes twice as long.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable
from itertools import chain
from typing import Any

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from recorder.core.events import Event
from recorder.log.call_pairing import CallPairing
from recorder.log.calls import RecordedCall
from recorder.log.learning import Evidence, Ledger, Observation, observe
from recorder.protocol.tools import Tool, tools_on
from recorder.protocol.wire import storable
from recorder.tokens import answer_characters, estimate
from replay.repeats import RepeatFinder
from replay.stats.failures import Failure, Failures, Place
from replay.stats.figures import (
    Determinism,
    Latency,
    MeanAndRange,
    ServerFigures,
    ToolFigures,
    Verdict,
)

_COUNTS = ("calls", "errors", "noted", "refused", "unanswered", "repeats")


class _Totals(Struct, array_like=True, gc=False):
    """The calls of one tool, or of several."""

    calls: int = 0
    errors: int = 0
    noted: int = 0
    refused: int = 0
    unanswered: int = 0
    repeats: int = 0
    characters: int = 0
    latencies: list[float] = []
    """In a sum, they are sorted."""

    @classmethod
    def sum(cls, parts: Iterable["_Totals"]) -> "_Totals":
        *counts, latencies = zip(*map(astuple, [cls(), *parts]), strict=True)
        sums: list[Any] = [*map(sum, counts), sorted(chain.from_iterable(latencies))]
        return cls(*sums)

    def counts(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in _COUNTS}
        return counts | {"answer_tokens": estimate(self.characters)}

    def latency(self) -> Latency | None:
        ordered = self.latencies
        if not ordered or not ordered[-1]:  # an imported chat has no times
            return None
        return Latency(*(ordered[math.ceil(share * len(ordered)) - 1] for share in (0.5, 0.95, 1)))


class SessionCounts(Struct, array_like=True, gc=False):
    """All that the figures need of one session. It is stored in the log as a summary."""

    tools: dict[str, _Totals] = {}
    listed: dict[str, int] = {}
    """The characters of each tool's entry in the listings that the client got."""
    marked: list[str] = []
    read_only: dict[str, bool] = {}
    observations: list[Observation] = []
    failures: list[Failure] = []
    has_gap: bool = False
    whole: _Totals = field(default_factory=_Totals)
    """Over all its tools, without the latencies."""

    @classmethod
    def of(
        cls, session_id: str, events: Iterable[Event], asked: set[bytes] | None = None
    ) -> "SessionCounts":
        """`asked` has the keys of the run's earlier calls to the server, and gains these."""
        counts, pairing, repeats, failures = cls(), CallPairing(), RepeatFinder(), Failures()
        offered: dict[str, Tool] = {}

        def count(calls: Iterable[RecordedCall]) -> None:
            for call in calls:
                if call.is_tool_call:
                    counts._count(session_id, call, repeats, failures, asked or ())
                elif call.request.method == "tools/list" and call.answer:
                    page = tools_on(call.answer.message.result())
                    offered.update((storable(tool.name), tool) for tool in page)

        for event in events:
            if ended := pairing.add(event):
                count(ended)
            elif event.method == "tools/call" and event.seq in pairing.open:
                repeats.opened(pairing.open[event.seq])
            elif event.kind == "gap":
                counts.has_gap = True
        count(pairing.finish())
        if asked is not None:
            asked.update(repeats.first)
        counts.listed = {name: tool.characters for name, tool in offered.items()}
        counts.marked = [name for name, tool in offered.items() if tool.marked]
        for name, tool in pairing.catalog.tools.items():
            counts.read_only[storable(name)] = tool.read_only
        counts.failures = failures.shapes()
        counts.whole = replace(_Totals.sum(counts.tools.values()), latencies=[])
        return counts

    def _count(
        self,
        session_id: str,
        call: RecordedCall,
        repeats: RepeatFinder,
        failures: Failures,
        asked: Container[bytes],
    ) -> None:
        name, outcome, answer, key = call.request.tool or "", call.outcome, call.answer, call.key
        tool = self.tools.get(name) or self.tools.setdefault(name, _Totals())
        tool.calls += 1
        tool.errors += outcome == "error"
        tool.noted += outcome == "noted"
        tool.refused += outcome == "refused"
        tool.unanswered += outcome == "unanswered"
        tool.repeats += repeats.ended(call, key) is not None or key.exact in asked
        tool.characters += answer_characters(answer.message) if answer else 0
        if seen := observe(call, key, session_id):
            self.observations.append(seen)
        if answer and outcome in ("answered", "error"):
            # The wait for a confirmation is not the server's time.
            tool.latencies.append((answer.at - (call.server_request or call.request).at) / 1000)
        if answer and outcome in ("error", "refused"):
            # The server's own words, without a warning that the proxy may have added.
            said = (call.server_answer or answer).message
            failures.add(name, outcome, said, call.arguments, _place(session_id, call.number))

    def under(self, server: str) -> "SessionCounts":
        """With the server's name before each tool's, to be counted beside other servers."""
        named = f"{server}/".__add__
        return SessionCounts(
            {named(name): totals for name, totals in self.tools.items()},
            {named(name): size for name, size in self.listed.items()},
            list(map(named, self.marked)),
            {named(name): is_so for name, is_so in self.read_only.items()},
            [
                replace(o, tool=named(o.tool), key=server.encode() + o.key)
                for o in self.observations
            ],
            [replace(failure, tool=named(failure.tool)) for failure in self.failures],
            self.has_gap,
            self.whole,
        )


class Census:
    def __init__(self, name: str) -> None:
        self._name = name
        self._tools: defaultdict[str, list[_Totals]] = defaultdict(list)
        self._listed: dict[str, int] = {}
        self._marked: set[str] = set()
        self._read_only: dict[str, bool] = {}
        self._ledger, self._failures = Ledger(), Failures()
        self._sessions = self._with_gaps = 0
        self._per_session: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, *sessions: SessionCounts) -> None:
        """Take in one session, or those of a run, which count as one in a mean. Oldest first."""
        listed: dict[str, int] = {}
        for session in sessions:
            self._sessions += 1
            self._with_gaps += session.has_gap
            listed |= session.listed
            self._marked.update(session.marked)
            self._read_only |= session.read_only
            for name, totals in session.tools.items():
                self._tools[name].append(totals)
            for seen in session.observations:
                self._ledger.add(seen)
            self._failures.include(session.failures)
        self._listed |= listed
        whole = _Totals.sum(each.whole for each in sessions) if sessions[1:] else sessions[0].whole
        listing = estimate(sum(listed.values()))
        for figure, value in (whole.counts() | {"listing_tokens": listing}).items():
            self._per_session[figure].append(value)

    def figures(self, learned: Container[str]) -> ServerFigures:
        """`learned` is what `--learn` would take from the server's recent calls."""
        names = self._tools.keys() | self._listed.keys()
        totals = {name: _Totals.sum(self._tools.get(name, ())) for name in names}
        whole = _Totals.sum(totals.values())
        tools = [self._tool(name, totals[name], name in learned) for name in names]
        tools.sort(key=lambda t: (-t.answer_tokens, -t.calls, -(t.listing_tokens or 0), t.name))
        return ServerFigures(
            name=self._name,
            sessions=self._sessions,
            sessions_with_gaps=self._with_gaps,
            per_session={
                figure: MeanAndRange(sum(values) / len(values), min(values), max(values))
                for figure, values in self._per_session.items()
            },
            never_used=[tool.name for tool in tools if not tool.calls],
            tools=tools,
            failures=self._failures.causes(),
            latency_ms=whole.latency(),
            **whole.counts(),
        )

    def _tool(self, name: str, tally: _Totals, is_learned: bool) -> ToolFigures:
        listed = self._listed.get(name)
        evidence = self._ledger.tools.get(name) or Evidence()
        pair = [_place(each.session_id, each.number) for each in evidence.contradiction or ()]
        read_only = self._read_only.get(name, False)
        determinism = Determinism(
            verdict=_verdict(evidence, is_learned and read_only),
            marked=name in self._marked,
            read_only=read_only,
            same=evidence.same,
            different=evidence.different,
            sessions=len(evidence.sessions),
            contradiction=pair or None,
        )
        return ToolFigures(
            name=name,
            listing_tokens=estimate(listed) if listed else None,
            determinism=determinism,
            latency_ms=tally.latency(),
            **tally.counts(),
        )


def _place(session_id: str, number: int | None) -> Place:
    assert number
    return Place(session_id, number - 1)


def _verdict(evidence: Evidence, is_learned: bool) -> Verdict:
    if evidence.different:
        return "varies"
    if evidence.is_enough and is_learned:
        return "learned"
    return "consistent" if evidence.same else "unknown"
