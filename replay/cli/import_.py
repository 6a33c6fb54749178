"""`replay import`: bring sessions into a log."""

from pathlib import Path
from typing import Annotated

import typer

from recorder.cli.options import NoRedact
from recorder.errors import UserError
from recorder.log.key import key
from recorder.places import log_path
from recorder.progress import tracked
from recorder.quantities import moment
from recorder.terminal import printable
from replay.importers.apps import files_of
from replay.importers.files import Importer
from replay.importers.merge import import_setup, joins_with, merge


def command(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE|APP...",
            help="A file, known by its content; or claude-code, codex, gemini or opencode.",
        ),
    ],
    db: Annotated[
        Path | None,
        typer.Option(metavar="LOG", help="The log. Default: RECORDER_DB, or the state folder's."),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The server's name, for other tools' files."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Only an app's conversations since then: 2h, 7d."),
    ] = None,
    no_redact: NoRedact = False,
) -> None:
    """Add an app's transcripts, chats, exports, logs and recordings to a log.

    An app's name stands for the transcripts that it keeps on this machine. Also reads message
    lists of OpenAI, Anthropic and pydantic-ai, what `replay export` writes, other logs, and the
    recordings of mcp-cassette and mcp-recorder. Importing a file again adds only what is new. If a
    file that you name is bad, nothing is imported.

    Examples:

        replay import claude-code --since 2d

        replay import laptop.db ci.jsonl chat.json --db team.db
    """
    log, start = log_path(db), 0 if since is None else moment(since, "--since")
    setup = import_setup(name, None if no_redact else key())
    try:
        files = {file: app for source in sources for file, app in files_of(source, start)}
        with joins_with(log) as joins:
            importer = Importer(setup, joins, start)
            found = tracked(files.items(), "Importing")
            merged = merge((f for file in found for f in importer.frames(*file)), log, joins)
    except UserError as error:
        raise UserError(f"{error} Nothing was imported.") from error
    parts = [f"Sessions: {merged.new:,} new"]
    parts += [f"{merged.extended:,} extended"] if merged.extended else []
    parts += [f"{merged.known:,} already there"] if merged.known else []
    joined = f" Calls that it had recorded: {joins.recorded:,}." if joins.recorded else ""
    print(printable(f"{', '.join(parts)}. Tool calls added to {log}: {merged.calls:,}.{joined}"))
    if importer.skipped and importer.skipped == len(files):
        raise typer.Exit(2)
