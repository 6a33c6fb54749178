"""`recorder approve`: confirm a call that the client could not, or did not, get a yes for."""

import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from recorder.errors import UserError
from recorder.log.choice import Choice
from recorder.places import log_path
from recorder.terminal import printable, show

_LATEST_WAITING = """
    select json_extract(body, '$.ticket'), json_extract(body, '$.prompt'), session_id from events
    where kind = 'decision' and action = 'asked'
      and (? is null or json_extract(body, '$.ticket') = ?)
    order by rowid desc limit 1
"""


def command(
    ticket: Annotated[
        str | None,
        typer.Argument(
            metavar="[TICKET]", help="From the refusal. Default: the last refused call."
        ),
    ] = None,
    db: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The log that the proxy records into.")
    ] = None,
) -> None:
    """Show a call that waits for confirmation, and allow it once.

    It needs a yes at a terminal. The same call then runs if it is made again within 15 minutes.

    Example:

        recorder approve 3f2a9c41d07b --db session.db
    """
    from recorder import host
    from recorder.log.reader import Log

    if not sys.stdin.isatty():
        raise UserError("approve needs a yes at a terminal, and its input is not one.")
    path = log_path(db)
    with Log(path) as log:
        found = log.query(_LATEST_WAITING, [ticket] * 2)
        if not found or not re.fullmatch(r"[0-9a-f]+", found[0][0]):
            which = f"with the ticket {ticket}" if ticket else "at all"
            raise UserError(f"{path} has no call that waits for approval {which}.")
        ticket, prompt, session_id = found[0]
        start = log.sessions(Choice(session_id))[0].start
    lines = [f"Server: {start.url or shlex.join(start.command)}", *prompt.expandtabs().split("\n")]
    show([*map(printable, lines), ""])
    if not typer.confirm("Allow this call once?"):
        raise typer.Exit(1)
    try:
        host.approve(path.resolve(), ticket)
    except OSError as error:
        raise UserError(f"Cannot write beside {path}: {error.strerror}.") from error
    show(["Allowed. Have the model make the same call again."])
