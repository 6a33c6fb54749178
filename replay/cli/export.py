"""`replay export`: take sessions out of a log."""

import contextlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

from recorder.cli.options import with_options
from recorder.errors import UserError
from recorder.log.choice import Choice, runs_of
from recorder.log.reader import Log, Recorded
from recorder.places import log_path
from recorder.progress import tracked
from recorder.quantities import moment
from recorder.terminal import is_broken_pipe
from replay.cli.options import AsLogged, LogOrDefault, choice_options
from replay.exporters import jsonl
from replay.exporters.copies import scrubbed, write_log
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
    live: Annotated[
        bool, typer.Option("--follow", help="Keep sending spans, as requests end.")
    ] = False,
    place: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where --follow keeps its place. Default: by the log."),
    ] = None,
    no_redact: AsLogged = False,
) -> None:
    """Write sessions as JSON lines, a smaller log or trace spans.

    `replay import` reads the first two back, event for event. Spans follow OpenTelemetry's
    conventions for MCP, and need the extra `otlp`. All is redacted again, by today's rules.

    Example:

        replay export session.db --session 3f2a -o bug.db
        replay export session.db -o shop.yaml    # a suite, for replay snapshot
        replay export session.db --format otlp --endpoint http://localhost:4318 --follow
    """
    if output and is_suite(output) and not (format or endpoint or bodies or live or place):
        _write_suite(log_path(log), choice, output, no_redact)
        return
    format = format or _default_format(output, bool(endpoint or live))
    if format == "db" and not output:
        raise UserError("--format db needs a file to write: give -o FILE.")
    if format == "otlp" and output:
        raise UserError("--format otlp sends to --endpoint, and writes no file. Leave -o out.")
    if format != "otlp" and (endpoint or bodies or live):
        raise UserError("--endpoint, --bodies and --follow are for --format otlp.")
    if place and not live:
        raise UserError("--place is for --follow.")
    if live and choice.last:
        raise UserError("--last would mean another run after a restart. Give --follow a --run.")
    start = moment(choice.since, "--since") if choice.since else 0
    with contextlib.ExitStack() as stack:
        if format == "otlp":
            try:
                from replay.exporters.live import follow
                from replay.exporters.otlp import SpanEndpoint, batches
                from replay.exporters.spans import spans
            except ModuleNotFoundError as error:
                install = "Install again with the extra, as in: pipx install --force '.[otlp]'"
                raise UserError(
                    f"--format otlp needs the module {error.name}. {install}"
                ) from error
            target = stack.enter_context(contextlib.closing(SpanEndpoint(endpoint)))
            if live:
                follow(log_path(log), choice, target, place, bodies, not no_redact)
        opened = stack.enter_context(Log(log_path(log)))
        chosen = opened.sessions(choice)
        draft = output and stack.enter_context(replacing(output, opened.path))
        if not no_redact:
            opened, chosen = stack.enter_context(scrubbed(opened, chosen))
        if format == "otlp":
            runs = tracked(runs_of(chosen), "Sending")
            for batch in batches(s for run in runs for s in spans(opened, run, start, bodies)):
                target.send(batch)
            print(f"Spans sent: {target.sent:,}.")
        elif draft and format == "db":
            write_log(opened, (each.start.id for each in tracked(chosen, "Exporting")), draft)
        else:
            _write_lines(opened, tracked(chosen, "Exporting") if draft else chosen, draft)


def _default_format(output: Path | None, sends: bool) -> Format:
    if sends:
        return "otlp"
    return "db" if output and output.suffix == ".db" else "jsonl"


def _write_suite(path: Path, choice: Choice, output: Path, no_redact: bool) -> None:
    from replay.suites import drafts

    if no_redact:
        raise UserError("A suite is always redacted. Leave --no-redact out.")
    with Log(path) as log, scrubbed(log, log.sessions_of_one_server(choice)) as (redacted, _):
        drafts.export(redacted.path, choice, output)


def _write_lines(log: Log, sessions: Iterable[Recorded], draft: Path | None) -> None:
    try:  # with a buffer of its own, so that what cannot be written is not tried again on exit
        with open(draft or sys.stdout.fileno(), "wb", closefd=bool(draft)) as file:
            for each in sessions:
                file.writelines(jsonl.lines(each.start.id, log.events(each.start.id)))
    except OSError as error:
        if is_broken_pipe(error):
            return  # the reader, such as `head`, has all that it wants
        raise UserError(f"Cannot write the export: {error.strerror}.") from error
