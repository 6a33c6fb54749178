"""`recorder doctor`: find out whether the wrapped servers of a config work."""

from typing import Annotated

import typer

from recorder.cli.wrap import Config, Servers
from recorder.terminal import printable, show
from recorder.versions import require_recent


def command(
    config: Config,
    servers: Servers = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.1, help="How long a server may take.")
    ] = 30,
) -> None:
    """Start each wrapped server of a config, list its tools, and say what is wrong.

    No tool is called and no browser is opened. The exit status is 1 if a server fails.

    Example:

        recorder doctor claude-desktop
    """
    require_recent("mcp", "The doctor")
    from recorder.configs.entries import LeftAlone
    from recorder.configs.rewrite import chosen_entries
    from recorder.configs.trial import try_server

    status = 0
    for file, entries in chosen_entries(config, servers or ()):
        show([printable(str(file.path))])
        for entry in entries:
            try:
                works, words = try_server(entry, timeout)
                line = f"ok, {words}" if works else f"FAILED: {words}"
                status |= not works
            except LeftAlone as reason:
                line = f"not tried, as {reason}"
            show([printable(f"  {entry.label}: {line}")])
    raise typer.Exit(status)
