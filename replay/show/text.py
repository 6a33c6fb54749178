"""Timelines and tables as lines for a terminal. The same log always gives the same lines."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace
from typer import style

from recorder.terminal import counted as counted
from recorder.terminal import printable
from recorder.tokens import estimate
from replay.show.changes import Changes, fate
from replay.show.loops import Loop
from replay.show.rows import Row
from replay.show.timeline import Timeline

_CALL_WIDTH = 44
_INDENT = " " * 21
_COLOURS = {"error": "red", "refused": "red", "noted": "cyan", "unanswered": "yellow"}
_REMARKS = {outcome: f"  {style(outcome, fg=colour)}" for outcome, colour in _COLOURS.items()}
_LOOPS = {
    "repeat": "same call, same answer",
    "cycle": "going round",
    "errors": "same error",
    "varied": "same answer",
}


def _size(size: int) -> str:
    if size < 1000:
        return f"{size} B"
    return f"{size / 1e3:.1f} kB" if size < 999_950 else f"{size / 1e6:.1f} MB"


def duration(ms: float) -> str:
    if ms < 999.5:
        return f"{ms:.1f} ms" if ms < 9.95 else f"{ms:.0f} ms"
    return f"{ms / 1e3:.1f} s"


def clipped(text: str, width: int) -> str:
    text = printable(text[: width + 1])
    return text if len(text) <= width else text[: width - 3] + "..."


def table(align: str, head: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """`align` has `<` or `>` for each column."""
    from rich.cells import cell_len  # a timeline starts sooner without it

    widths = [max(map(cell_len, column)) for column in zip(head, *rows, strict=True)]

    def line(row: Sequence[str]) -> str:
        cells = (
            f"{cell:{side}{width + len(cell) - cell_len(cell)}}"
            for cell, side, width in zip(row, align, widths, strict=True)
        )
        return f"  {'  '.join(cells)}".rstrip()

    yield style(line(head), dim=True)
    yield from map(line, rows)


def _numbers(indexes: list[int]) -> str:
    """Calls as people count them, from 1: `3-16, 20`."""
    spans: list[list[int]] = []
    for index in indexes:
        if spans and spans[-1][-1] == index:
            spans[-1][1:] = [index + 1]
        else:
            spans.append([index + 1])
    shown = ", ".join("-".join(map(str, span)) for span in spans[:8])
    return shown + (", ..." if len(spans) > 8 else "")


def _outcomes(rows: Iterable[Row]) -> str:
    return ", ".join(
        counted(times, outcome) if outcome == "error" else f"{times:,} {outcome}"
        for outcome, times in Counter(row.outcome for row in rows).items()
    )


def peers(timeline: Timeline) -> dict[str, str]:
    """What the log says of the `server` and of the `client`. Either may be empty."""
    return {
        "server": timeline.start.url or shlex.join(timeline.start.command),
        "client": ", ".join(filter(None, [timeline.client, timeline.revision])),
    }


def heading(timeline: Timeline) -> Iterator[str]:
    start = timeline.start
    when = datetime.fromtimestamp(timeline.at / 1e6, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    yield style(printable(f"Session {start.id}  {start.name}  {when}"), bold=True)
    for side, who in peers(timeline).items():
        if who:
            yield f"  {side}  {clipped(who, 88)}"
    yield ""
    yield style(f"{'call':>9} {'at':>9}  {'':<{_CALL_WIDTH}} {'answer':>8} {'took':>8}", dim=True)


def _line(timeline: Timeline, row: Row, number: str, what: str) -> str:
    ms = row.duration_ms
    size = "" if ms is None else _size(row.size)
    took = duration(ms) if ms else ""  # an imported chat has no times
    at = (row.at - timeline.at) / 1e6
    call = clipped(what, _CALL_WIDTH).ljust(_CALL_WIDTH)
    return f"{number.rjust(9)} {at:8.2f}s  {call} {size.rjust(8)} {took.rjust(8)}"


def _call(row: Row) -> str:
    return f"{row.name} {row.arguments.decode(errors='replace')}"


def _actions(rows: list[Row]) -> Iterator[str]:
    for action, times in Counter(action for row in rows for action in row.actions).most_common(8):
        again = f" (x{times})" if times > 1 else ""
        yield style(
            f"{_INDENT}  {clipped(f'{action.rule}: {action.reason}', 160)}{again}", dim=True
        )


def row_lines(timeline: Timeline, row: Row) -> list[str]:
    line = _line(timeline, row, str(row.index + 1) if row.index >= 0 else "", _call(row))
    line = (line + _REMARKS.get(row.outcome, "")).rstrip()
    return [line, *_actions([row])] if row.actions else [line]


def loop_lines(timeline: Timeline, loop: Loop) -> Iterator[str]:
    rows = [timeline.calls[index] for index in loop.calls]
    what = _call(rows[0]) if loop.kind == "repeat" else " > ".join(loop.tools)
    cost = f"~{loop.wasted_tokens:,} tokens wasted, ~{loop.saved_tokens:,} saved"
    remark = style(f"x{loop.count:,}, {cost}", fg="yellow")
    size, ms = sum(row.size for row in rows), sum(row.duration_ms or 0 for row in rows)
    whole = replace(rows[0], size=size, duration_ms=ms)
    numbers = f"{rows[0].index + 1}-{rows[-1].index + 1}"
    yield f"{_line(timeline, whole, numbers, what)}  {remark}"
    detail = _outcomes(rows)
    if rows[-1].index - rows[0].index >= len(rows):
        detail += f"; calls {_numbers(loop.calls)}"
    if loop.cut_by:
        detail += f"; to cut it: {clipped(loop.cut_by, 100)}"
    yield style(f"{_INDENT}  {loop.kind} loop ({_LOOPS[loop.kind]}): {detail}", fg="yellow")
    yield from _actions(rows)


def body(timeline: Timeline, loops: list[Loop]) -> Iterator[str]:
    """Every request in order, with each loop folded into the line of its first call."""
    loop_of = {index: loop for loop in loops for index in loop.calls}
    for row in timeline.rows.values():
        loop = loop_of.get(row.index)
        if loop is None:
            yield from row_lines(timeline, row)
        elif loop.calls[0] == row.index:
            yield from loop_lines(timeline, loop)


def totals(timeline: Timeline) -> str:
    text = counted(len(timeline.calls), "tool call")
    if timeline.calls:
        tokens = estimate(sum(row.characters for row in timeline.calls))
        text += f" ({_outcomes(timeline.calls)}), ~{tokens:,} tokens of answers"
    for kind, times in sorted(timeline.others.items()):
        text += f"; {counted(times, 'line')} of {kind}"
    if timeline.exit_status is not None:
        text += f"; the server exited with status {timeline.exit_status}"
    return f"  {text}."


def verdict(timeline: Timeline) -> Iterator[str]:
    """Whether the session reproduces, and whether it is all there."""
    rerun = timeline.rerun
    for difference in rerun.differences[:10]:
        text = f"Event {difference.seq}: logged {difference.logged}; replayed {difference.replayed}"
        yield style(f"  {printable(text)}.", fg="red")
    if rerun.differences:
        yield style(f"  Diverged in {counted(len(rerun.differences), 'decision')}.", fg="red")
    elif rerun.unchecked:
        yield f"  Shown as logged, and not checked again: {rerun.unchecked}."
    elif not rerun.gaps:
        events = counted(rerun.state.seq, "event")
        yield style(f"  Replayed {events}: every decision came out the same.", fg="green")
    if rerun.taken_from_log:
        decisions = counted(len(rerun.taken_from_log), "decision")
        yield f"  Took {decisions} from the log, since a rule had read a value that is redacted."
    if rerun.gaps:
        text = f"the log has a gap at event {rerun.gaps[0]}, and nothing after it was checked"
        yield style(f"  Incomplete: {text}.", fg="red")
    if not timeline.ended:
        text = "the proxy is still running, was killed, or could not write the rest"
        yield style(f"  No end is recorded: {text}.", fg="yellow")


def what_if(recorded: Timeline, tried: Timeline, changes: Changes) -> Iterator[str]:
    if changes.first_difference is None:
        yield "  What if: this policy changes no call."
        return
    fates: dict[str, list[int]] = {}
    for index in changes.changed:
        fates.setdefault(fate(recorded.calls[index], tried.calls[index]), []).append(index)
    yield style("  What if, shown above:", bold=True)
    for what, indexes in fates.items():
        calls = counted(len(indexes), "call")
        yield f"    {calls} would have been {printable(what)}: {_numbers(indexes)}"
    saves = "saved" if changes.saved_tokens >= 0 else "cost"
    yield f"    It would have {saves} ~{abs(changes.saved_tokens):,} tokens."
    first = changes.first_difference + 1
    yield f"    The first difference is at call {first}; a real model would react from there on."
