"""Requests that the recording cannot answer: how they are explained, and who is told."""

import os
from pathlib import Path

from recorder.errors import UserError
from recorder.protocol import wire
from recorder.protocol.paths import spell
from recorder.protocol.revisions import without
from recorder.protocol.wire import Message
from recorder.terminal import printable, warn
from replay.compare.differences import Difference, brief

MISSES_TRANSPORT = "misses"
"""Marks a session that `--record-misses` added."""


class MissError(Exception):
    """Its arguments are sentences that say why, and what to do."""


class StaleError(Exception):
    """Each recorded answer may be out of date. Its argument is the candidate of the last write."""


class Misses(list[str]):
    """The text of each miss. It is on stderr, and in `file`, before the client has its error."""

    def __init__(self, file: Path | None = None, quiet: bool = False) -> None:
        self._file, self._quiet = file, quiet
        self._write(b"")  # a bad path is refused now, not at the first miss

    def add(self, text: str) -> None:
        self.append(text)
        if not self._quiet:
            warn(text.replace("\n", " "), "replay")
        self._write(wire.dump(text) + b"\n")

    def _write(self, line: bytes) -> None:
        if self._file:
            try:
                with self._file.open("ab", buffering=0) as file:
                    file.write(line)
            except OSError as error:
                raise UserError(f"Cannot write to {self._file}: {error.strerror}.") from error


def explain_miss(request: Message, *sentences: str) -> str:
    return "\n".join([f"No recorded answer for {_title(request)}.", *sentences])


def explain_stale(request: Message, write: Message, name: str) -> str:
    return explain_miss(
        request,
        f"This client's {_title(write)} ({name}) may have changed the answer, "
        "and the request was never recorded after the same writes.",
        "Record a session that makes it there. If the tool's answers depend on its arguments "
        "alone, say so with --deterministic.",
    )


def nearest(name: str, found: list[Difference]) -> list[str]:
    """How the nearest recorded call differs. Only the recorded value is shown: it is redacted."""
    first, others = found[0], len(found) - 1
    path = printable(spell(first.path))
    where = f"{path} ({brief(first.old)})"
    if others:
        where += f" and in {others} more {'place' if others == 1 else 'places'}"
    advice = "Record this call"
    if len(first.path) > 1:
        what = "argument" if first.path[0] == "arguments" else "value"
        advice += f", or leave the {what} out of matching with --ignore {path}"
    return [f"Nearest: {name}, which differs at {where}.", f"{advice}."]


def _title(request: Message) -> str:
    """A request in a few words. Stderr ends up in CI logs, so its secrets are left out."""
    from recorder.redaction import PLACEHOLDER, Redactor

    redactor = Redactor(os.urandom(32))
    redactor.learn(os.environ)
    hidden = PLACEHOLDER.sub("[redacted]", wire.strict(redactor.message(request.raw)))
    shown = wire.parse(hidden.encode())
    if shown.tool is not None:
        return f"{printable(shown.tool)} {brief(shown.arguments)}"
    return f"{printable(request.method or '')} {brief(without(shown.params, '_meta'))}"
