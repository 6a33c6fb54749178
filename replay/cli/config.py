"""`replay config`: a copy of a client's config in which every server is the mock."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from recorder.cli.wrap import Config
from recorder.configs.stand_ins import with_stand_ins
from recorder.log.reader import Log
from recorder.terminal import printable
from replay.cli.options import LogPath
from replay.output import replacing


def command(
    log: LogPath,
    config: Config,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The copy.")],
    options: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- OPTION...]", help="Options for each `replay serve`."),
    ] = None,
) -> None:
    """Copy a client's config, with a mock in place of each server.

    A server that the log has no session of is left out, so the client starts nothing live. The
    config itself is never changed.

    Example:

        replay config session.db .mcp.json -o mock.json -- --misses misses.jsonl
    """
    serve = [sys.executable, "-P", "-m", "replay", "serve", str(log.absolute()), *(options or ())]
    with Log(log) as opened:
        names = {each.start.name for each in opened.sessions()}
    commands = {name: [*serve, f"--name={name}"] for name in names}
    text, outcomes = with_stand_ins(config, commands, output)
    with replacing(output, log) as draft:
        draft.write_text(text, encoding="utf-8", errors="surrogateescape")
    print(*map(printable, outcomes), sep="\n")
