"""A log of many sessions on one screen: its costliest loops and its newest runs."""

import re
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct
from typer import style

from recorder.log.choice import RecordedRun
from recorder.log.reader import Log, Recorded
from recorder.terminal import counted, printable, shell_line
from replay.layout import clipped, size, table, title, when
from replay.show import text
from replay.show.run import RunTimeline
from replay.summaries import summarised

_LOOPS_SHOWN = 5
_RUNS_SHOWN = 6
_BROKEN_SHOWN = 3
_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")


class LoopSummary(Struct, array_like=True, gc=False):
    at: int
    what: str
    count: int
    wasted_tokens: int


class SessionSummary(Struct, array_like=True, gc=False):
    """It holds no text of another session, so that pruning one leaves none of its text."""

    calls: int
    errors: int
    reproduces: bool
    client: str | None
    prompt: str | None
    loops: list[LoopSummary]
    """The run's loops that begin in this session."""


class Overview:
    def __init__(self, log: Log, runs: list[RecordedRun], server: str | None) -> None:
        """`server` is the name that the runs have been narrowed to, if any."""
        self._log, self._runs = log, runs
        groups = [run.sessions for run in runs]
        self._summaries = summarised(log, SessionSummary, groups, self._summarise, server)
        self.broken = [id_ for id_, each in self._summaries.items() if not each.reproduces]
        """The sessions that diverged or have a gap."""
        self.looping = [run for run in runs if any(each.loops for each in self._of(run))]
        self.worth_opening = [
            run for run in runs if any(each.loops or not each.reproduces for each in self._of(run))
        ]

    def _of(self, run: RecordedRun) -> list[SessionSummary]:
        return [self._summaries[each.start.id] for each in run.sessions]

    def _summarise(self, sessions: list[Recorded]) -> list[SessionSummary]:
        run = RunTimeline.of(self._log, sessions)
        summaries = [
            SessionSummary(
                calls=len(timeline.calls),
                errors=sum(row.outcome == "error" for row in timeline.calls),
                reproduces=timeline.reproduces,
                client=timeline.client and clipped(timeline.client, 80),
                prompt=next((each.text for each in timeline.said if each.role == "user"), None),
                loops=[],
            )
            for timeline in run.timelines
        ]
        for loop in run.loops():
            first, what = run.calls[loop.calls[0]], clipped(text.loop_name(run, loop), 80)
            summary = LoopSummary(first.at, what, loop.count, loop.wasted_tokens)
            summaries[first.session].loops.append(summary)
        return summaries

    def lines(self, command: str) -> Iterator[str]:
        """`command` is `replay`, with the log if the user has to name it."""
        calls = sum(each.calls for each in self._summaries.values())
        counts = {"run": len(self._runs), "session": len(self._summaries), "tool call": calls}
        held = ", ".join(counted(number, noun) for noun, number in counts.items())
        on_disk = size(self._log.path.stat().st_size if self._log.path.exists() else 0)
        yield style(printable(f"{held} in {self._log.path} ({on_disk})"), bold=True)
        yield from self._loop_lines(command)
        yield from self._run_lines(command)
        if self.broken:
            some = ", ".join(self.broken[-_BROKEN_SHOWN:])
            sessions = counted(len(self.broken), "session")
            yield style(
                printable(f"Diverged or with a gap: {sessions} (--session): {some}"), fg="red"
            )
        yield "Narrow this with --since 1d. See also --loops, --all, and --run ID --call N."

    def _loop_lines(self, command: str) -> Iterator[str]:
        loops = [(loop, run) for run in self.looping for of in self._of(run) for loop in of.loops]
        loops.sort(key=lambda pair: (-pair[0].wasted_tokens, -pair[0].at))
        yield from _title("Costliest loops", _LOOPS_SHOWN, len(loops))
        rows = [
            [
                _day(loop.at),
                clipped(loop.what, 44),
                f"{loop.count:,}",
                f"~{loop.wasted_tokens:,}",
                self._opening(command, run),
            ]
            for loop, run in loops[:_LOOPS_SHOWN]
        ]
        if rows:
            yield from table("<<>><", ["UTC", "loop", "calls", "wasted", "open with"], rows)

    def _run_lines(self, command: str) -> Iterator[str]:
        runs = [run for run in self._runs if any(each.calls for each in self._of(run))]
        yield from _title("Newest runs with tool calls", _RUNS_SHOWN, len(runs))
        rows = []
        for run in reversed(runs[-_RUNS_SHOWN:]):
            own = self._of(run)
            prompt = next((f'"{each.prompt}"' for each in own if each.prompt), None)
            client = next((f"{each.client}: " for each in own if each.client), "")
            figures = zip(*((e.calls, e.errors, len(e.loops)) for e in own), strict=True)
            rows.append(
                [
                    _day(run.at),
                    clipped(prompt or client + ", ".join(run.servers), 38),
                    *(f"{sum(each):,}" for each in figures),
                    self._opening(command, run),
                ]
            )
        if rows:
            yield from table(
                "<<>>><", ["UTC", "run", "calls", "errors", "loops", "open with"], rows
            )
        yield ""

    def _opening(self, command: str, run: RecordedRun) -> str:
        """A UUID is cut short where its start is enough."""
        short = run.id
        if _UUID.fullmatch(run.id) and sum(id_[:8] == run.id[:8] for id_ in self._ids) == 1:
            short = run.id[:8]
        return printable(f"{command} --run {shell_line(short)}")

    @cached_property
    def _ids(self) -> list[str]:
        return [run.id for run in self._log.runs()]


def _title(what: str, shown: int, total: int) -> list[str]:
    if total > shown:
        return title(f"{what} ({shown} of {total:,})")
    return title(what if total else f"{what}: none")


def _day(at: int) -> str:
    return when(at)[5:16]
