"""Checks as files that a person can review: `snapshots/LOG/TOOL-N.json`.

The command and the pytest plugin both come here, so they write the same bytes. A snapshot holds
tokens in place of secrets and of what differs by run, so it is the same on every machine.
"""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from recorder.errors import UserError
from recorder.log.choice import Choice
from recorder.protocol import wire
from recorder.protocol.keys import asked_params, substance
from recorder.protocol.paths import held_json
from recorder.protocol.wire import Json, as_object
from recorder.terminal import printable
from replay.compare.checks import Change, Check, Report, changes
from replay.compare.options import CompareOptions
from replay.compare.secrets import GUESSABLE, SNAPSHOT_KEY
from replay.normalise.shapes import values_in
from replay.normalise.tokens import could_stand_for, fits, with_samples

_OUR_NAME = re.compile(r"[A-Za-z0-9_-]*-\d+\.json")
_MARK = "fromRecording"
"""Marks a file that no server has confirmed, whose ids and times may yet turn out to vary."""
_DATA = ("text", "arguments", "structuredContent", "tools", "error")
_ANSWER_DATA = ("text", "structuredContent", "error")
_NO_FINGERPRINT = (
    "it holds a hidden value so short that a fingerprint would give it away; "
    f"ignore its path, or set {SNAPSHOT_KEY} to one secret text wherever this is checked"
)


def _serialised(document: Json) -> str:
    """Keys are sorted. Reading that back spells each number plainly, as 4.25."""
    plain = wire.canonical(_unfolded(document, is_live=True))
    if b"e-" in plain:
        plain = wire.dump(wire.load(plain))
    return msgspec.json.format(wire.strict(plain)) + "\n"


def read(file: Path) -> Json:
    """A snapshot as a server could send it, with a sample for each token.

    Folders keep their names. Raises `OSError`, and `ValueError` if the file is no JSON.
    """
    document = as_object(_stored(_text_of(file)))
    for block in _text_blocks(document):
        text = block["text"]
        if _is_by_lines(text):
            block["text"] = "\n".join(text["lines"])
        elif isinstance(text, dict | list):
            block["text"] = wire.dump(text).decode()
    return as_object(with_samples(document, file.stem))


def stored_in(file: Path) -> Any:
    """A snapshot with its tokens. None if there is none that can be read."""
    try:
        return _stored(_text_of(file))
    except (OSError, ValueError):
        return None


def _text_of(file: str | Path) -> str:
    with open(file, "rb", buffering=0) as opened:  # `read_text` is slow for many small files
        return opened.read().decode(errors="replace").removeprefix("\ufeff").replace("\r\n", "\n")


def _is_by_lines(text: Any) -> bool:
    """Whether this is how a snapshot holds prose."""
    lines = text["lines"] if as_object(text).keys() == {"lines"} else None
    return isinstance(lines, list) and all(isinstance(line, str) for line in lines)


def _text_blocks(document: Json, data: Container[str] = _DATA) -> Iterator[Json]:
    """MCP's own blocks. A key `text` in arguments or in structured content is the user's data."""
    todo: list[Any] = [document]
    while todo:
        item = todo.pop()
        if type(item) is list:
            todo += item
        elif type(item) is dict:
            if "text" in item:
                yield item
            todo += [item[key] for key in item if key not in data and type(item[key]) is not str]


def _stored(text: str) -> Any:
    """A file's document, less fields that only spell out a default, such as `isError: null`."""
    document = wire.load(text.encode())
    if "result" in as_object(document) and "error" not in document:
        document |= substance(document)
    if isinstance(as_object(document).get("params"), dict):
        document["params"] = asked_params(document.get("method"), document["params"])
    return document


def _unfolded(document: Json, data: Container[str] = _DATA, is_live: bool = False) -> Json:
    """Text blocks opened up, JSON as JSON and prose by lines, so that a change is one line."""
    copy = as_object(wire.load(wire.dump(document)))
    for block in _text_blocks(copy, data):
        text = block["text"]
        held = held_json(text)
        if held and not _is_by_lines(held):
            block["text"] = held
        elif is_live and block.get("type") == "text" and not isinstance(text, str):
            block["text"] = {"<not a string>": text}  # or it would pass for JSON that is opened up
        elif isinstance(text, str) and "\n" in text:
            block["text"] = {"lines": text.split("\n")}
    return copy


def _differences(stored: Json, document: Json) -> list[Change]:
    """A person may write a text as it is or opened up. Earlier releases opened up arguments."""
    return changes(_unfolded(stored, _ANSWER_DATA), _unfolded(document, _ANSWER_DATA))


def folder_of(root: Path, log: Path, choice: Choice) -> Path:
    """Each log has a folder, as has each server, session or run of it that is chosen."""
    parts = (choice.name, choice.session, choice.run)
    chosen = [re.sub(r"[^\w-]", "_", part) for part in parts if part]
    return root / ".".join([log.stem, *chosen])


class Snapshots:
    """One log's folder. `how` is the option that updates it, for messages."""

    def __init__(
        self, folder: Path, update: bool, how: str, breaking_only: bool, log: Callable[[], Report]
    ) -> None:
        """`log` gives the recorded answers, which only a file that has the mark may need."""
        self.folder, self._update, self._how = folder, update, how
        self._options = CompareOptions(breaking_only=breaking_only)
        self._recorded = cache(lambda: {check.name: check.document for check in log().checks})

    def match(self, check: Check) -> Check:
        """The check, held against its snapshot and no longer against the recording."""
        if check.document is None:
            return check
        file = f"{self.folder}{os.sep}{check.name}.json"
        text = _serialised(check.document)
        try:
            verdict = self._verdict(check, file, text)
            if not verdict.ok and GUESSABLE in text:
                return replace(verdict, status="unsure", reason=_NO_FINGERPRINT)
            if not verdict.ok and not check.is_reliable:
                return replace(check, status="unsure")  # which is no answer to keep
            if not verdict.ok and self._update:
                self.folder.mkdir(parents=True, exist_ok=True)
                if check.given_by == "recording" and values_in(check.document):
                    text = _serialised(check.document | {_MARK: True})
                Path(file).write_bytes(text.encode())
                return replace(check, status="written", reason="", changes=[])
        except OSError as error:
            raise UserError(f"Cannot use the snapshot {file}: {error.strerror}.") from error
        return verdict.under(self._options)

    def _verdict(self, check: Check, file: str, text: str) -> Check:
        check = replace(check, status="same", reason="", changes=[])
        try:
            stored = _text_of(file)
            unmarked = stored if self._update else stored.replace(f'\n  "{_MARK}": true,', "", 1)
            found = [] if unmarked == text else self._changes(_stored(stored), _stored(text), check)
        except FileNotFoundError:
            reason = f"{printable(file)} is missing; {self._how} adds it"
            return replace(check, status="failed", reason=reason)
        except ValueError:
            return replace(check, status="failed", reason=f"{printable(file)} is not JSON")
        if not found:
            return check
        reason = f"not as in {printable(file)}; {self._how} accepts it"
        return replace(check, status="changed", reason=reason, changes=found)

    def _changes(self, stored: Json, document: Json, check: Check) -> list[Change]:
        has_no_server = check.given_by == "recording"
        keeps_mark = has_no_server or not self._update  # an update with a server takes it away
        if keeps_mark and as_object(stored).pop(_MARK, False) and check.given_by != "server":
            recorded = check.document if has_no_server else self._recorded()[check.name]
            if recorded and not _differences(stored, _stored(_serialised(recorded))):
                return []

        def is_excused(old: Any, new: Any) -> bool:
            if not isinstance(old, str):
                return False
            is_close = isinstance(new, str) and fits(old, new, check.seconds)
            return is_close or (has_no_server and could_stand_for(old, new))

        found = _differences(stored, document)
        return [each for each in found if not is_excused(each.difference.old, each.difference.new)]

    def stale(self, checks: Iterable[Check]) -> list[Check]:
        """Snapshots of calls that the log no longer has. An update deletes them."""
        names = set(os.listdir(self.folder) if self.folder.is_dir() else ())
        found = []
        for name in sorted(names - {f"{check.name}.json" for check in checks}):
            file = self.folder / name
            if _OUR_NAME.fullmatch(name):
                check = Check(file.stem, printable(str(file)), "failed", is_call=False)
                if self._update:
                    file.unlink(missing_ok=True)
                    found.append(replace(check, status="deleted"))
                else:
                    reason = f"stale, as the log has no such call; {self._how} deletes it"
                    found.append(replace(check, reason=reason))
        return found
