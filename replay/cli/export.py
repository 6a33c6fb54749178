"""`replay export`: take sessions out of a log."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, Literal

import typer

from recorder.cli.quantities import moment
from recorder.errors import UserError
from recorder.progress import tracked
from replay.cli.options import LogPath, ServerName, SessionId

if TYPE_CHECKING:
    from recorder.log.reader import Log

Format = Literal["jsonl", "db"]


def command(
    log: LogPath,
    format: Annotated[
        Format | None, typer.Option(help="Default: db for -o FILE.db, else jsonl.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: standard output."),
    ] = None,
    session: SessionId = None,
    name: ServerName = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Only sessions active since then: 2h, 7d, 2026-05-01."),
    ] = None,
) -> None:
    """Write sessions as JSON lines or as a smaller log.

    `replay import` reads both back, event for event.

    Example:

        replay export session.db --session 3f2a -o bug.db
    """
    from recorder.log.reader import Log
    from replay.exporters import db
    from replay.output import replacing

    format = format or ("db" if output and output.suffix == ".db" else "jsonl")
    if format == "db" and not output:
        raise UserError("--format db needs a file to write: give -o FILE.")
    start = moment(since, "--since") if since else None
    with Log(log) as opened:
        chosen = [each.start.id for each in opened.sessions(session, name)]
        if start is not None:
            chosen = [each for each in chosen if _last_active(opened, each) >= start]
        if not output:
            return _write_lines(opened, chosen, sys.stdout.buffer)
        with replacing(output, log) as draft:
            if format == "db":
                return db.write(opened, tracked(chosen, "Exporting"), draft)
            with draft.open("wb") as file:
                _write_lines(opened, tracked(chosen, "Exporting"), file)


def _last_active(log: "Log", session_id: str) -> int:
    sql = "select at from events where session_id = ? order by seq desc limit 1"
    return max((at for (at,) in log.query(sql, [session_id])), default=0)


def _write_lines(log: "Log", session_ids: Iterable[str], file: BinaryIO) -> None:
    from replay.exporters.jsonl import lines

    for session_id in session_ids:
        file.writelines(lines(session_id, log.events(session_id)))
    file.flush()
