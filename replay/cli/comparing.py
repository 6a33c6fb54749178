"""The options and the output that verify, snapshot and diff share."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from replay.cli.options import Last, RunId, ServerName, SessionId, Since
from replay.output import print_json
from replay.verify import TIMEOUT_SECONDS

if TYPE_CHECKING:
    from replay.compare.checks import Report

Allow = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOB", help="Also run these tools, though they may write."),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="PATH", help="Leave a path out, such as 'result.content[*].text.took'."),
]
Patterns = Annotated[
    list[str] | None,
    typer.Option("--pattern", metavar="REGEX", help="Normalise the text that this matches too."),
]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", help=f"How long to wait for each answer. Default: {TIMEOUT_SECONDS:g}."
    ),
]


def verify_options(
    allow: Allow = None,
    ignore: Ignore = None,
    patterns: Patterns = None,
    timeout: Timeout = None,
    run: RunId = None,
    last: Last = False,
    since: Since = None,
    session: SessionId = None,
    name: ServerName = None,
) -> dict[str, Any]:
    """The keywords of `replay.api.verify`."""
    lists = {"allow": allow or (), "ignore": ignore or (), "patterns": patterns or ()}
    chosen = {"session": session, "name": name, "run": run, "last": last, "since": since}
    return {**lists, **chosen, "timeout": timeout}


def conclude(report: "Report", as_json: bool) -> None:
    if as_json:
        print_json(report.as_json())
    else:
        print(report)
    raise typer.Exit(0 if report.ok else 1)
