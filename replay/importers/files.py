"""Tell what a file is from its content, and read its sessions.

A file is opened once and read from the front, so it may be a pipe. JSON lines are read one at a
time, and any other JSON whole.
"""

import io
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from recorder.errors import UserError
from recorder.log.store import Frame
from recorder.protocol import wire
from recorder.session import Setup
from replay.importers import cassettes, own, transcripts
from replay.importers.documents import Fault, Part
from replay.importers.traffic import Traffic, recorded

_SQLITE = b"SQLite format 3\0"
_LATEST = 2**63 // 1000
"""In microseconds. Every reader can take the times from 1970 to this one, in 2262."""


def frames(path: Path, setup: Setup) -> Iterator[Frame]:
    """The events of a file's sessions, redacted. Any fault in the file is a UserError."""
    try:
        for session_id, events in _frames(path, setup):
            if not (events[0].at >= 0 and events[-1].at < _LATEST):
                raise Fault(f"Session {session_id} has a time before 1970 or after 2262")
            yield session_id, events
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except Fault as fault:
        where = f"{path}, line {fault.line}" if fault.line else path
        raise UserError(f"{where}: {fault}.") from fault


def _frames(path: Path, setup: Setup) -> Iterator[Frame]:
    with path.open("rb") as file:
        if not file.peek().startswith(_SQLITE):
            saved = datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, UTC)
            with io.TextIOWrapper(file, "utf-8-sig", "surrogateescape") as text:
                return (yield from _from_text(text, saved, setup))
    yield from own.from_log(path, setup)


def _from_text(text: io.TextIOBase, saved: datetime, setup: Setup) -> Iterator[Frame]:
    rest = ((number, line) for number, line in enumerate(text, 1) if not line.isspace())
    number, first = next(rest, (0, ""))
    if not first:
        raise Fault("The file is empty")
    lines = itertools.chain([(number, first)], rest)
    try:
        opening = _part(first, number)
    except Fault:
        parts: Iterable[Part] = [_part(first + text.read(), number)]
    else:
        if _is_event(opening.value):
            encoded = ((number, _utf8(line, number)) for number, line in lines)
            return (yield from own.from_lines(encoded, setup))
        if "role" in wire.as_object(opening.value):
            parts = [_as_list(lines)]
        else:
            parts = itertools.chain([opening], (_part(line, number) for number, line in rest))
    yield from recorded((each for part in parts for each in _traffic(part, saved)), setup)


def _is_event(value: Any) -> bool:
    return {"session_id", "seq"} <= wire.as_object(value).keys()


def _traffic(file: Part, saved: datetime) -> Iterable[Traffic]:
    fields = wire.as_object(file.value)
    if "format_version" in fields:
        return [cassettes.mcp_cassette(file)]
    if "interactions" in fields:
        return [cassettes.mcp_recorder(file)]
    if transcripts.holds_chats(file.value):
        return transcripts.chats(file, saved)
    raise file.fault(
        "This is no export with one event a line, no recording of mcp-cassette or mcp-recorder, "
        "and no chat transcript"
    )


def _as_list(lines: Iterable[tuple[int, str]]) -> Part:
    """JSON lines as one array, with each value on its own line still."""
    parts = [_part(line, number) for number, line in lines]
    by_number = {part.first_line: part.text.rstrip() + "," for part in parts}
    text = "\n".join(by_number.get(number, "") for number in range(1, max(by_number) + 1))
    return Part([part.value for part in parts], f"[{text[:-1]}]", 1)


def _part(text: str, number: int) -> Part:
    text = text.rstrip()  # so that a text that is cut short fails on its last line
    try:
        return Part(wire.load(_utf8(text, number)), text, number)
    except json.JSONDecodeError as error:
        cause = f"Not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
        raise Fault(cause, number + error.lineno - 1) from error
    except ValueError as error:
        raise Fault(str(error), number) from error


def _utf8(text: str, number: int) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        line = number + text.count("\n", 0, error.start)
        raise Fault("This is not UTF-8 text. Save the file as UTF-8", line) from error
