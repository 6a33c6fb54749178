"""The options and the output that verify, snapshot and diff share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from replay.cli.options import Last, RunId, ServerName, SessionId, Since
from replay.output import print_json, replacing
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
Maps = Annotated[
    list[str] | None,
    typer.Option(
        "--map", metavar="OLD=NEW", help="A folder of the recording, and where it is now."
    ),
]
Varies = Annotated[
    list[str] | None,
    typer.Option(metavar="KIND", help="Take these to vary, unseen: uuid, id, tmp or secret."),
]
Exact = Annotated[
    list[str] | None,
    typer.Option(metavar="KIND", help="Never excuse these: time, uuid, id, tmp, secret or folder."),
]
Strict = Annotated[bool, typer.Option("--strict", help="A skipped call fails too.")]
BreakingOnly = Annotated[
    bool, typer.Option("--breaking-only", help="Of a listing's changes, only breaking ones fail.")
]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")]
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
    maps: Maps = None,
    varies: Varies = None,
    exact: Exact = None,
    strict: Strict = False,
    breaking_only: BreakingOnly = False,
    timeout: Timeout = None,
    run: RunId = None,
    last: Last = False,
    since: Since = None,
    session: SessionId = None,
    name: ServerName = None,
) -> dict[str, Any]:
    """The keywords of `replay.api.verify`."""
    lists = {"allow": allow, "ignore": ignore, "patterns": patterns, "maps": maps}
    lists |= {"varies": varies, "exact": exact}
    chosen = {"session": session, "name": name, "run": run, "last": last, "since": since}
    others = {"strict": strict, "breaking_only": breaking_only, "timeout": timeout}
    return {key: given or () for key, given in lists.items()} | chosen | others


def conclude(report: "Report", as_json: bool, junit: Path | None, log: Path) -> None:
    if junit:
        from replay.compare.junit import as_junit

        with replacing(junit, log, "--junit") as draft:
            draft.write_bytes(as_junit(report, log.stem))
    if as_json:
        print_json(report.as_json())
    else:
        print(report)
    raise typer.Exit(0 if report.ok else 1)
