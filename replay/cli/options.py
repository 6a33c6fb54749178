"""The arguments that the `replay` commands share."""

from pathlib import Path
from typing import Annotated

import typer

LogPath = Annotated[Path, typer.Argument(metavar="LOG", help="A log that `recorder` wrote.")]
LogOrDefault = Annotated[
    Path | None, typer.Argument(metavar="[LOG]", help="A log. Default: that of `recorder`.")
]
SessionId = Annotated[
    str | None,
    typer.Option("--session", metavar="ID", help="Only the session whose id starts so."),
]
ServerName = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="Only the sessions of this server.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
