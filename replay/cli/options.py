"""The arguments that the `replay` commands share."""

from pathlib import Path
from typing import Annotated

import typer

from recorder.log.choice import Choice

LogPath = Annotated[Path, typer.Argument(metavar="LOG", help="A log that `recorder` wrote.")]
LogOrSuite = Annotated[
    Path, typer.Argument(metavar="LOG", help="A log that `recorder` wrote, or a suite (.yaml).")
]
LogOrDefault = Annotated[
    Path | None, typer.Argument(metavar="[LOG]", help="A log. Default: that of `recorder`.")
]
SessionId = Annotated[
    str | None,
    typer.Option("--session", metavar="ID", help="Only the session whose id starts so."),
]
ServerName = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="Only the sessions of this server.")
]
RunId = Annotated[
    str | None, typer.Option("--run", metavar="ID", help="Only the run whose id starts so.")
]
Last = Annotated[bool, typer.Option("--last", help="Only the newest run.")]
Since = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Only what was active since then: 2h, 7d, 2026-05-01."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def choice_options(
    run: RunId = None,
    last: Last = False,
    since: Since = None,
    session: SessionId = None,
    name: ServerName = None,
) -> Choice:
    return Choice(session, name, run, last, since)


def no_sessions(choice: Choice) -> str:
    return (
        f"No session was active since {choice.since}."
        if choice.since
        else "The log has no sessions."
    )
