"""`replay diff`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recorder.cli.options import with_options
from recorder.progress import working
from replay.cli.comparing import Junit, comparison_options, conclude
from replay.cli.options import AsJson, ServerName


@with_options(options=comparison_options)
def command(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A log.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Another log, or the same one.")],
    *,
    options: dict[str, Any],
    old_session: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this session of OLD.")
    ] = None,
    new_session: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this session of NEW.")
    ] = None,
    old_run: Annotated[str | None, typer.Option(metavar="ID", help="Only this run of OLD.")] = None,
    new_run: Annotated[str | None, typer.Option(metavar="ID", help="Only this run of NEW.")] = None,
    last: Annotated[
        bool, typer.Option("--last", help="The newest run, on each side that has no run named.")
    ] = False,
    name: ServerName = None,
    as_json: AsJson = False,
    junit: Junit = None,
) -> None:
    """Compare two recordings call by call, results included.

    A time may follow the clock, and a value may differ where either log shows that it varies. The
    exit status is 1 if a call was added or removed, or if anything else differs.

    Example:

        replay diff before.db after.db
    """
    from replay.api import diff

    options |= {"old_session": old_session, "old_run": old_run, "last": last}
    options |= {"new_session": new_session, "new_run": new_run, "name": name}
    with working("Comparing"):
        report = diff(old, new, **options)
    conclude(report, as_json, junit, old)
