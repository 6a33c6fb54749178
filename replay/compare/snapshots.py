"""Checks as files that a person can review: `snapshots/LOG/TOOL-N.json`.

The command and the pytest plugin both come here, so they write the same bytes. A snapshot holds
tokens in place of secrets and of what differs by run, so it is the same on every machine.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from recorder.errors import UserError
from recorder.log.choice import Choice
from recorder.protocol import wire
from recorder.protocol.keys import asked_params, substance
from recorder.protocol.paths import Ignored, held_json, members
from recorder.protocol.wire import Json, as_object
from recorder.terminal import printable
from replay.compare.checks import Check, changes

_OUR_NAME = re.compile(r"[A-Za-z0-9_-]*-\d+")


def _serialised(document: Json) -> str:
    return msgspec.json.format(wire.strict(wire.canonical(_unfolded(document)))) + "\n"


def _stored(text: str) -> Any:
    """A file's document, less fields that only spell out a default, such as `isError: null`."""
    document = wire.load(text.encode())
    if "result" in as_object(document) and "error" not in document:
        document |= substance(document)
    if isinstance(as_object(document).get("params"), dict):
        document["params"] = asked_params(document.get("method"), document["params"])
    return document


def _unfolded(document: Json) -> Json:
    """Text blocks opened up, JSON as JSON and prose by lines, so that a change is one line."""
    copy = as_object(wire.load(wire.dump(document)))
    todo: list[Any] = [copy]
    while todo:
        item = todo.pop()
        if isinstance(item, dict) and isinstance(text := item.get("text"), str):
            if held := held_json(text):
                item["text"] = held
            elif "\n" in text:
                item["text"] = {"lines": text.split("\n")}
        todo += (member for _, member in members(item))
    return copy


def folder_of(root: Path, log: Path, choice: Choice) -> Path:
    """Each log has a folder, as has each server, session or run of it that is chosen."""
    parts = (choice.name, choice.session, choice.run)
    chosen = [re.sub(r"[^\w-]", "_", part) for part in parts if part]
    return root / ".".join([log.stem, *chosen])


class Snapshots:
    """One log's folder. `how` is the option that updates it, for messages."""

    def __init__(self, folder: Path, update: bool, how: str) -> None:
        self._folder, self._update, self._how = folder, update, how

    def match(self, check: Check) -> Check:
        """The check, held against its snapshot and no longer against the recording."""
        if check.document is None:
            return check
        file = self._folder / f"{check.name}.json"
        text = _serialised(check.document)
        try:
            verdict = self._verdict(check, file, text)
            if not verdict.ok and check.status == "unsure":
                return check  # what a skipped write may have changed is neither a fault nor kept
            if not verdict.ok and self._update:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(text.encode())
                return replace(check, status="written", reason="", changes=[])
        except OSError as error:
            raise UserError(f"Cannot use the snapshot {file}: {error.strerror}.") from error
        return verdict

    def _verdict(self, check: Check, file: Path, text: str) -> Check:
        check, shown = replace(check, status="same", reason="", changes=[]), printable(str(file))
        try:
            stored = file.read_text(encoding="utf-8-sig", errors="replace")
            if stored == text:
                return check
            found = changes(_stored(stored), _stored(text), Ignored())
        except FileNotFoundError:
            reason = f"{shown} is missing; {self._how} adds it"
            return replace(check, status="failed", reason=reason)
        except ValueError:
            return replace(check, status="failed", reason=f"{shown} is not JSON")
        reason = f"not as in {shown}; {self._how} accepts it"
        return replace(check, status="changed", reason=reason, changes=found) if found else check

    def stale(self, checks: Iterable[Check]) -> list[Check]:
        """Snapshots of calls that the log no longer has. An update deletes them."""
        names = {check.name for check in checks}
        found = []
        for file in sorted(self._folder.glob("*.json")):
            if _OUR_NAME.fullmatch(file.stem) and file.stem not in names:
                check = Check(file.stem, printable(str(file)), "failed", is_call=False)
                if self._update:
                    file.unlink(missing_ok=True)
                    found.append(replace(check, status="deleted"))
                else:
                    reason = f"stale, as the log has no such call; {self._how} deletes it"
                    found.append(replace(check, reason=reason))
        return found
