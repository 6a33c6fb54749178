"""The options and the output that verify, snapshot and diff share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import asdict

from recorder.cli.options import with_options
from recorder.log.choice import Choice
from replay.cli.options import Maps, Texts, choice_options
from replay.output import print_json, replacing
from replay.verify import TIMEOUT_SECONDS

if TYPE_CHECKING:
    from replay.compare.checks import Report

Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")]


def comparison_options(
    ignore: Annotated[
        Texts,
        typer.Option(
            metavar="PATH", help="Leave a path out, such as 'result.content[*].text.took'."
        ),
    ] = None,
    patterns: Annotated[
        Texts,
        typer.Option(
            "--pattern", metavar="REGEX", help="Normalise the text that this matches too."
        ),
    ] = None,
    maps: Maps = None,
    varies: Annotated[
        Texts,
        typer.Option(metavar="KIND", help="Take these to vary, unseen: uuid, id, tmp or secret."),
    ] = None,
    exact: Annotated[
        Texts,
        typer.Option(
            metavar="KIND", help="Never excuse these: time, uuid, id, tmp, secret or folder."
        ),
    ] = None,
    breaking_only: Annotated[
        bool,
        typer.Option("--breaking-only", help="Of a listing's changes, only breaking ones fail."),
    ] = False,
) -> dict[str, Any]:
    """The keywords that `replay.api.verify` and `diff` share."""
    lists = {"ignore": ignore, "patterns": patterns, "maps": maps, "varies": varies, "exact": exact}
    return {key: given or () for key, given in lists.items()} | {"breaking_only": breaking_only}


@with_options(compared=comparison_options, choice=choice_options)
def verify_options(
    *,
    allow: Annotated[
        Texts, typer.Option(metavar="GLOB", help="Also run these tools, though they may write.")
    ] = None,
    compared: dict[str, Any],
    strict: Annotated[bool, typer.Option("--strict", help="A skipped call fails too.")] = False,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help=f"How long to wait for each answer. Default: {TIMEOUT_SECONDS:g}.",
        ),
    ] = None,
    choice: Choice,
) -> dict[str, Any]:
    """The keywords of `replay.api.verify`."""
    return compared | asdict(choice) | {"allow": allow or (), "strict": strict, "timeout": timeout}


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
