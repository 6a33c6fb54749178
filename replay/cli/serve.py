"""`replay serve`: a recording as an MCP server."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from recorder.cli.endpoints import listen_options, upstream_options
from recorder.cli.options import policy_options, with_options
from recorder.errors import UserError
from recorder.log.choice import Choice
from recorder.overlay import Overlay
from recorder.terminal import shell_line
from recorder.transports.connect import Upstream
from recorder.transports.fronts.listening import Listen
from replay.cli.options import LogOrSuite, Maps, Unmatched, choice_options
from replay.suites import is_suite, open_recording


@with_options(
    upstream=upstream_options, choice=choice_options, listen=listen_options, overlay=policy_options
)
def command(
    log: LogOrSuite,
    *,
    upstream: Upstream | None,
    choice: Choice,
    ignore: Unmatched = None,
    maps: Maps = None,
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TOOL[:N]=KIND",
            help="Fail that tool, or its Nth call, with an error, a hang or a disconnect.",
        ),
    ] = None,
    delay: Annotated[
        str | None, typer.Option(metavar="recorded|SECONDS", help="Let answers take time.")
    ] = None,
    record_misses: Annotated[
        bool,
        typer.Option(
            "--record-misses", help="Send misses to the live server, and add them to LOG."
        ),
    ] = False,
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
        replay serve shop.yaml --fault price:1=error --delay 0.5
        replay serve session.db --record-misses -- python server.py
    """
    from replay.mock import Faults, Misses, Mock

    if is_suite(log) and record_misses:
        update = shell_line("replay", "snapshot", str(log), "--update")
        raise UserError(f"--record-misses needs a log. Add the call to {log}, then run: {update}")
    if record_misses != (upstream is not None):
        raise UserError("--record-misses and a server's command or --url go together.")
    if is_suite(log) and delay == "recorded":
        raise UserError("Snapshots keep no durations. Give --delay seconds, such as 0.5.")
    with open_recording(log) as opened, contextlib.ExitStack() as stack:
        sessions, ask_live = opened.sessions_of_one_server(choice), None
        if upstream:
            from replay.mock.live import MissRecorder

            live = MissRecorder(log, sessions[0].start.name, upstream.behind(listen))
            ask_live = stack.enter_context(live).answer
        faults, missed = Faults(fault or (), delay), Misses(misses)
        mock = Mock(opened, sessions, overlay, ignore or (), missed, maps or (), faults, ask_live)
        mock.serve(listen)
    raise typer.Exit(1 if missed else 0)
