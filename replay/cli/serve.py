"""`replay serve`: a recording as an MCP server."""

from pathlib import Path
from typing import Annotated

import typer

from recorder.cli.endpoints import listen_options
from recorder.cli.options import policy_options, with_options
from recorder.log.choice import Choice
from recorder.overlay import Overlay
from recorder.transports.fronts.listening import Listen
from replay.cli.options import LogOrSuite, choice_options
from replay.suites import open_recording


@with_options(choice=choice_options, listen=listen_options, overlay=policy_options)
def command(
    log: LogOrSuite,
    *,
    choice: Choice,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Leave this out of matching, such as arguments.id."),
    ] = None,
    misses: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also append each miss here, one JSON string a line."),
    ] = None,
    listen: Listen | None,
    overlay: Overlay,
) -> None:
    """Stand in for the recorded server, to test an agent without it.

    Requests are matched by what they ask, and answered as the server answered after the same
    writes. One that the recording cannot answer gets an error, and makes the exit status 1.

    Example:

        replay serve session.db --ignore arguments.request_id
    """
    from replay.mock import Misses, Mock

    with open_recording(log) as opened:
        sessions = opened.sessions_of_one_server(choice)
        mock = Mock(opened, sessions, overlay, ignore or (), Misses(misses))
        mock.serve(listen)
    raise typer.Exit(1 if mock.misses else 0)
