"""Timelines as lines for a terminal. The same log always gives the same lines."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace
from typer import style

from recorder.protocol.revisions import HANDSHAKES
from recorder.terminal import counted, printable
from recorder.tokens import CHARACTERS_PER_TOKEN, estimate
from replay.layout import clipped, duration, size, when
from replay.show.changes import Changes, fate
from replay.show.loops import Loop
from replay.show.rows import ARGUMENT_BYTES, Row, Words
from replay.show.run import RunTimeline
from replay.show.timeline import Timeline

METHOD = (
    f"Tokens are estimates: one for every {CHARACTERS_PER_TOKEN} characters. Wasted: a loop's "
    "arguments and answers after its first round."
)

_CALL_WIDTH = 44
_SERVER_WIDTH = 16
_SETTING_UP = {*HANDSHAKES, "ping", "logging/setLevel", "subscriptions/listen"}
_STOPPED = (130, 143)  # by SIGINT or SIGTERM, which is how apps end their servers
_INDENT = " " * 21
_COLOURS = {"error": "red", "refused": "red", "noted": "cyan", "unanswered": "yellow"}
_REMARKS = {outcome: f"  {style(outcome, fg=colour)}" for outcome, colour in _COLOURS.items()}
_LOOPS = {
    "repeat": "same call, same answer",
    "cycle": "going round",
    "errors": "same error",
    "varied": "same answer",
}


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
    if timeline.is_transcript:
        return {"server": "", "client": ""}
    return {
        "server": timeline.start.url or shlex.join(timeline.start.command),
        "client": ", ".join(filter(None, [timeline.client, timeline.revision])),
    }


def heading(run: RunTimeline) -> Iterator[str]:
    first = run.timelines[0]
    if len(run.timelines) == 1:
        title, about = f"Session {first.start.id}  {first.start.name}", peers(first)
        about["run   "] = first.start.run or ""
    else:
        sessions = Counter(sorted(each.start.name for each in run.timelines))
        servers = (name if n == 1 else f"{name} ({n:,} sessions)" for name, n in sessions.items())
        client = next(
            filter(None, (peers(each)["client"] for each in run.timelines if each.client)), ""
        )
        title, about = f"Run {run.id}", {"servers": ", ".join(servers), "client ": client}
    yield style(printable(f"{title}  {when(run.at)}"), bold=True)
    for side, who in about.items():
        if who:
            yield f"  {side}  {clipped(who, 88)}"
    yield ""
    blank = " " * (len(_server(run, "")) + _CALL_WIDTH)
    yield style(f"{'call':>9} {'at':>9}  {blank} {'answer':>8} {'took':>8}", dim=True)


def _server(run: RunTimeline, name: str) -> str:
    """A column that only a run of several servers has."""
    if len(run.servers) == 1:
        return ""
    width = min(max(map(len, run.servers)), _SERVER_WIDTH)
    return clipped(name, _SERVER_WIDTH).ljust(width + 2)


def _line(run: RunTimeline, row: Row, number: str, what: str) -> str:
    ms = row.duration_ms
    answer = "" if ms is None else size(row.size)
    took = duration(ms) if ms else ""  # an imported chat has no times
    at = (row.at - run.at) / 1e6
    call = _server(run, run.start_of(row).name) + clipped(what, _CALL_WIDTH).ljust(_CALL_WIDTH)
    return f"{number.rjust(9)} {at:8.2f}s  {call} {answer.rjust(8)} {took.rjust(8)}"


def _call(row: Row) -> str:
    """Arguments that do not fit lose their middle, since the end of a path tells the most."""
    name, arguments = printable(row.name), printable(row.arguments.decode(errors="replace"))
    room = _CALL_WIDTH - len(name) - len(" ...")
    if len(arguments) > room + 3 and room >= 20 and len(row.arguments) < ARGUMENT_BYTES:
        arguments = f"{arguments[: room // 3]}...{arguments[room // 3 - room :]}"
    return f"{name} {arguments}"


def _actions(rows: list[Row]) -> Iterator[str]:
    for action, times in Counter(action for row in rows for action in row.actions).most_common(8):
        again = f" (x{times})" if times > 1 else ""
        yield style(
            f"{_INDENT}  {clipped(f'{action.rule}: {action.reason}', 160)}{again}", dim=True
        )


def row_lines(run: RunTimeline, row: Row) -> list[str]:
    line = _line(run, row, str(row.index + 1) if row.index >= 0 else "", _call(row))
    line = (line + _REMARKS.get(row.outcome, "")).rstrip()
    return [line, *_actions([row])] if row.actions else [line]


def loop_name(run: RunTimeline, loop: Loop) -> str:
    return _call(run.calls[loop.calls[0]]) if loop.kind == "repeat" else " > ".join(loop.tools)


def loop_lines(run: RunTimeline, loop: Loop) -> Iterator[str]:
    rows, servers = [run.calls[index] for index in loop.calls], run.servers_in(loop)
    cost = f"~{loop.wasted_tokens:,} tokens wasted, ~{loop.saved_tokens:,} saved"
    remark = style(f"x{loop.count:,}, {cost}", fg="yellow")
    answers, ms = sum(row.size for row in rows), sum(row.duration_ms or 0 for row in rows)
    whole = replace(rows[0], size=answers, duration_ms=ms)
    numbers = f"{rows[0].index + 1}-{rows[-1].index + 1}"
    yield f"{_line(run, whole, numbers, loop_name(run, loop))}  {remark}"
    if loop.tools[1:] and len(name := loop_name(run, loop)) > _CALL_WIDTH:
        yield f"{_INDENT}  {clipped(name, 400)}"
    detail = _outcomes(rows)
    if len(servers) > 1:
        detail += f"; over {clipped(', '.join(servers), 60)}"
    if rows[-1].index - rows[0].index >= len(rows):
        detail += f"; calls {_numbers(loop.calls)}"
    if loop.cut_by:
        detail += f"; to cut it: {clipped(loop.cut_by, 100)}"
    yield style(f"{_INDENT}  {loop.kind} loop ({_LOOPS[loop.kind]}): {detail}", fg="yellow")
    yield from _actions(rows)


def body(run: RunTimeline, loops: list[Loop]) -> Iterator[str]:
    """Every request in order, with each loop folded into the line of its first call."""
    loop_of = {index: loop for loop in loops for index in loop.calls}
    calls = 0
    for entry in run.entries:
        if isinstance(entry, Words):
            is_folded = calls in loop_of and loop_of[calls].calls[0] != calls
            if entry.role != "assistant" or not is_folded:
                words = clipped(f"{entry.role}: {entry.text}", 79)
                yield style(f"{_INDENT}{words}", bold=entry.role == "user", italic=True)
            continue
        calls += entry.index >= 0
        loop = loop_of.get(entry.index)
        if loop is None and not is_left_out(run, entry):
            yield from row_lines(run, entry)
        elif loop and loop.calls[0] == entry.index:
            yield from loop_lines(run, loop)


def is_left_out(run: RunTimeline, row: Row) -> bool:
    """Over many sessions, handshakes and listings that went well would bury the calls."""
    if row.index >= 0 or (len(run.timelines) == 1 and not run.timelines[0].is_transcript):
        return False
    if row.outcome != "answered":
        return row.name == "server/discover"  # a probe, which a legacy server refuses
    return row.name in _SETTING_UP or row.name.endswith("/list")


def totals(run: RunTimeline) -> str:
    text = counted(len(run.calls), "tool call")
    if run.calls:
        tokens = estimate(sum(row.characters for row in run.calls))
        text += f" ({_outcomes(run.calls)}), ~{tokens:,} tokens of answers"
    for kind, times in sorted(sum((each.others for each in run.timelines), Counter()).items()):
        text += f"; {counted(times, 'line')} of {kind}"
    if len(run.timelines) == 1 and run.timelines[0].exit_status is not None:
        return f"  {text}; the server exited with status {run.timelines[0].exit_status}."
    failed = {(each.start.name, each.exit_status) for each in run.timelines if each.exit_status}
    failed = {(name, status) for name, status in failed if status not in _STOPPED}
    for name, status in sorted(failed):
        text += f"; {clipped(name, 40)} exited with status {status}"
    return f"  {text}."


def verdicts(run: RunTimeline) -> Iterator[str]:
    """One line for all the sessions that are whole and reproduce, and the verdict of each other."""
    if len(run.timelines) == 1:
        yield from verdict(run.timelines[0])
        return
    good: list[int] = []
    others: dict[tuple[str, ...], list[str]] = {}
    for each in run.timelines:
        if (
            each.reproduces
            and each.ended
            and not (each.rerun.unchecked or each.rerun.taken_from_log)
        ):
            good.append(each.rerun.state.seq)
        else:
            others.setdefault(tuple(verdict(each)), []).append(
                f"{each.start.id} ({each.start.name})"
            )
    if good:
        events = f"{counted(sum(good), 'event')} of {counted(len(good), 'session')}"
        yield style(f"  Replayed {events}: every decision came out the same.", fg="green")
    for lines, sessions in others.items():
        yield f"  Session {clipped(', '.join(sessions), 88)}:"
        yield from (f"  {line}" for line in lines)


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


def what_if(recorded: RunTimeline, tried: RunTimeline, changes: Changes) -> Iterator[str]:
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
