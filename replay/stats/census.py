"""Count the calls of one server's sessions, each in one pass over its events, and add them up.

No body is kept, and no decision is checked: that is `replay`'s work, and takes twice as long.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from recorder.core.events import Event
from recorder.log.call_pairing import CallPairing
from recorder.log.calls import RecordedCall
from recorder.log.learning import Evidence, Ledger, Observation, observe
from recorder.protocol.keys import AnswerDigest
from recorder.protocol.tools import tools_on
from recorder.protocol.wire import storable
from recorder.tokens import answer_characters, estimate
from replay.repeats import RepeatFinder
from replay.stats.failures import Failure, Failures, Place
from replay.stats.figures import Determinism, Latency, MeanAndRange, ServerFigures, ToolFigures

_COUNTS = ("calls", "errors", "noted", "refused", "unanswered", "repeats")
_KEY_BYTES = 16
_Learned = Callable[[], Container[str]]


class _ToolCounts(Struct, array_like=True, gc=False):
    """One session's calls of one tool. Plain lists load far sooner than an object for each."""

    session_id: str
    calls: int = 0
    errors: int = 0
    noted: int = 0
    refused: int = 0
    unanswered: int = 0
    repeats: int = 0
    characters: int = 0
    latencies: list[float] = []
    answers: list[bytes] = []
    """For each `Observation`, the key of its call and then the digest of its answer."""
    secrets: list[int] = []
    numbers: list[int | None] = []

    @classmethod
    def sum(cls, parts: Iterable["_ToolCounts"]) -> "_ToolCounts":
        """With their latencies sorted, and without their answers."""
        _, *counts, latencies, _, _, _ = zip(*map(astuple, [cls(""), *parts]), strict=True)
        sums: list[Any] = [*map(sum, counts), sorted(chain.from_iterable(latencies))]
        return cls("", *sums)

    def figures(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in _COUNTS}
        return counts | {"answer_tokens": estimate(self.characters)}

    def latency(self) -> Latency | None:
        ordered = self.latencies
        if not ordered or not ordered[-1]:  # an imported chat has no times
            return None
        return Latency(*(ordered[math.ceil(share * len(ordered)) - 1] for share in (0.5, 0.95, 1)))

    def add(self, call: RecordedCall, is_repeat: bool) -> None:
        outcome, answer = call.outcome, call.answer
        self.calls += 1
        self.errors += outcome == "error"
        self.noted += outcome == "noted"
        self.refused += outcome == "refused"
        self.unanswered += outcome == "unanswered"
        self.repeats += is_repeat
        self.characters += answer_characters(answer.message) if answer else 0
        if answer and outcome in ("answered", "error"):
            # The wait for a confirmation is not the server's time.
            self.latencies.append((answer.at - call.last_request.at) / 1000)
        if seen := observe(call, call.key, self.session_id):
            self.answers.append(seen.key + seen.answer.digest)
            self.secrets.append(seen.answer.secrets)
            self.numbers.append(seen.number)


class SessionCounts(Struct, array_like=True, gc=False):
    """All that the figures need of one session. It is stored in the log as a summary."""

    tools: dict[str, _ToolCounts] = {}
    listed: dict[str, int] = {}
    """The characters of each tool's entry in the listings that the client got."""
    marked: set[str] = set()
    read_only: dict[str, bool] = {}
    failures: list[Failure] = []
    has_gap: bool = False
    totals: dict[str, int] = {}

    @classmethod
    def of(
        cls,
        session_id: str,
        events: Iterable[Event],
        prefix: str = "",
        asked: set[bytes] | None = None,
    ) -> "SessionCounts":
        """To count a run: `prefix` goes before each tool's name, and `asked` has the keys of the
        run's earlier calls to the server, and gains these."""
        counts, pairing, repeats, failures = cls(), CallPairing(), RepeatFinder(), Failures()
        asked = set() if asked is None else asked

        def count(call: RecordedCall) -> None:
            name, answer = prefix + (call.request.tool or ""), call.answer
            if call.number:
                tally = counts.tools.get(name) or counts.tools.setdefault(
                    name, _ToolCounts(session_id)
                )
                tally.add(call, repeats.ended(call) is not None or call.key.exact in asked)
                if answer and call.outcome in ("error", "refused"):
                    # The server's own words, without a warning that the proxy may have added.
                    said = (call.server_answer or answer).message
                    place = _place(session_id, call.number)
                    failures.add(name, call.outcome, said, call.arguments, place)
            elif call.request.method == "tools/list" and answer:
                for tool in tools_on(answer.message.result()):
                    name = prefix + storable(tool.name)
                    counts.listed[name] = tool.characters
                    counts.marked.discard(name)
                    if tool.marked:
                        counts.marked.add(name)

        for event in events:
            for call in pairing.add(event):
                count(call)
            if event.method == "tools/call" and event.seq in pairing.open:
                repeats.opened(pairing.open[event.seq])
            counts.has_gap |= event.kind == "gap"
        for call in pairing.finish():
            count(call)
        asked.update(repeats.first)
        for name, tool in pairing.catalog.tools.items():
            counts.read_only[prefix + storable(name)] = tool.read_only
        counts.failures = failures.shapes()
        counts.totals = _totals([counts])
        return counts


class Census:
    def __init__(self, name: str) -> None:
        self._name = name
        self._units: list[Sequence[SessionCounts]] = []

    def add(self, *sessions: SessionCounts) -> None:
        """Take in one session, or those of a run, which count as one in a mean. Oldest first."""
        self._units.append(sessions)

    def figures(self, learned: _Learned) -> ServerFigures:
        """`learned` gives what `--learn` would take from the server's recent calls."""
        sessions = list(chain.from_iterable(self._units))
        tallies: defaultdict[str, list[_ToolCounts]] = defaultdict(list)
        newest, failures = SessionCounts(), Failures()
        for session in sessions:
            newest.listed |= session.listed
            newest.marked |= session.marked
            newest.read_only |= session.read_only
            failures.include(session.failures)
            for name, tally in session.tools.items():
                tallies[name].append(tally)
        names = tallies.keys() | newest.listed.keys()
        sums = {name: _ToolCounts.sum(tallies[name]) for name in names}
        tools = [
            ToolFigures(
                name=name,
                listing_tokens=estimate(newest.listed[name]) if name in newest.listed else None,
                determinism=_determinism(name, tallies[name], newest, learned),
                latency_ms=sums[name].latency(),
                **sums[name].figures(),
            )
            for name in names
        ]
        tools.sort(key=lambda t: (-t.answer_tokens, -t.calls, -(t.listing_tokens or 0), t.name))
        whole = _ToolCounts.sum(sums.values())
        return ServerFigures(
            name=self._name,
            sessions=len(sessions),
            sessions_with_gaps=sum(session.has_gap for session in sessions),
            per_session=_spreads([_totals(u) if u[1:] else u[0].totals for u in self._units]),
            never_used=[tool.name for tool in tools if not tool.calls],
            tools=tools,
            failures=failures.causes(),
            latency_ms=whole.latency(),
            **whole.figures(),
        )


def _totals(sessions: Sequence[SessionCounts]) -> dict[str, int]:
    whole = _ToolCounts.sum(tool for each in sessions for tool in each.tools.values())
    listed = {name: size for each in sessions for name, size in each.listed.items()}
    return whole.figures() | {"listing_tokens": estimate(sum(listed.values()))}


def _spreads(units: list[dict[str, int]]) -> dict[str, MeanAndRange]:
    columns = {name: [unit[name] for unit in units] for name in units[0]}
    return {name: MeanAndRange(sum(v) / len(v), min(v), max(v)) for name, v in columns.items()}


def _determinism(
    name: str, tallies: list[_ToolCounts], newest: SessionCounts, learned: _Learned
) -> Determinism:
    evidence, read_only = _evidence(name, tallies), newest.read_only.get(name, False)
    determinism = Determinism(
        verdict="consistent" if evidence.same else "unknown",
        marked=name in newest.marked,
        read_only=read_only,
        same=evidence.same,
        different=evidence.different,
        sessions=len(evidence.sessions),
        contradiction=None,
    )
    if pair := evidence.contradiction:
        determinism.verdict = "varies"
        determinism.contradiction = [_place(each.session_id, each.number) for each in pair]
    elif evidence.is_enough and read_only and name in learned():
        determinism.verdict = "learned"
    return determinism


def _evidence(tool: str, tallies: list[_ToolCounts]) -> Evidence:
    """Only a tool that gave some call two answers needs a `Ledger` to weigh them in order."""
    times = Counter(chain.from_iterable(tally.answers for tally in tallies))
    if len({answer[:_KEY_BYTES] for answer in times}) == len(times):
        repeated = {answer for answer, count in times.items() if count > 1}
        sessions = {each.session_id for each in tallies if not repeated.isdisjoint(each.answers)}
        return Evidence(same=times.total() - len(times), sessions=sessions)
    ledger = Ledger()
    for each in tallies:
        for answer, secrets, number in zip(each.answers, each.secrets, each.numbers, strict=True):
            key, digest = answer[:_KEY_BYTES], AnswerDigest(answer[_KEY_BYTES:], 0, secrets)
            ledger.add(Observation(tool, key, digest, each.session_id, number))
    return ledger.tools[tool]


def _place(session_id: str, number: int | None) -> Place:
    assert number
    return Place(session_id, number - 1)
