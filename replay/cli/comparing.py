"""The options and the output that verify, snapshot and diff share."""

from typing import TYPE_CHECKING, Annotated

import typer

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
    float, typer.Option(metavar="SECONDS", help="How long to wait for each answer.")
]


def conclude(report: "Report", as_json: bool) -> None:
    from recorder import wire
    from recorder.terminal import inert_json

    if as_json:
        print(inert_json(wire.strict(wire.dump(report.as_json())).encode()).decode())
    else:
        print(report)
    raise typer.Exit(0 if report.ok else 1)
