"""Tell what a file is from its content, and read its sessions.

A file is opened once and read from the front, so it may be a pipe. JSON lines are read one at a
time, and any other JSON whole.
"""

import io
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from recorder.errors import UserError
from recorder.log.store import Frame
from recorder.protocol import wire
from recorder.session import Setup
from recorder.terminal import warn
from replay.importers import own
from replay.importers.documents import UNKNOWN, Fault, Part, parsed, utf8
from replay.importers.formats import cassettes, claude_code, codex, gemini, lists, opencode
from replay.importers.joins import Joins
from replay.importers.traffic import Traffic, content_id, earlier_ids, recorded
from replay.importers.transcripts import Dialogue

LONGEST = 256 * 1024 * 1024
"""The characters of one JSON text, which has to fit into memory several times over."""
_SQLITE = b"SQLite format 3\0"
_LATEST = 2**63 // 1000
"""In microseconds. Every reader can take the times from 1970 to this one, in 2262."""
_TELLING_LINES = 16

_Lines = Iterator[tuple[int, str]]


class Importer(Struct):
    setup: Setup
    joins: Joins = field(default_factory=Joins)
    since: int = 0
    """An app's conversations that ended before this time are left out."""
    skipped: int = 0

    def frames(self, path: Path, app: str | None = None) -> Iterator[Frame]:
        """The events of a file's sessions, redacted. Any fault in the file is a UserError.

        But if it is one of the files that an `app` keeps, a bad one is skipped, with a warning.
        """
        has_begun = False
        try:
            for session_id, events in self._frames(path, app):
                has_begun = True
                if not (events[0].at >= 0 and events[-1].at < _LATEST):
                    raise Fault(f"Session {session_id} has a time before 1970 or after 2262")
                yield session_id, events
            return
        except OSError as error:
            cause = f"Cannot read {path}: {error.strerror}."
        except Fault as fault:
            cause = f"{path}, line {fault.line}: {fault}." if fault.line else f"{path}: {fault}."
        if has_begun or not app:
            raise UserError(cause)
        self.skipped += 1
        warn(f"{cause} This file is skipped.", "replay")

    def _frames(self, path: Path, app: str | None) -> Iterator[Frame]:
        with path.open("rb") as file:
            saved = os.fstat(file.fileno()).st_mtime_ns // 1000
            if not file.peek().startswith(_SQLITE):
                with io.TextIOWrapper(file, "utf-8-sig", "surrogateescape") as text:
                    return (yield from self._from_text(text, path, saved, app))
        if app or opencode.claims(path):
            yield from self._from_app(opencode.read(path, self.since), saved)
        else:
            yield from own.from_log(path, self.setup)

    def _from_text(
        self, text: io.TextIOBase, path: Path, saved: int, app: str | None
    ) -> Iterator[Frame]:
        rest = _lines(text)
        number, first = next(rest, (0, ""))
        if not first:
            if app:
                return
            raise Fault("The file is empty")
        lines = itertools.chain([(number, first)], rest)
        try:
            opening = parsed(first, number)
        except Fault:
            if not first.lstrip().startswith(("{", "[")):
                utf8(first, number)
                raise Fault(UNKNOWN) from None
            parts = iter([parsed(_within_limit(first + text.read(LONGEST), number), number)])
        else:
            if _is_event(opening.value):
                encoded = ((number, utf8(line, number)) for number, line in lines)
                return (yield from own.from_lines(encoded, self.setup))
            if lists.is_message(opening.value):
                parts = iter([_as_list(lines)])
            else:
                parts = itertools.chain([opening], _parts(rest, path if app else None))
        head = list(itertools.islice(parts, _TELLING_LINES))
        parts = itertools.chain(head, parts)
        if read := _app_reader(head, path, app):
            yield from self._from_app(read(parts), saved)
        else:
            yield from recorded(
                (it for part in parts for it in self._traffic(part, saved)), self.setup
            )

    def _from_app(self, conversations: Iterable[Dialogue], saved: int) -> Iterator[Frame]:
        for conversation in conversations:
            turns = conversation.turns
            last = max((turn.at for turn in turns if turn.at), default=saved)
            has_response = any(turn.said.role == "assistant" for turn in turns)
            if has_response and last >= self.since:
                self.joins.join(conversation, content_id(conversation.identity))
                for frame in recorded([conversation.traffic(saved)], self.setup):
                    self.joins.add(*frame)
                    yield frame

    def _traffic(self, file: Part, saved: int) -> Iterator[Traffic]:
        fields = wire.as_object(file.value)
        if "format_version" in fields:
            yield cassettes.mcp_cassette(file)
        elif "interactions" in fields:
            yield cassettes.mcp_recorder(file)
        elif lists.holds_chats(file.value):
            for index, chat in enumerate(lists.read(file)):
                self.joins.join(chat, content_id(chat.identity))
                self.joins.outgrown.update(earlier_ids(chat.identity))
                # A microsecond keeps the order of chats that have no times.
                yield chat.traffic(saved + file.first_line - 1 + index)
        else:
            raise file.fault(UNKNOWN)


def _app_reader(
    head: list[Part], path: Path, app: str | None
) -> Callable[[Iterable[Part]], list[Dialogue]] | None:
    if any(map(gemini.claims, head)):
        return lambda lines: gemini.read(lines, path.absolute().parent.name)
    if any(map(codex.claims, head)):
        return codex.read
    if app == claude_code.NAME or any(map(claude_code.claims, head)):
        return claude_code.read  # some of its files hold nothing but bookkeeping
    return None


def _is_event(value: Any) -> bool:
    return {"session_id", "seq"} <= wire.as_object(value).keys()


def _lines(text: io.TextIOBase) -> _Lines:
    for number, line in enumerate(iter(lambda: text.readline(LONGEST + 1), ""), 1):
        if not _within_limit(line, number).isspace():
            yield number, line


def _within_limit(text: str, number: int) -> str:
    if len(text) > LONGEST:
        raise Fault(f"One JSON text may have {LONGEST >> 20} MiB, and this is longer", number)
    return text


def _parts(lines: _Lines, live: Path | None) -> Iterator[Part]:
    """The app may be in the middle of a `live` file's last line. The next import will have it."""
    for number, line in lines:
        try:
            yield parsed(line, number)
        except Fault:
            if line.endswith("\n") or not live:
                raise
            warn(f"{live}, line {number}: This last line is unfinished, and is left out.", "replay")
            return


def _as_list(lines: _Lines) -> Part:
    """JSON lines as one array, with each value on its own line still."""
    parts = [parsed(line, number) for number, line in lines]
    by_number = {part.first_line: part.text.rstrip() + "," for part in parts}
    text = "\n".join(by_number.get(number, "") for number in range(1, max(by_number) + 1))
    return Part([part.value for part in parts], f"[{text[:-1]}]", 1)
