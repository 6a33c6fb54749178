"""`replay export`: take sessions out of a log."""

import contextlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import typer

from recorder.cli.options import with_options
from recorder.errors import UserError
from recorder.log.choice import Choice
from recorder.log.reader import Log, Recorded
from recorder.places import log_path
from recorder.progress import tracked
from recorder.quantities import moment
from replay.cli.options import LogOrDefault, choice_options
from replay.exporters import db, jsonl
from replay.exporters.scrubbed import scrubbed
from replay.output import replacing
from replay.suites import is_suite

Format = Literal["jsonl", "db", "otlp"]


@with_options(choice=choice_options)
def command(
    log: LogOrDefault = None,
    format: Annotated[
        Format | None,
        typer.Option(help="Default: otlp with --endpoint, db with -o FILE.db, else jsonl."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: standard output."),
    ] = None,
    *,
    choice: Choice,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Where to send spans, over OTLP/HTTP.")
    ] = None,
    bodies: Annotated[
        bool, typer.Option("--bodies", help="Put arguments, results and reasons in the spans.")
    ] = False,
    no_redact: Annotated[
        bool, typer.Option("--no-redact", help="Do not redact again: write what the log holds.")
    ] = False,
) -> None:
    """Write sessions as JSON lines, a smaller log or trace spans.

    `replay import` reads the first two back, event for event. Spans follow OpenTelemetry's
    conventions for MCP, and need the extra `otlp`. All is redacted again, by today's rules.

    Example:

        replay export session.db --session 3f2a -o bug.db
        replay export session.db -o shop.yaml    # a suite, for replay snapshot
        replay export session.db --format otlp --endpoint http://localhost:4318 --since 1h
    """
    if output and is_suite(output) and not format:
        from replay.suites import drafts

        drafts.export(log_path(log), choice, output)
        return
    format = format or _default_format(output, endpoint)
    if format == "db" and not output:
        raise UserError("--format db needs a file to write: give -o FILE.")
    if format == "otlp" and output:
        raise UserError("--format otlp sends to --endpoint, and writes no file. Leave -o out.")
    if format != "otlp" and (endpoint or bodies):
        raise UserError("--endpoint and --bodies are for --format otlp.")
    start = moment(choice.since, "--since") if choice.since else 0
    with contextlib.ExitStack() as stack:
        opened = stack.enter_context(Log(log_path(log)))
        chosen = opened.sessions(choice)
        draft = output and stack.enter_context(replacing(output, opened.path))
        if not no_redact:
            opened, chosen = stack.enter_context(scrubbed(opened, chosen))
        if format == "otlp":
            _send_spans(opened, tracked(chosen, "Sending"), start, endpoint, bodies)
        elif draft:
            _write_file(opened, tracked(chosen, "Exporting"), format, draft)
        else:
            _print_lines(opened, chosen)


def _default_format(output: Path | None, endpoint: str | None) -> Format:
    if endpoint:
        return "otlp"
    return "db" if output and output.suffix == ".db" else "jsonl"


def _write_file(log: Log, sessions: Iterable[Recorded], format: Format, draft: Path) -> None:
    if format == "db":
        db.write(log, (each.start.id for each in sessions), draft)
    else:
        with draft.open("wb") as file:
            _write_lines(log, sessions, file)


def _print_lines(log: Log, sessions: Iterable[Recorded]) -> None:
    try:  # with a buffer of its own, so that what cannot be written is not tried again on exit
        with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
            _write_lines(log, sessions, stdout)
    except BrokenPipeError:
        return  # the reader, such as `head`, has all that it wants
    except OSError as error:
        raise UserError(f"Cannot write the export: {error.strerror}.") from error


def _write_lines(log: Log, sessions: Iterable[Recorded], file: BinaryIO) -> None:
    for each in sessions:
        file.writelines(jsonl.lines(each.start.id, log.events(each.start.id)))


def _send_spans(
    log: Log, sessions: Iterable[Recorded], since: int, endpoint: str | None, bodies: bool
) -> None:
    try:
        from replay.exporters.otlp import send
        from replay.exporters.spans import spans
    except ModuleNotFoundError as error:
        raise UserError(
            f"--format otlp needs the module {error.name}. Install again with the extra, as in: "
            "pipx install --force '.[otlp]'"
        ) from error
    sent = send((span for each in sessions for span in spans(log, each, since, bodies)), endpoint)
    print(f"Spans sent: {sent:,}.")
