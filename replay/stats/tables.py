"""A server's figures as lines for a terminal, alone or beside another set of runs."""

import textwrap
from collections.abc import Iterator, Sequence

from typer import style

from recorder.terminal import counted
from replay.layout import clipped, duration, table, title
from replay.stats.failures import Failure, Place, grouped, joined
from replay.stats.figures import Latency, MeanAndRange, ServerFigures, ToolFigures

_NAME_WIDTH = 40
_CAUSE_WIDTH = 100
_CAUSES_SHOWN = 15


def _name(name: str) -> str:
    return clipped(name, _NAME_WIDTH) or "(no name)"


def _number(value: int | None) -> str:
    return "-" if value is None else f"{value:,}"


def _place(place: Place) -> str:
    return f"call {place.call + 1} of {_name(place.session)}"


def _times(latency: Latency | None) -> list[str]:
    return [duration(latency.p50), duration(latency.p95)] if latency else ["-", "-"]


def _gaps(label: str, server: ServerFigures) -> Iterator[str]:
    if server.sessions_with_gaps:
        sessions = counted(server.sessions_with_gaps, "session")
        yield style(f"  {label} has a gap in {sessions}, so calls may be missing.", fg="red")


def _more(causes: int) -> Iterator[str]:
    if causes > _CAUSES_SHOWN:
        yield f"  --json has {counted(causes - _CAUSES_SHOWN, 'more cause')}."


def _cause(failure: Failure) -> str:
    refused = "refused: " if failure.outcome == "refused" else ""
    return clipped(refused + (failure.cause or "(no text)"), _CAUSE_WIDTH)


def alone(server: ServerFigures) -> Iterator[str]:
    counts = f"{counted(server.sessions, 'session')}, {counted(server.calls, 'tool call')}"
    tokens = f"~{server.answer_tokens:,} tokens of answers"
    yield style(f"{_name(server.name)}: {counts}, {tokens}", bold=True)
    yield from _gaps("The log", server)
    if used := [tool for tool in server.tools if tool.calls]:
        yield ""
        yield from _usage(server, used)
    yield from _never_used([tool for tool in server.tools if not tool.calls])
    yield from _determinism(used)
    if failures := server.failures:
        yield from title("Failures by cause")
        rows = [
            [_number(each.count), _name(each.tool), _place(each.example_at), _cause(each)]
            for each in failures[:_CAUSES_SHOWN]
        ]
        yield from table("><<<", ["calls", "tool", "example", "cause"], rows)
        yield from _more(len(failures))


def _usage(server: ServerFigures, tools: list[ToolFigures]) -> Iterator[str]:
    rare = [count for count in ("noted", "refused", "unanswered") if getattr(server, count)]
    counts = ["calls", "errors", "repeats", *rare]
    rows = [
        [
            _name(tool.name),
            *(_number(getattr(tool, count)) for count in counts),
            *_times(tool.latency_ms),
            _number(tool.answer_tokens),
            _number(tool.listing_tokens),
        ]
        for tool in tools
    ]
    head = ["tool", *counts, "p50", "p95", "answer tokens", "listing tokens"]
    return table("<".ljust(len(head), ">"), head, rows)


def _never_used(tools: list[ToolFigures]) -> Iterator[str]:
    if tools:
        tokens = sum(tool.listing_tokens or 0 for tool in tools)
        yield from title(f"Never used: {counted(len(tools), 'tool')}, ~{tokens:,} listing tokens")
        names = ", ".join(_name(tool.name) for tool in tools)
        yield from (f"  {line}" for line in textwrap.wrap(names, 96, break_on_hyphens=False))


def _determinism(tools: list[ToolFigures]) -> Iterator[str]:
    rows = []
    for tool in tools:
        found = tool.determinism
        if found.contradiction:
            verdict = "marked deterministic, but varies" if found.marked else "varies"
            verdict += f": {' and '.join(map(_place, found.contradiction))}"
        elif found.same:
            verdict = f"consistent in {counted(found.sessions, 'session')}"
            if found.marked:
                verdict += "; marked deterministic"
            elif found.verdict == "learned":
                verdict += "; --learn would mark it"
        else:
            continue
        rows.append([_name(tool.name), _number(found.same), _number(found.different), verdict])
    if rows:
        yield from title("Determinism: the server's answers to repeated questions")
        yield from table("<>><", ["tool", "same", "other", ""], rows)


def _mean(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spread(spread: MeanAndRange) -> str:
    span = f" ({spread.min:,}-{spread.max:,})" if spread.min != spread.max else ""
    return _mean(spread.mean) + span


def _change(old: float, new: float) -> str:
    return f"{new / old - 1:+.0%}" if old and old != new else ""


def side_by_side(
    labels: Sequence[str], a: ServerFigures, b: ServerFigures, by_run: bool
) -> Iterator[str]:
    """Counts are given for one session or run, since the two sets may differ in size."""
    unit = "run" if by_run else "session"
    for letter, label, server in zip("AB", labels, (a, b), strict=True):
        counts = f"{counted(server.sessions, 'session')}, {counted(server.calls, 'tool call')}"
        yield style(f"{letter}: {clipped(label, 200)} ({counts})", bold=True)
        yield from _gaps(letter, server)
    yield from title(f"For each {unit}: mean (least-most)")
    rows = [
        [figure.replace("_", " "), _spread(old), _spread(new), _change(old.mean, new.mean)]
        for figure, old in a.per_session.items()
        if (new := b.per_session[figure]).max or old.max or figure == "calls"
    ]
    yield from table("<>>>", ["", "A", "B", "change"], rows)
    if a.calls or b.calls:
        yield from title(f"Tools: the mean for each {unit}, A / B")
        yield from _tools_beside(a, b)
    if a.failures or b.failures:
        yield from title("Failures by cause: all sessions")
        yield from _failures_beside(a, b)


def _tools_beside(*sides: ServerFigures) -> Iterator[str]:
    counts = ["calls", "errors", "repeats", "answer_tokens"]
    used = [{tool.name: tool for tool in side.tools if tool.calls} for side in sides]

    def cells(side: ServerFigures, tool: ToolFigures | None) -> list[str]:
        share = side.per_session["calls"].mean / (side.calls or 1)
        means = (getattr(tool, count) * share if tool else 0 for count in counts)
        return [*map(_mean, means), _times(tool.latency_ms if tool else None)[0]]

    rows = []
    for name in used[0] | used[1]:
        both = [cells(side, tools.get(name)) for side, tools in zip(sides, used, strict=True)]
        rows.append([_name(name), *map(" / ".join, zip(*both, strict=True))])
    return table("<>>>>>", ["tool", "calls", "errors", "repeats", "answer tokens", "p50"], rows)


def _failures_beside(a: ServerFigures, b: ServerFigures) -> Iterator[str]:
    causes = grouped([*a.failures, *b.failures])
    of_a = set(map(id, a.failures))
    rows = []
    for group in causes[:_CAUSES_SHOWN]:
        whole = joined(group)
        in_a = sum(each.count for each in group if id(each) in of_a)
        rows.append([_number(in_a), _number(whole.count - in_a), _name(whole.tool), _cause(whole)])
    yield from table(">><<", ["A", "B", "tool", "cause"], rows)
    yield from _more(len(causes))
