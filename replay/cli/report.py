"""`replay report`: a log as one HTML file."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from recorder.cli.options import with_options
from recorder.log.choice import Choice, runs_of
from recorder.log.reader import Log
from recorder.places import log_path
from recorder.progress import working
from recorder.terminal import counted, printable, warn
from replay.cli.options import AsLogged, LogOrDefault, choice_options
from replay.output import replacing
from replay.report.bodies import Bodies


@with_options(choice=choice_options)
def command(
    path: LogOrDefault = None,
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")
    ],
    choice: Choice,
    no_redact: AsLogged = False,
) -> None:
    """Write a log's runs as one self-contained HTML page.

    The page opens on the worst loop. It has a timeline, a chart of tokens with and without notes,
    what the client saw and the server said, and search. It makes no network request. It holds the
    log's prompts, arguments and answers, redacted again by today's rules.

    Example:

        replay report session.db -o report.html
    """
    from replay.exporters.copies import scrubbed
    from replay.report import runs  # `replay --help` starts sooner without Rich and Jinja
    from replay.report.page import page

    path, bodies = log_path(path), Bodies()
    with Log(path) as log, replacing(output, path) as draft, contextlib.ExitStack() as stack:
        source, chosen = log, log.sessions(choice)
        if not no_redact:
            source, chosen = stack.enter_context(scrubbed(log, chosen))
        stack.enter_context(working("Writing the report"))
        shown = [runs.page_run(source, each, bodies) for each in runs_of(chosen)]
        draft.write_bytes(page(printable(path.name), shown, bodies.texts))
    cut = sum(len(text.kept) < text.length for text in bodies.texts)
    remark = f", with {counted(cut, 'long text')} cut short" if cut else ""
    warn(f"Wrote {counted(len(shown), 'run')} to {output}{remark}.", "replay")
