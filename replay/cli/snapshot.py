"""`replay snapshot`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recorder.cli.endpoints import upstream_options
from recorder.cli.options import with_options
from recorder.progress import working
from recorder.terminal import shell_line
from recorder.transports.connect import Upstream
from replay.cli.comparing import Junit, conclude, verify_options
from replay.cli.options import AsJson, LogOrSuite
from replay.verify import TIMEOUT_SECONDS


@with_options(upstream=upstream_options, options=verify_options)
def command(
    log: LogOrSuite,
    *,
    upstream: Upstream | None,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", metavar="FOLDER", help="Default: snapshots, here or beside a suite."),
    ] = None,
    init: Annotated[
        bool, typer.Option("--init", help="Write a first suite from the server's listing.")
    ] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Write the snapshots, and delete stale ones.")
    ] = False,
    options: dict[str, Any],
    as_json: AsJson = False,
    junit: Junit = None,
) -> None:
    """Hold each call's answer against a JSON file that you can review.

    A suite's calls all run. For a log the answers are the live server's, as in verify, or with no
    server the recorded ones. A snapshot that differs, is missing or is stale makes the exit
    status 1, unless updating.

    Example:

        replay snapshot shop.yaml --init -- python server.py
        replay snapshot shop.yaml --update
        replay snapshot session.db -- python server.py
    """
    if init:
        from replay.suites.drafts import initialise

        initialise(log, upstream, options["timeout"] or TIMEOUT_SECONDS)
        next_step = shell_line("replay", "snapshot", str(log), "--update")
        print(f"Wrote {log}. Edit its calls, then run: {next_step}")
        if not update:
            return
        upstream = None
    from replay.api import snapshot

    with working("Comparing"):
        report = snapshot(log, upstream, folder=folder, update=update, **options)
    conclude(report, as_json, junit, log)
