"""`recorder scrub`: take secrets out of a log that already holds them."""

import getpass
import sys
from typing import Annotated

import typer

from recorder.cli.options import LogFile
from recorder.errors import UserError
from recorder.places import log_path
from recorder.progress import working
from recorder.terminal import printable

_SHORTEST = 6


def command(
    db: LogFile = None,
    stdin: Annotated[
        bool, typer.Option("--stdin", help="Also remove the secrets on standard input, one a line.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the values, and change nothing.")
    ] = False,
) -> None:
    """Redact a log again, in place, by today's rules.

    No trace of what it finds stays in the file. Sessions recorded with --no-redact are redacted
    too. This cannot be undone.

    Example:

        recorder scrub --db session.db
        printenv LEAKED_TOKEN | recorder scrub --stdin
    """
    from recorder.log.scrub import scrub, unscrubbed_files

    log, secrets = log_path(db), _read_secrets() if stdin else []
    with working("Scrubbing"):
        values = scrub(log, secrets, dry_run)
    print(printable(f"{'Would redact' if dry_run else 'Redacted'} {values} in {log}."))
    if left := unscrubbed_files(log):
        raise UserError(
            f"Not scrubbed: {', '.join(each.name for each in left)}. Stop the proxies that write "
            "to this log and scrub again."
        )


def _read_secrets() -> list[str]:
    if sys.stdin.isatty():
        text = getpass.getpass("Secret: ")
    else:
        text = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    if "\ufffd" in text or "\0" in text:  # it would match nothing, and seem to be gone
        raise UserError("Standard input is not UTF-8. Nothing was changed.")
    secrets = [line.strip() for line in text.splitlines() if line.strip()]
    if not secrets:
        raise UserError("Standard input holds no secret. Nothing was changed.")
    if min(map(len, secrets)) < _SHORTEST:
        raise UserError(
            f"A secret of under {_SHORTEST} characters would match ordinary text. "
            "Nothing was changed."
        )
    return secrets
