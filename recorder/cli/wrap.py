"""`recorder wrap`: put the proxy in front of the servers in a client's config."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from recorder.cli.options import Deterministic, Keep, Learn, NoAdvice, SingleClient, StopAfter
from recorder.overlay import Overlay
from recorder.places import home, log_path
from recorder.quantities import retention

_CONFIG = typer.Argument(
    metavar="CONFIG",
    help="A config file, or a client: claude-desktop, claude-code, cursor, vscode, codex, gemini, "
    "windsurf, opencode, zed, goose, continue, copilot, cline or lm-studio.",
)
Config = Annotated[str, _CONFIG]
Servers = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SERVER...]", help="Only these servers. Default: all of them."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the diff and write nothing.")]


def command(
    config: Annotated[str | None, _CONFIG] = None,
    servers: Servers = None,
    db: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="The log to record into.")
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The policy file for these servers.")
    ] = None,
    keep: Keep = None,
    deterministic: Deterministic = None,
    learn: Learn = False,
    warn_loops: Annotated[
        bool, typer.Option(help="Warn the model when its calls make no progress.")
    ] = True,
    stop_after: StopAfter = None,
    no_advice: NoAdvice = False,
    single_client: SingleClient = False,
    no_oauth: Annotated[
        bool, typer.Option("--no-oauth", help="The remote servers need no sign-in.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Put the proxy in front of the servers in a client's config.

    The rest of the file keeps its bytes, and a backup is saved first. A server that cannot be
    wrapped safely is left alone, with the reason; if you named it, the exit status is 1.
    With no CONFIG, it lists the clients and servers that it finds, and changes nothing.

    Example:

        recorder wrap claude-desktop
    """
    from recorder.configs import plan
    from recorder.configs.launch import Launch, installed_recorder
    from recorder.configs.rewrite import rewrite, survey

    options = []
    if os.environ.get("RECORDER_HOME") or os.environ.get("XDG_STATE_HOME"):
        options.append(("--home", str(home().absolute())))  # a client may not have those
    if db:
        options.append(("--db", str(log_path(_absolute(db)))))
    if policy:
        options.append(("--policy", str(_absolute(policy))))
        Overlay(_absolute(policy)).over()  # a mistake in it would stop every server
    if keep is not None:
        retention(keep, "--keep")
        options.append(("--keep", keep))
    options += [("--deterministic", glob) for glob in deterministic or ()]
    if stop_after:
        options.append(("--stop-after", str(stop_after)))
    given = {
        "--learn": learn,
        "--warn-loops": warn_loops,
        "--no-advice": no_advice,
        "--single-client": single_client,
    }
    switches = [flag for flag, is_on in given.items() if is_on]
    switches_off = [] if warn_loops else ["--warn-loops"]
    launch = Launch(installed_recorder(), options, no_oauth, switches, switches_off)
    planner = partial(plan.wrap, launch=launch)
    if config is None:
        survey(planner)
    elif not rewrite(config, servers or (), planner, dry_run=dry_run):
        raise typer.Exit(1)


def _absolute(path: Path) -> Path:
    return Path(os.path.expanduser(path)).absolute()
