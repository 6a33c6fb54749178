"""Count the calls of one server's sessions, in one pass over their events.

No body is kept, and no decision is checked: that is `replay`'s work, and takes twice as long.
"""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from typing import Any

from recorder.core.events import Event
from recorder.log.call_pairing import CallPairing
from recorder.log.calls import RecordedCall
from recorder.log.learning import Evidence, Ledger, observe
from recorder.protocol.tools import Tool, tools_on
from recorder.protocol.wire import storable
from recorder.tokens import answer_characters, estimate
from replay.repeats import RepeatFinder
from replay.stats.failures import Failures, Place
from replay.stats.figures import (
    Determinism,
    Latency,
    MeanAndRange,
    ServerFigures,
    ToolFigures,
    Verdict,
)


class _Totals:
    """The calls of one tool, or of one session."""

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.repeats = self.characters = 0
        self.latencies = array("d")

    def include(self, other: "_Totals") -> None:
        self.outcomes.update(other.outcomes)
        self.repeats += other.repeats
        self.characters += other.characters
        self.latencies += other.latencies

    def counts(self) -> dict[str, Any]:
        return {
            "calls": self.outcomes.total(),
            "errors": self.outcomes["error"],
            "noted": self.outcomes["noted"],
            "refused": self.outcomes["refused"],
            "unanswered": self.outcomes["unanswered"],
            "repeats": self.repeats,
            "answer_tokens": estimate(self.characters),
        }

    def latency(self) -> Latency | None:
        ordered = sorted(self.latencies)
        if not ordered or not ordered[-1]:  # an imported chat has no times
            return None
        return Latency(*(ordered[math.ceil(share * len(ordered)) - 1] for share in (0.5, 0.95, 1)))


class Census:
    def __init__(self, name: str) -> None:
        self._name = name
        self._tools: defaultdict[str, _Totals] = defaultdict(_Totals)
        self._listed: dict[str, Tool] = {}
        self._marked: set[str] = set()
        self._read_only: dict[str, bool] = {}
        self._ledger, self._failures = Ledger(), Failures()
        self._sessions = 0
        self._per_session: defaultdict[str, list[int]] = defaultdict(list)
        self._with_gaps: set[str] = set()

    def read(self, session_id: str, events: Iterable[Event]) -> None:
        """Take in one session. Give them oldest first."""
        pairing, repeats, tally = CallPairing(), RepeatFinder(), _Totals()
        offered: dict[str, Tool] = {}

        def count(calls: Iterable[RecordedCall]) -> None:
            for call in calls:
                if call.is_tool_call:
                    self._count(session_id, call, tally, repeats)
                elif call.request.method == "tools/list" and call.answer:
                    page = tools_on(call.answer.message.result())
                    offered.update((storable(tool.name), tool) for tool in page)

        for event in events:
            if ended := pairing.add(event):
                count(ended)
            elif event.method == "tools/call" and event.seq in pairing.open:
                repeats.opened(pairing.open[event.seq])
            elif event.kind == "gap":
                self._with_gaps.add(session_id)
        count(pairing.finish())
        self._sessions += 1
        self._listed |= offered
        self._marked.update(name for name, tool in offered.items() if tool.marked)
        for name, tool in pairing.catalog.tools.items():
            self._read_only[storable(name)] = tool.read_only
        listing = estimate(sum(tool.characters for tool in offered.values()))
        for figure, value in (tally.counts() | {"listing_tokens": listing}).items():
            self._per_session[figure].append(value)

    def _count(
        self, session_id: str, call: RecordedCall, session: _Totals, repeats: RepeatFinder
    ) -> None:
        name, outcome, answer = call.request.tool or "", call.outcome, call.answer
        tool, key = self._tools[name], call.key
        is_repeat = repeats.ended(call, key) is not None
        characters = answer_characters(answer.message) if answer else 0
        for tally in (tool, session):
            tally.outcomes[outcome] += 1
            tally.repeats += is_repeat
            tally.characters += characters
        if seen := observe(call, key, session_id):
            self._ledger.add(seen)
        if answer and outcome in ("answered", "error"):
            # The wait for a confirmation is not the server's time.
            tool.latencies.append((answer.at - (call.server_request or call.request).at) / 1000)
        if answer and outcome in ("error", "refused"):
            # The server's own words, without a warning that the proxy may have added.
            said = (call.server_answer or answer).message
            self._failures.add(name, outcome, said, call.arguments, _place(session_id, call.number))

    def figures(self, learned: Container[str]) -> ServerFigures:
        """`learned` is what `--learn` would take from the server's recent calls."""
        whole = _Totals()
        for tally in self._tools.values():
            whole.include(tally)
        names = self._tools.keys() | self._listed.keys()
        tools = [self._tool(name, name in learned) for name in names]
        tools.sort(key=lambda t: (-t.answer_tokens, -t.calls, -(t.listing_tokens or 0), t.name))
        return ServerFigures(
            name=self._name,
            sessions=self._sessions,
            sessions_with_gaps=len(self._with_gaps),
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

    def _tool(self, name: str, is_learned: bool) -> ToolFigures:
        tally, listed = self._tools.get(name) or _Totals(), self._listed.get(name)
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
            listing_tokens=estimate(listed.characters) if listed else None,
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
