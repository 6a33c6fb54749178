"""A tool that replaces a snippet, so that a model need not write a whole file out again.

It reads with the server's read tool. The client's call then goes on as a call of the write tool,
so the rules after this one, and cancellation, apply to it as to any write.
"""

import posixpath

from recorder.core.flows import Call, Flow, Proceed, Until, change_params, refuse, rewrite
from recorder.core.state import State
from recorder.policy import Edit
from recorder.protocol import wire
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json, Message, as_list
from recorder.rules import concerns, snippets
from recorder.rules.server import Unanswered, read_file
from recorder.rules.syntax import broken_by_edit
from recorder.rules.turns import Turns

RULE = "edits"

_DESCRIPTION = (
    "Replace a snippet in a file, and leave the rest as it is. "
    "The snippet must occur exactly once, or `count` times."
)
_SCHEMA = {
    "type": "object",
    "properties": {
        "path": {"type": "string"},
        "find": {"type": "string", "description": "The text to replace, as the file has it"},
        "replace": {"type": "string", "description": "The text to put in its place"},
        "count": {"type": "integer", "minimum": 1},
    },
    "required": ["path", "find", "replace"],
}


class Edits:
    def __init__(self, state: State, policy: Edit, turns: Turns) -> None:
        self._state, self._policy, self._turns = state, policy, turns
        self._busy: set[str] = set()

    def listing(self, proceed: Proceed, call: Call) -> Flow:
        answer = yield from proceed(call)
        result, name = answer.result(), self._policy.name
        if answer.failed:
            return answer
        tools = [entry for entry in entries(result) if entry["name"] != name]
        if result.get("nextCursor") is None:
            tools.append({"name": name, "description": _DESCRIPTION, "inputSchema": _SCHEMA})
        if tools == result.get("tools"):
            return answer
        return rewrite(answer, {"result": result | {"tools": tools}}, RULE, f"added {name}")

    def call(self, proceed: Proceed, call: Call) -> Flow:
        """Calls that may write one path queue up, through a confirmation too, which would else
        outdate the next. That includes the server's other tools, such as an edit of its own."""
        tool, write = call.message.tool or "", self._policy.write
        is_edit, is_write = tool == self._policy.name, tool == write.tool
        path = call.message.arguments.get("path" if is_edit else write.path)
        may_write = tool != self._policy.read.tool and self._state.may_write(tool)
        if not (is_edit or is_write or (may_write and isinstance(path, str))):
            return (yield from proceed(call))
        file = posixpath.normpath(str(path))
        if file in self._busy:
            yield Until(lambda: file not in self._busy)
        self._busy.add(file)
        call.lingers = True
        try:
            if is_edit or is_write:
                yield from self._turns.take(call)
            return (yield from self._edit(proceed, call) if is_edit else proceed(call))
        finally:
            self._turns.leave(call)
            self._busy.remove(file)

    def _edit(self, proceed: Proceed, call: Call) -> Flow:
        given, (read, write) = call.message.arguments, (self._policy.read, self._policy.write)
        if problem := _problem(given):
            return _fail(call, f"Nothing was changed: {problem}.", problem)
        path = given["path"]
        try:
            old = yield from read_file(call, read, path, RULE)
        except Unanswered as error:
            return _fail(call, f"Cannot edit {path}: {error}", "the file could not be read")

        edit = snippets.replace_snippet(old, given["find"], given["replace"], given.get("count"))
        if isinstance(edit, snippets.Miss):
            text = edit.message
            if (yield from concerns.of_reading(self._state, call, read.tool, {read.path: path})):
                text = "The snippet did not match, and the file may be shown only once confirmed."
            return _fail(call, text, text.partition("\n")[0])
        if complaint := broken_by_edit(path, old, edit.text):
            text = f"Nothing was written, since the edit would break {path}: {complaint}"
            return _fail(call, text, "the edit would break the file's syntax")

        arguments = {write.path: path, write.content: edit.text}
        params = call.message.params | {"name": write.tool, "arguments": arguments}
        params.pop("task", None)
        change_params(call, params, RULE, f"writes {path} with {write.tool}")
        call.base = old
        answer = yield from proceed(call)
        if answer.failed or not answer.final:
            return answer
        result = answer.result()
        result.pop("structuredContent", None)  # some clients would show it instead of the text
        result["content"] = [wire.text_block(edit.summary), *as_list(result.get("content"))]
        return rewrite(answer, {"result": result}, RULE, edit.summary)


def _fail(call: Call, text: str, reason: str) -> Message:
    return refuse(call, text, RULE, reason, "error")


def _problem(given: Json) -> str | None:
    for name in "path", "find", "replace":
        if not isinstance(given.get(name), str):
            return f"the argument {name} must be a string"
    count = given.get("count")
    if count is not None and (type(count) is not int or count < 1):
        return "the argument count must be a whole number of at least 1"
    return None
