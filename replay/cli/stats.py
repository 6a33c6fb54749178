"""`replay stats`: figures on the tools of a log, or two sets of runs side by side."""

from pathlib import Path
from typing import Annotated

import typer

from recorder.cli.options import with_options
from recorder.errors import UserError
from recorder.log.choice import Choice
from recorder.log.learning import RecentCalls
from recorder.log.reader import Log, Recorded
from recorder.places import log_path
from recorder.progress import working
from recorder.terminal import show
from recorder.tokens import METHOD
from replay.cli.options import AsJson, LogOrDefault, choice_options
from replay.output import print_json
from replay.stats import tables
from replay.stats.census import Census
from replay.stats.figures import ServerFigures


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
        typer.Option(metavar="NAME|ID", help="Compare with this server's sessions, or this one."),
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
    """
    path = log_path(path)
    with Log(path) as log, working("Counting"):
        if other is None and against is None:
            servers = [_count(log, each) for each in _by_server(log.sessions(choice))]
            document: object = {"servers": servers}
            lines = [line for server in servers for line in (*tables.alone(server), "")]
            lines.append(METHOD if servers else "The log has no sessions.")
        else:
            with Log(other or path) as second:
                b = (
                    _named(second, against)
                    if against
                    else second.sessions(Choice(name=choice.name))
                )
                a = log.sessions(choice)
                if other is None:
                    taken = {each.start.id for each in b}
                    a = [each for each in a if each.start.id not in taken]
                labels = _label(log, a, "--name"), _label(second, b, "--against")
                sides = _count(log, a), _count(second, b)
            document = {"a": sides[0], "b": sides[1]}
            lines = [*tables.side_by_side(labels, *sides), "", METHOD]
    if as_json:
        print_json(document)
    else:
        show(lines)


def _by_server(sessions: list[Recorded]) -> list[list[Recorded]]:
    servers: dict[str, list[Recorded]] = {}
    for session in sessions:
        servers.setdefault(session.start.name, []).append(session)
    return list(servers.values())


def _count(log: Log, sessions: list[Recorded]) -> ServerFigures:
    name = sessions[0].start.name
    census = Census(name)
    for session in sessions:
        census.read(session.start.id, log.events(session.start.id))
    with log.explained():
        return census.figures(RecentCalls(log.connection).learned(name))


def _named(log: Log, name_or_id: str) -> list[Recorded]:
    sessions = log.sessions()
    if any(each.start.id.startswith(name_or_id) for each in sessions):
        return [e for e in sessions if e.start.name == name_or_id] or log.sessions(
            Choice(name_or_id)
        )
    return log.sessions(Choice(name=name_or_id))


def _label(log: Log, sessions: list[Recorded], option: str) -> str:
    """What to call one side of a comparison, which must be the sessions of one server."""
    names = sorted({each.start.name for each in sessions})
    if not names:
        raise UserError(f"{log.path} has no sessions for one side of the comparison.")
    if len(names) > 1:
        raise UserError(
            f"{log.path} holds several servers ({', '.join(names)}). Choose one with {option}."
        )
    which = f", session {sessions[0].start.id}" if len(sessions) == 1 else ""
    return f"{names[0]} in {log.path}{which}"
