"""`recorder prune`: keep a log small."""

import re
from datetime import datetime
from typing import Annotated

import typer
from rich.filesize import decimal

from recorder.cli.options import LogFile
from recorder.errors import UserError
from recorder.places import log_path
from recorder.progress import working
from recorder.quantities import moment, size
from recorder.terminal import counted, printable


def command(
    db: LogFile = None,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Sessions not active since then: 30d, 2026-05-01."),
    ] = None,
    max_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="The oldest sessions, until the log fits: 500MB."),
    ] = None,
    session: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="The session whose id starts so.")
    ] = None,
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="The run whose id starts so.")
    ] = None,
    last: Annotated[bool, typer.Option("--last", help="The newest run.")] = False,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Spare all other servers.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the sessions, and remove nothing.")
    ] = False,
) -> None:
    """Remove sessions from a log by age, size or id.

    Sessions go whole, and the file shrinks. Proxies may keep running: their sessions stay.

    Example:

        recorder prune --older-than 30d --max-size 500MB
    """
    from recorder.log.prune import Criteria, plan, prune

    if not (older_than or max_size or session or run or last) or "" in (session or ()):
        raise UserError("Say what to remove: --older-than, --max-size, --run ID or --session ID.")
    if re.fullmatch(r"([12]?\d|36) ?m", older_than or ""):
        raise UserError(f"--older-than {older_than} would be minutes. Give months as days: 180d.")
    log = log_path(db)
    before = moment(older_than, "--older-than") if older_than else None
    limit = size(max_size, "--max-size") if max_size else None
    criteria = Criteria(session or (), before, limit, name, run, last)
    with working("Pruning"):
        result = plan(log, criteria) if dry_run else prune(log, criteria)
    if dry_run:
        for each in result.removed:
            when = datetime.fromtimestamp(each.last_at // 10**6)
            print(printable(f"{each.id}  last active {when}  {each.name}"))
    verb = "Would remove" if dry_run else "Removed"
    summary = f"{verb} {counted(len(result.removed), 'session')}."
    if result.running:
        summary += f" Kept {counted(len(result.running), 'session')} that may still be running."
    file_size = log.stat().st_size
    summary += f" {log} takes {decimal(file_size)}"
    if not dry_run and limit is not None and file_size > limit:
        summary += ", which is still over the limit"
    print(printable(f"{summary}."))
