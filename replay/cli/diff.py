"""`replay diff`."""

from pathlib import Path
from typing import Annotated

import typer

from recorder.progress import working
from replay.cli.comparing import Ignore, Patterns, conclude
from replay.cli.options import AsJson, ServerName


def command(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A log.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Another log, or the same one.")],
    ignore: Ignore = None,
    patterns: Patterns = None,
    old_session: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this session of OLD.")
    ] = None,
    new_session: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this session of NEW.")
    ] = None,
    old_run: Annotated[str | None, typer.Option(metavar="ID", help="Only this run of OLD.")] = None,
    new_run: Annotated[str | None, typer.Option(metavar="ID", help="Only this run of NEW.")] = None,
    name: ServerName = None,
    as_json: AsJson = False,
) -> None:
    """Compare two recordings call by call, results included.

    Timestamps, UUIDs, temp paths and minted ids may differ. The exit status is 1 if a call was
    added, removed or changed.

    Example:

        replay diff before.db after.db
    """
    from replay.api import diff

    with working("Comparing"):
        report = diff(
            old,
            new,
            ignore=ignore or (),
            patterns=patterns or (),
            old_session=old_session,
            new_session=new_session,
            old_run=old_run,
            new_run=new_run,
            name=name,
        )
    conclude(report, as_json)
