"""The loops among some calls: which calls, what they cost, and what would have cut them."""

from collections import defaultdict
from collections.abc import Hashable

from msgspec import Struct

from recorder.core.loops import REPEATS, WINDOW, LoopKind, Progress, Verdict
from recorder.core.recent import remember
from recorder.policy import Repeats
from recorder.protocol.answers import AnsweredCall
from recorder.tokens import estimate
from replay.show.rows import Row

_STOP_AFTER = 5


class Loop(Struct):
    kind: LoopKind
    tools: list[str]
    count: int
    wasted_tokens: int
    """The arguments that the model wrote again, and the full answers that it was given again."""
    saved_tokens: int
    """The full answers that notes stood in for, less the notes."""
    calls: list[int]
    """The `index` of each row."""
    cut_by: str | None
    """An option that is safe for these calls, was not on, and would have stepped in."""


class _Streak(Struct, eq=False):
    """The calls of one of the detector's counts."""

    rows: list[Row]
    first: AnsweredCall
    is_loop: bool = False
    paid_off: bool = False
    """The very next call asked the same again and got news, so this was a wait."""


class _Recent(Struct, gc=False):
    row: Row
    verdict: Verdict
    repeats: _Streak | None = None
    varied: _Streak | None = None
    is_tentative: bool = False
    """Its streak begins with a call from before the count started anew, as a cycle's may."""


class _Streaks:
    def __init__(self) -> None:
        self.progress = Progress()
        self.repeats: list[_Streak] = []
        self.varied: list[_Streak] = []
        self._recent: dict[int, _Recent] = {}

    def add(self, row: Row, verdict: Verdict) -> None:
        this = _Recent(row, verdict)
        if verdict.repeats is not None:
            before = self._recent[verdict.repeats]
            this.repeats = before.repeats = before.repeats or _started(self.repeats, before)
            if before.is_tentative and verdict.times <= before.verdict.times + 1:
                del this.repeats.rows[0]  # the count did start anew
            before.is_tentative = False
            this.repeats.rows.append(row)
            this.repeats.is_loop |= verdict.is_repeat_loop
        elif verdict.restarts is not None and not self._recent[verdict.restarts].repeats:
            this.repeats = _started(self.repeats, self._recent[verdict.restarts])
            this.repeats.rows.append(row)
            this.is_tentative = True
        if verdict.follows is not None:
            before = self._recent[verdict.follows]
            this.varied = before.varied = before.varied or _started(self.varied, before)
            this.varied.rows.append(row)
            this.varied.is_loop |= verdict.is_varied_loop
        if verdict.advances_on is not None and verdict.call.nature != "failure":
            streak, last = (
                self._recent[verdict.advances_on].repeats,
                self._recent[verdict.number - 1],
            )
            if streak and last.repeats:
                streak.paid_off = True
        remember(self._recent, verdict.number, this, WINDOW + 1)
        self.progress.add(verdict)


def _started(streaks: list[_Streak], first: _Recent) -> _Streak:
    streaks.append(_Streak([first.row], first.verdict.call))
    return streaks[-1]


class LoopFinder:
    """Takes calls in the order of their answers. They may come from several sessions."""

    def __init__(self) -> None:
        self._conversations: defaultdict[Hashable, _Streaks] = defaultdict(_Streaks)

    def add(self, conversation: Hashable, row: Row, call: AnsweredCall, is_heard: bool) -> None:
        """A repeat that the proxy answered without hearing the server goes on that count."""
        found = self._conversations[conversation]
        if not is_heard and (same := found.progress.would_repeat(call)):
            call = same.call.again(call)
        found.add(row, found.progress.judge(call))

    def loops(self, policy: Repeats) -> list[Loop]:
        """In the order in which they began. Each call is in one loop at most."""
        loops = []
        for conversation in self._conversations.values():
            taken: set[int] = set()
            for streaks in _interleaved(conversation.repeats):
                taken.update(row.index for streak in streaks for row in streak.rows)
                if not _was_a_wait(streaks):
                    loops.append(_loop("cycle" if streaks[1:] else "repeat", streaks, policy))
            for streak in conversation.varied:
                rows = [row for row in streak.rows if row.index not in taken]
                if streak.is_loop and len(rows) >= REPEATS:
                    kind: LoopKind = "errors" if streak.first.nature == "failure" else "varied"
                    loops.append(_loop(kind, [_Streak(rows, streak.first)], policy))
        return sorted(loops, key=lambda loop: loop.calls[0])


def _interleaved(streaks: list[_Streak]) -> list[list[_Streak]]:
    """Each loop of one call, with the other repeats that begin before it is over."""
    groups: list[list[_Streak]] = []
    end = -1
    for streak in sorted(streaks, key=lambda streak: streak.rows[0].index):
        if streak.rows[0].index < end:
            groups[-1].append(streak)
        elif streak.is_loop:
            groups.append([streak])
        if streak.is_loop:
            end = max(end, streak.rows[-1].index)
    return groups


def _was_a_wait(streaks: list[_Streak]) -> bool:
    """Polling that paid off is no loop, unless the proxy has stepped in."""
    rows = (row for streak in streaks for row in streak.rows)
    return any(streak.paid_off for streak in streaks) and not any(map(_was_told, rows))


def _was_told(row: Row) -> bool:
    return row.outcome == "noted" or bool(row.rules_that("warned"))


def _loop(kind: LoopKind, streaks: list[_Streak], policy: Repeats) -> Loop:
    owners = {row.index: streak for streak in streaks for row in streak.rows}
    rows = sorted((row for streak in streaks for row in streak.rows), key=lambda row: row.index)
    again = [row for streak in streaks for row in streak.rows[1:]]
    wasted = sum(row.characters for row in again if row.outcome != "noted" or row.is_appended)
    wasted += sum(row.sent for row in again)
    period = _period([owners[row.index] for row in rows])
    first_round = rows[:period] if period else [streak.rows[0] for streak in streaks]
    return Loop(
        kind=kind,
        tools=[row.name for row in first_round],
        count=len(rows),
        wasted_tokens=estimate(wasted),
        saved_tokens=estimate(sum(max(0, row.saved) for row in rows)),
        calls=[row.index for row in rows],
        cut_by=_option(kind, streaks, rows, policy),
    )


def _period(order: list[_Streak]) -> int | None:
    """How many calls make a round, if they keep one order."""
    lengths = range(1, min(WINDOW, len(order) - 1) + 1)
    return next((length for length in lengths if order[length:] == order[:-length]), None)


def _option(kind: LoopKind, streaks: list[_Streak], rows: list[Row], policy: Repeats) -> str | None:
    if not any(map(_was_told, rows)):
        return None if policy.warns else "--warn-loops"
    # A refusal would drop a write that the model may mean, such as one more press of a key.
    writes = any(each.first.may_write and each.first.nature != "failure" for each in streaks)
    went_on = len(rows) - len(streaks) >= _STOP_AFTER
    if kind in ("repeat", "cycle") and went_on and not writes and policy.stop_after is None:
        return f"--stop-after {_STOP_AFTER}"
    return None
