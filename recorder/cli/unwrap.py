"""`recorder unwrap`: take the proxy out of a client's config."""

import typer

from recorder.cli.wrap import Config, DryRun, Servers


def command(config: Config, servers: Servers = None, dry_run: DryRun = False) -> None:
    """Take the proxy out of a client's config.

    Each entry gets back the bytes that it had, and edits made since `recorder wrap` are kept.

    Example:

        recorder unwrap claude-desktop
    """
    from recorder.configs import plan
    from recorder.configs.rewrite import rewrite

    if not rewrite(config, servers or (), plan.unwrap, dry_run=dry_run):
        raise typer.Exit(1)
