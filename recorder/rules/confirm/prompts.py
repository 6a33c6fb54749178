"""What the user is shown before a call is allowed: all its arguments, or the diff of a write."""

from msgspec import Struct

from recorder.core.flows import Call, Work
from recorder.protocol import wire
from recorder.protocol.keys import digest, substance
from recorder.rules.diffs import diff
from recorder.rules.edits.marks import BOM
from recorder.rules.server import Unanswered, read_file
from recorder.terminal import inert_json, printable

DIFF_CHARACTERS = 20_000


class Prompt(Struct):
    text: str
    file: str
    """A digest of the text that the diff was made from, so that a later change is noticed."""


def _written(call: Call) -> tuple[str, str] | None:
    """The path and the new text, if the call is a write of the `[edit]` tools."""
    edit, given = call.policy.edit, call.message.arguments
    if edit is None or call.message.tool != edit.write.tool:
        return None
    path, content = given.get(edit.write.path), given.get(edit.write.content)
    return (path, content) if isinstance(path, str) and isinstance(content, str) else None


def read_target(call: Call) -> Work[tuple[str | None, str]]:
    """The text that the call would overwrite, if it can be read, and a digest of what was read."""
    edit, write = call.policy.edit, _written(call)
    if edit is None or write is None:
        return None, ""
    try:
        text, _ = yield from read_file(call, edit.read, write[0], "confirm")
    except Unanswered as error:
        return None, digest([substance({"result": error.result})]).hex()
    return text, digest(text).hex()


def target(call: Call) -> Work[tuple[str | None, str]]:
    """The same, without a second read if an edit has just made one."""
    if call.base is None:
        return (yield from read_target(call))
    return call.base, digest(call.base).hex()


def prompt_for(call: Call, why: list[str]) -> Work[Prompt]:
    old, file = yield from target(call)
    shown, changes = dict(call.message.arguments), ""
    if (edit := call.policy.edit) and (write := _written(call)):
        path, new = write
        if call.base is not None:  # the edit may have put back what the read had stripped
            new = new if call.base.startswith(BOM) else new.removeprefix(BOM)
            new = new if "\r" in call.base else new.replace("\r\n", "\n")
        del shown[edit.write.content]
        remark = "The file is new, or could not be read.\n" if old is None else ""
        changes = "\n\n" + remark + (diff(path, old or "", new, DIFF_CHARACTERS) or "No change.")
    question = printable(
        f"Allow {call.event.tool} on {call.state.start.name}? Asked as {'; '.join(why)}."
    )
    return Prompt(f"{question}\n\n{inert_json(wire.dump(shown)).decode()}{changes}", file)
