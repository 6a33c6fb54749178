"""A session's loops: which calls, what they cost, and what would have cut them."""

import glob
import shlex
from collections.abc import Container, Mapping

from msgspec import Struct

from recorder.core.loops import TIMES, Finding, LoopKind
from recorder.core.state import State
from recorder.tokens import estimate
from replay.show.rows import Row

_PRECEDENCE: dict[LoopKind, int] = {"cycle": 0, "repeat": 1, "errors": 2}


class Loop(Struct):
    kind: LoopKind
    tools: list[str]
    count: int
    wasted_tokens: int
    """The full answers that the model was given again."""
    saved_tokens: int
    """The full answers that notes stood in for, less the notes."""
    calls: list[int]
    """Indexes into the session's tool calls."""
    cut_by: str | None
    """The option that would have cut the loop; None if the proxy stepped in, or none would."""


class _Joined(Struct):
    """Overlapping findings of one kind."""

    kind: LoopKind
    period: int
    seqs: set[int] = set()


class LoopFinder:
    """Joins findings that overlap, since each one reaches back only a few calls."""

    def __init__(self) -> None:
        self._found: list[_Joined] = []
        self._found_with: dict[tuple[LoopKind, int], _Joined] = {}

    def add(self, finding: Finding) -> None:
        kind = finding.kind
        joined = self._found_with.get((kind, finding.steps[-2].seq))
        if joined is None or joined.period != finding.period:
            joined = _Joined(kind, finding.period)
            self._found.append(joined)
        for step in finding.steps:
            joined.seqs.add(step.seq)
            self._found_with[kind, step.seq] = joined

    def loops(
        self, rows: Mapping[int, Row], calls: list[Row], state: State, varying: Container[str]
    ) -> list[Loop]:
        """In the order in which they began. Each call is in one loop at most.

        `varying` are the tools that gave one call two answers. A note on those could be stale.
        """
        taken: set[int] = set()
        loops = []
        for joined in sorted(self._found, key=lambda joined: _PRECEDENCE[joined.kind]):
            own = [rows[seq] for seq in sorted(joined.seqs - taken)]
            if len(own) >= TIMES:
                taken |= joined.seqs
                if joined.kind == "errors" or not _was_a_wait(own, calls):
                    loops.append(_loop(joined, own, _option(joined, own, state, varying)))
        return sorted(loops, key=lambda loop: loop.calls[0])


def _was_a_wait(rows: list[Row], calls: list[Row]) -> bool:
    """Whether the very next call asked the same again and got news: the polling paid off."""
    following = rows[-1].index + 1
    if following == len(calls) or any(row.outcome == "noted" for row in rows):
        return False
    after = calls[following]
    before = {row.answer for row in rows if after.repeat_of in (row.index, row.repeat_of)}
    is_answer = after.repeat_of is not None and after.outcome == "answered"
    return is_answer and bool(before) and after.answer not in before


def _loop(joined: _Joined, rows: list[Row], option: str | None) -> Loop:
    again = rows[joined.period :]
    wasted = sum(row.characters for row in again if row.outcome != "noted" or row.is_appended)
    return Loop(
        kind=joined.kind,
        tools=[row.name for row in rows[: joined.period]],
        count=len(rows),
        wasted_tokens=estimate(wasted),
        saved_tokens=estimate(sum(row.saved for row in rows)),
        calls=[row.index for row in rows],
        cut_by=option,
    )


def _option(joined: _Joined, rows: list[Row], state: State, varying: Container[str]) -> str | None:
    if any(row.outcome == "noted" or row.rules_that("warned") for row in rows):
        return "--single-client" if rows[-1].is_appended else None
    if joined.kind != "repeat" or rows[0].outcome != "answered":
        return "--warn-loops"
    tool = state.tool(rows[0].name)
    if tool.name in varying:
        return None
    if not state.is_claimed(tool):
        return f"--deterministic {shlex.quote(glob.escape(tool.name))}"
    return None if state.start.policy.repeats.notes else "--notes"
