"""`replay snapshot`."""

from pathlib import Path
from typing import Annotated

import typer

from recorder.cli.endpoints import upstream_options
from recorder.cli.options import with_options
from recorder.transports.connect import Upstream
from replay.cli.comparing import Allow, Ignore, Patterns, Timeout, conclude
from replay.cli.options import AsJson, LogPath, ServerName, SessionId
from replay.verify import TIMEOUT_SECONDS


@with_options(upstream=upstream_options)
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
    allow: Allow = None,
    ignore: Ignore = None,
    patterns: Patterns = None,
    timeout: Timeout = TIMEOUT_SECONDS,
    session: SessionId = None,
    name: ServerName = None,
    as_json: AsJson = False,
) -> None:
    """Hold each call's answer against a JSON file that you can review.

    The answers are the live server's, as in verify, or with no server the recorded ones. A
    snapshot that differs, is missing or is stale makes the exit status 1, unless updating.

    Example:

        replay snapshot session.db --update -- python server.py
    """
    from replay.api import snapshot

    report = snapshot(
        log, upstream, folder=folder, update=update, allow=allow or (), ignore=ignore or (),
        patterns=patterns or (), timeout=timeout, session=session, name=name,
    )  # fmt: skip
    conclude(report, as_json)
