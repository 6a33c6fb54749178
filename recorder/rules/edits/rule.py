"""A tool that replaces a snippet, so that a model need not write a whole file out again.

It reads with the server's read tool. The client's call then goes on as a call of the write tool,
so the rules after this one, and cancellation, apply to it as to any write.
"""

from recorder.core.events import Event
from recorder.core.flows import Call, Flow, Proceed, Work, change_params, refuse, rewrite
from recorder.core.rule import Rule, in_answer
from recorder.policy import Edit
from recorder.protocol import wire
from recorder.protocol.methods import CALL_TOOL, LIST_TOOLS
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json, Message, as_list
from recorder.rules.confirm import concerns
from recorder.rules.edits import marks, turns
from recorder.rules.edits.wholeness import NotWhole, stripped_from
from recorder.rules.server import Unanswered, call_tool, read_file

NAME = turns.NAME

_DESCRIPTION = (
    "Replace a snippet in a file, and leave the rest as it is. "
    "The snippet must occur exactly once, or `count` times."
)
SCHEMA = {
    "type": "object",
    "properties": {
        "path": {"type": "string"},
        "find": {"type": "string", "description": "The text to replace, as the file has it"},
        "replace": {"type": "string", "description": "The text to put in its place"},
        "count": {"type": "integer", "minimum": 1},
    },
    "required": ["path", "find", "replace"],
}


def _add_tool(proceed: Proceed, call: Call) -> Flow:
    answer = yield from proceed(call)
    if answer.failed or call.policy.edit is None:
        return answer
    result, name = answer.result(), call.policy.edit.name
    tools = [entry for entry in entries(result) if entry["name"] != name]
    if result.get("nextCursor") is None:
        tools.append({"name": name, "description": _DESCRIPTION, "inputSchema": SCHEMA})
    if tools == result.get("tools"):
        return answer
    return rewrite(answer, {"result": result | {"tools": tools}}, NAME, f"added {name}")


def _take_turns(proceed: Proceed, call: Call) -> Flow:
    file = turns.file_written(call.state, call.message.logged)
    if file is not None:
        call.lingers = True
        yield from turns.queue_for(call, file)
    if turns.is_edit_or_write(call.state, call.message.tool):
        yield from turns.take(call)
    policy = call.policy.edit
    if policy and call.message.tool == policy.name:
        return (yield from _edit(proceed, call, policy))
    return (yield from proceed(call))


def _edit(proceed: Proceed, call: Call, policy: Edit) -> Flow:
    # Most policies have no edit tool, and start sooner without these.
    from recorder.rules.edits import snippets
    from recorder.rules.edits.syntax import broken_by_edit

    given, (read, write) = call.message.arguments, (policy.read, policy.write)
    if problem := _problem(given):
        return _fail(call, f"Nothing was changed: {problem}.", problem)
    path = given["path"]
    try:
        old, result = yield from read_file(call, read, path, NAME)
        stripped = yield from stripped_from(call, policy, old, result)
    except Unanswered as error:
        return _fail(call, f"Cannot edit {path}: {error}", "the file could not be read")
    except NotWhole as doubt:
        text = f"Nothing was written: what {read.tool} gave may not be all of {path}: {doubt}."
        return _fail(call, text, "the read may not be the whole file")

    edit = snippets.replace_snippet(old, given["find"], given["replace"], given.get("count"))
    if isinstance(edit, snippets.Miss):
        text = edit.message
        if (yield from concerns.of_reading(call, read.tool, {read.path: path})):
            text = "The snippet did not match, and the file may be shown only once confirmed."
        return _fail(call, text, text.partition("\n")[0])
    if complaint := broken_by_edit(path, old, edit.text):
        text = f"Nothing was written, since the edit would break {path}: {complaint}"
        return _fail(call, text, "the edit would break the file's syntax")

    arguments = {write.path: path, write.content: marks.put_back(edit.text, stripped)}
    params = call.message.params | {"name": write.tool, "arguments": arguments}
    params.pop("task", None)
    change_params(call, params, NAME, f"writes {path} with {write.tool}")
    call.base = old
    call.asks_later |= stripped != marks.NONE
    answer = yield from proceed(call)
    if answer.failed or not answer.final:
        return answer
    result, summary = answer.result(), edit.summary
    if stripped != marks.NONE:
        summary += yield from _undo_doubling(call, policy, path, edit.text, stripped)
    result.pop("structuredContent", None)  # some clients would show it instead of the text
    result["content"] = [wire.text_block(summary), *as_list(result.get("content"))]
    return rewrite(answer, {"result": result}, NAME, summary)


def _undo_doubling(call: Call, policy: Edit, path: str, text: str, stripped: str) -> Work[str]:
    """Only a write shows whether the server puts the marks back too. Returns any warning."""
    try:
        read_back, _ = yield from read_file(call, policy.read, path, NAME)
        if (needed := marks.not_doubled(stripped, text, read_back)) != stripped:
            write, reason = policy.write, "writes again, without the marks that the server adds"
            arguments = {write.path: path, write.content: marks.put_back(text, needed)}
            yield from call_tool(call, write.tool, arguments, NAME, reason)
    except Unanswered as error:
        return f" Check that the file's byte order mark or CRs are not doubled: {error}."
    return ""


def _fail(call: Call, text: str, reason: str) -> Message:
    return refuse(call, text, NAME, reason, "error")


def _problem(given: Json) -> str | None:
    for name in "path", "find", "replace":
        if not isinstance(given.get(name), str):
            return f"the argument {name} must be a string"
    if wire.storable(given["replace"]) != given["replace"]:
        # A server may empty the file before it finds that it cannot encode the text.
        return "the argument replace holds half a surrogate pair"
    count = given.get("count")
    if count is not None and (type(count) is not int or count < 1):
        return "the argument count must be a whole number of at least 1"
    return None


def _reads_live(call: Call, event: Event) -> bool:
    """An edit reads its arguments and the file."""
    is_edit = call.policy.edit is not None and call.event.tool == call.policy.edit.name
    return is_edit and not in_answer(call, event)


RULE = Rule(
    name=NAME,
    is_on=lambda policy: policy.edit is not None,
    steps={LIST_TOOLS: _add_tool, CALL_TOOL: _take_turns},
    memory=turns.Turns,
    reads_live=_reads_live,
)
