"""`replay stats`: figures on the tools of a log, or two sets of runs side by side."""

from functools import cache, partial
from pathlib import Path
from typing import Annotated

import typer

from recorder.cli.options import with_options
from recorder.errors import UserError
from recorder.log.choice import Choice, runs_of
from recorder.log.learning import RecentCalls
from recorder.log.reader import Log, Recorded
from recorder.places import log_path
from recorder.terminal import show
from recorder.tokens import METHOD
from replay.cli.options import AsJson, LogOrDefault, choice_options, no_sessions
from replay.output import print_json
from replay.stats import tables
from replay.stats.census import Census, SessionCounts
from replay.stats.figures import ServerFigures
from replay.summaries import summarised


@with_options(choice=choice_options)
def command(
    path: LogOrDefault = None,
    other: Annotated[
        Path | None, typer.Argument(metavar="[OTHER]", help="A second log, to compare with.")
    ] = None,
    *,
    choice: Choice,
    against: Annotated[
        str | None,
        typer.Option(metavar="NAME|ID", help="Compare with this run, session or server."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Count each tool's calls, errors, latency and tokens.

    Also shows the tools that were never used, the evidence on each tool's determinism, and
    failures grouped by cause. With a second log or --against, two sets of runs stand side by side.

    Example:

        replay stats session.db
        replay stats before.db after.db
        replay stats runs.db --name docs-v1 --against docs-v2
        replay stats --last --against 3f2a
    """
    path = log_path(path)
    with Log(path) as log:
        if other is None and against is None:
            servers = _by_server(log, log.sessions(choice))
            document: object = {"servers": servers}
            lines = [line for server in servers for line in (*tables.alone(server), "")]
            lines.append(METHOD if servers else no_sessions(choice))
        else:
            with Log(other or path) as second:
                by_run, a, b = _sides(log, second, choice, against)
                labels = _label(log, a, by_run, "--name"), _label(second, b, by_run, "--against")
                sides = _of_side(log, a, by_run), _of_side(second, b, by_run)
            document = {"a": sides[0], "b": sides[1]}
            lines = [*tables.side_by_side(labels, *sides, by_run), "", METHOD]
    if as_json:
        print_json(document)
    else:
        show(lines)


def _by_server(log: Log, sessions: list[Recorded]) -> list[ServerFigures]:
    def count(group: list[Recorded]) -> list[SessionCounts]:
        return [SessionCounts.of(each.start.id, log.events(each.start.id)) for each in group]

    counts = summarised(log, SessionCounts, [[each] for each in sessions], count)
    servers = {name: Census(name) for name in dict.fromkeys(each.start.name for each in sessions)}
    for session in sessions:
        servers[session.start.name].add(counts[session.start.id])
    with log.explained():
        learned = RecentCalls(log.connection).learned
        return [census.figures(cache(partial(learned, name))) for name, census in servers.items()]


def _of_side(log: Log, sessions: list[Recorded], by_run: bool) -> ServerFigures:
    if not by_run:
        return _by_server(log, sessions)[0]
    runs = runs_of(sessions)
    census = Census(", ".join(run.id for run in runs))
    for run in runs:
        asked: dict[str, set[bytes]] = {server: set() for server in run.servers}
        counts = (
            SessionCounts.of(start.id, log.events(start.id), f"{start.name}/", asked[start.name])
            for start in (each.start for each in run.sessions)
        )
        census.add(*counts)
    return census.figures(learned=lambda: ())


def _sides(
    log: Log, second: Log, choice: Choice, against: str | None
) -> tuple[bool, list[Recorded], list[Recorded]]:
    """Whether runs are compared rather than sessions, and the sessions of each side."""
    other = Choice(name=choice.name, last=choice.last, since=choice.since)
    if against:
        other = _meant(second, against, choice)
    b = second.sessions(other)
    taken = {each.start.id for each in b} if against and second.path == log.path else set()
    a = [each for each in log.sessions(choice) if each.start.id not in taken]
    return bool(choice.run or choice.last or other.run), a, b


def _meant(log: Log, word: str, choice: Choice) -> Choice:
    """`--against` takes a server's name, or the id of a session or of a run."""
    starts = [each.start for each in log.sessions()]
    is_run = any(start.run_id.startswith(word) for start in starts)
    if is_run and (choice.run or choice.last):
        return Choice(run=word, name=choice.name)
    if all(start.name != word for start in starts):
        if any(start.id.startswith(word) for start in starts):
            return Choice(session=word)
        if is_run or choice.run or choice.last:
            return Choice(run=word, name=choice.name)
    return Choice(name=word)


def _label(log: Log, sessions: list[Recorded], by_run: bool, option: str) -> str:
    """What to call one side of a comparison: whole runs, or the sessions of one server."""
    names = sorted({each.start.name for each in sessions})
    if not names:
        raise UserError(f"{log.path} has no sessions for one side of the comparison.")
    if by_run:
        runs = runs_of(sessions)
        which = f"run {runs[0].id}" if len(runs) == 1 else f"{len(runs):,} runs"
        return f"{which} in {log.path}"
    if len(names) > 1:
        raise UserError(
            f"{log.path} holds several servers ({', '.join(names)}). "
            f"Choose one with {option}, or compare runs with --run or --last."
        )
    which = f", session {sessions[0].start.id}" if len(sessions) == 1 else ""
    return f"{names[0]} in {log.path}{which}"
