"""`recorder demo`: the main job, on a client and a server of our own."""

from pathlib import Path
from typing import Annotated

import typer

from recorder.versions import require_recent


def command(
    db: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", dir_okay=False, help="Keep the log here. Default: a temporary file."
        ),
    ] = None,
) -> None:
    """Record a client that is stuck on one question, cut its loop, and replay the session.

    It takes a few seconds, and needs no network and no model.

    Example:

        recorder demo --db demo.db
    """
    require_recent("mcp", "The demo")
    from recorder.demo.tour import show

    raise typer.Exit(show(db))
