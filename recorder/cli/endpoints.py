"""The options that say where the server is and where the client connects."""

from typing import Annotated

import typer

from recorder.errors import UserError
from recorder.transports.connect import Upstream


def upstream_options(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="A stdio server's command line."),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="A Streamable HTTP, HTTP+SSE or WebSocket server."
        ),
    ] = None,
) -> Upstream | None:
    if command and url:
        raise UserError("Give either a command or --url, not both.")
    return Upstream(tuple(command or ()), url) if command or url else None
