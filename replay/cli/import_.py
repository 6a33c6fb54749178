"""`replay import`: bring sessions into a log."""

from pathlib import Path
from typing import Annotated

import typer

from recorder.cli.options import NoRedact
from recorder.errors import UserError
from recorder.log.key import key
from recorder.places import log_path
from recorder.progress import tracked
from recorder.terminal import printable
from replay.importers.files import frames
from replay.importers.merge import import_setup, merge


def command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Each is known by its content.")
    ],
    db: Annotated[
        Path | None,
        typer.Option(metavar="LOG", help="The log. Default: RECORDER_DB, or the state folder's."),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The server's name, for other tools' files."),
    ] = None,
    no_redact: NoRedact = False,
) -> None:
    """Add exports, logs, recordings and chat transcripts to a log.

    Reads what `replay export` writes, other logs, the recordings of mcp-cassette and mcp-recorder,
    and OpenAI-style chats. Importing a file again adds nothing. If any file is bad, nothing is
    imported.

    Example:

        replay import laptop.db ci.jsonl chat.json --db team.db
    """
    log = log_path(db)
    setup = import_setup(name, None if no_redact else key())
    try:
        merged = merge(
            (f for file in tracked(files, "Importing") for f in frames(file, setup)), log
        )
    except UserError as error:
        raise UserError(f"{error} Nothing was imported.") from error
    parts = [f"Sessions: {merged.new:,} new"]
    parts += [f"{merged.extended:,} extended"] if merged.extended else []
    parts += [f"{merged.known:,} already there"] if merged.known else []
    print(printable(f"{', '.join(parts)}. Tool calls added to {log}: {merged.calls:,}."))
