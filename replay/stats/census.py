"""Count the calls of one server's sessions, in one pass over their events.

No body is kept, and no decision is checked: that is `replay`'s work, and takes twice as long.
"""

import math
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from recorder.core.events import Event
from recorder.log.learning.evidence import Evidence, Ledger, Witness
from recorder.protocol.keys import digest
from recorder.protocol.tools import Tool, tools_on
from recorder.protocol.wire import storable
from recorder.tokens import answer_characters, estimate
from replay.calls import Call, Calls
from replay.stats.failures import Failures, Place
from replay.stats.figures import (
    Determinism,
    Latency,
    MeanAndRange,
    ServerFigures,
    ToolFigures,
    Verdict,
)


class _Tally:
    """The calls of one tool, or of one session."""

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.repeats = self.characters = 0
        self.latencies = array("d")

    def include(self, other: "_Tally") -> None:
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
        self._tools: defaultdict[str, _Tally] = defaultdict(_Tally)
        self._listed: dict[str, Tool] = {}
        self._marked: set[str] = set()
        self._ledger, self._failures = Ledger(), Failures()
        self._call_seqs: dict[str, array[int]] = {}
        self._per_session: defaultdict[str, list[int]] = defaultdict(list)
        self._with_gaps: set[str] = set()

    def read(self, session_id: str, events: Iterable[Event]) -> None:
        """Take in one session. Give them oldest first."""
        witness, pairs, tally = Witness(self._ledger, session_id), Calls(), _Tally()
        seqs = self._call_seqs[session_id] = array("q")
        asked: set[bytes] = set()
        offered: dict[str, Tool] = {}
        for event in events:
            witness.add(event)
            if call := pairs.add(event):
                if call.is_tool_call:
                    self._count(session_id, call, tally, asked)
                elif call.request.method == "tools/list":
                    offered |= {storable(t.name): t for t in tools_on(event.message.result())}
            elif event.method == "tools/call" and event.seq in pairs.open:
                seqs.append(event.seq)
            elif event.kind == "gap":
                self._with_gaps.add(session_id)
        for call in pairs.open.values():
            if call.is_tool_call:
                self._count(session_id, call, tally, asked)
        self._listed |= offered
        self._marked.update(name for name, tool in offered.items() if tool.marked)
        listing = estimate(sum(tool.characters for tool in offered.values()))
        for figure, value in (tally.counts() | {"listing_tokens": listing}).items():
            self._per_session[figure].append(value)

    def _count(self, session_id: str, call: Call, session: _Tally, asked: set[bytes]) -> None:
        name, outcome, answer = call.request.tool or "", call.outcome, call.answer
        tool, arguments = self._tools[name], call.arguments
        asks = digest([name, arguments])
        is_repeat = asks in asked and "requestState" not in call.request.message.params
        asked.add(asks)
        characters = answer_characters(answer.message) if answer else 0
        for tally in (tool, session):
            tally.outcomes[outcome] += 1
            tally.repeats += is_repeat
            tally.characters += characters
        if answer and outcome in ("answered", "error"):
            tool.latencies.append((answer.at - _sent(call).at) / 1000)
        if answer and outcome in ("error", "refused"):
            # The server's own words, without a warning that the proxy may have added.
            said = (call.server_answer or answer).message
            place = self._place(session_id, call.request.seq)
            self._failures.add(name, outcome, said, arguments, place)

    def _place(self, session_id: str, seq: int) -> Place:
        return Place(session_id, bisect_left(self._call_seqs[session_id], seq))

    def figures(self) -> ServerFigures:
        whole = _Tally()
        for tally in self._tools.values():
            whole.include(tally)
        tools = [self._tool(name) for name in self._tools.keys() | self._listed.keys()]
        tools.sort(key=lambda t: (-t.answer_tokens, -t.calls, -(t.listing_tokens or 0), t.name))
        return ServerFigures(
            name=self._name,
            sessions=len(self._call_seqs),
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

    def _tool(self, name: str) -> ToolFigures:
        tally, listed = self._tools.get(name) or _Tally(), self._listed.get(name)
        evidence = self._ledger.tools.get(name) or Evidence()
        pair = [self._place(each.session_id, each.seq) for each in evidence.contradiction or ()]
        determinism = Determinism(
            verdict=_verdict(evidence),
            marked=name in self._marked,
            read_only=evidence.read_only,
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


def _sent(call: Call) -> Event:
    """When a call left for the server. The wait for a confirmation is not the server's time."""
    for event in call.decisions:
        if event.target == "server" and event.method == "tools/call":
            return event
    return call.request


def _verdict(evidence: Evidence) -> Verdict:
    if evidence.different:
        return "varies"
    return "learned" if evidence.learned else "consistent" if evidence.same else "unknown"
