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
ServerName = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="Only the sessions of this server.")
]
Texts = list[str] | None
Maps = Annotated[
    Texts,
    typer.Option("--map", metavar="OLD=NEW", help="A recorded folder, and where it is here."),
]
Unmatched = Annotated[
    Texts, typer.Option(metavar="[TOOL:]PATH", help="Leave this out of matching: arguments.nonce.")
]
AsLogged = Annotated[
    bool, typer.Option("--no-redact", help="Do not redact again: write what the log holds.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def choice_options(
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="Only the run whose id starts so.")
    ] = None,
    last: Annotated[bool, typer.Option("--last", help="Only the newest run.")] = False,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Only what was active since then: 2h, 7d, 2026-05-01."),
    ] = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="Only the session whose id starts so.")
    ] = None,
    name: ServerName = None,
) -> Choice:
    return Choice(session, name, run, last, since)


def no_sessions(choice: Choice) -> str:
    if choice.since:
        return f"No session was active since {choice.since}."
    return "The log has no sessions."
