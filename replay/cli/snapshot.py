"""`replay snapshot`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recorder.cli.endpoints import upstream_options
from recorder.cli.options import with_options
from recorder.progress import working
from recorder.transports.connect import Upstream
from replay.cli.comparing import conclude, verify_options
from replay.cli.options import AsJson, LogPath


@with_options(upstream=upstream_options, options=verify_options)
def command(
    log: LogPath,
    *,
    upstream: Upstream | None,
    folder: Annotated[
        Path, typer.Option("--dir", metavar="FOLDER", help="Where the snapshots are.")
    ] = Path("snapshots"),
    update: Annotated[
        bool, typer.Option("--update", help="Write the snapshots, and delete stale ones.")
    ] = False,
    options: dict[str, Any],
    as_json: AsJson = False,
) -> None:
    """Hold each call's answer against a JSON file that you can review.

    The answers are the live server's, as in verify, or with no server the recorded ones. A
    snapshot that differs, is missing or is stale makes the exit status 1, unless updating.

    Example:

        replay snapshot session.db --update -- python server.py
    """
    from replay.api import snapshot

    with working("Comparing"):
        report = snapshot(log, upstream, folder=folder, update=update, **options)
    conclude(report, as_json)
