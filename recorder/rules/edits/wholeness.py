"""Tell whether a read gave the whole file. MCP has no field that says so.

A cut need leave no sign, so it takes evidence: the file itself, if it is on the proxy's machine,
its size as the server states it, or the user's word. None of them outweighs a sign of loss in
another, since a file on this machine may only be a copy.
"""

import contextlib
import re

from recorder.core.events import Notice
from recorder.core.flows import Call, Decide, LookUp, Work
from recorder.policy import Edit, ReadTool
from recorder.protocol import wire
from recorder.protocol.wire import Json, as_object
from recorder.rules.edits import marks
from recorder.rules.edits.turns import NAME
from recorder.rules.server import Unanswered, call_tool

_GIVES_SIZE = re.compile(r"(?:(?<![A-Za-z])|(?=[A-Z]))(?i:info|stats?|size|metadata)(?![a-z])")
_BYTES = r"(?:size(?:[ _]?(?:in[ _]?)?bytes)?|bytes)"
_FILE_SIZE = rf"(?:(?:file|total|st)[ _]?{_BYTES})"
"""Beside a read, a bare `size` may be that of the piece."""
_ANY_SIZE = rf"(?:{_FILE_SIZE}|{_BYTES}|content[ _-]?length)"
_STATED = re.compile(
    # The whole label, so no `block size` or `max_bytes`; and no unit but bytes.
    rf"""(?im)(?:(?:^|[{{(,;|])[ \t"'*-]{{0,40}}{_ANY_SIZE}[ "'*:=]{{1,6}}|\A)(\d{{1,15}})"""
    r"""(?= ?(?:bytes|B)\b|["'*]*(?:\s*\Z|\r?$|[,;)}|](?!\d)| [ |(]|\t))"""
)
_FLAG = re.compile(rb'(?i)"(?:(?:is_?)?truncated|has_?more)":true')
_NOTICE = re.compile(r"(?i)\b(?:truncated|omitted|(?:more|remaining) \w+)\b|(?:\.{3}|…)\W{0,3}\Z")
_NAME_A_SIZER = (
    'size = { tool = "NAME", path = "ARGUMENT" } if a tool gives a file\'s size in bytes, or '
)


class NotWhole(Exception):
    """The text says why the read may not be the whole file."""


def stripped_from(call: Call, edit: Edit, text: str, result: Json) -> Work[str]:
    """The marks that the file has and its read lacks, if the read is otherwise whole."""
    path = call.message.arguments["path"]
    local = yield LookUp("file", (path, text))
    if local is True:  # from a mock, whose recording may lack the size
        return marks.NONE
    if _FLAG.search(wire.dump(result | {"content": None})):
        raise NotWhole("the server says that there is more")
    if local == marks.PARTIAL:
        raise NotWhole("it lacks text or line endings that the file on this machine has")
    size = yield from _stated_size(call, edit, path, result)
    stripped: str = local or (marks.NONE if size is None else marks.by_size(size, text))
    file, why = marks.put_back(text, stripped), None
    if size not in (None, len(text.encode())):
        why = f"it has {len(text.encode()):,} bytes, and the file {size:,}"
    if size not in (None, len(file.encode()), len(file)):  # some servers count characters
        raise NotWhole(why or "the server's size is not that of the file on this machine")
    if local or edit.trust_reads:
        return stripped
    if local is False:
        why = "it differs from the file on this machine"
    elif size is None:
        why = "nothing shows that it is"
    elif _NOTICE.search(text.rstrip().rpartition("\n")[2]):  # it may be as long as what was cut
        why = "its last line may be a notice of a cut"
    if why is None:  # the size is exact: any other may be a cut as well as stripped marks
        return marks.NONE
    remedy = "Under [edit] in the proxy's policy, add " + _NAME_A_SIZER * (size is None)
    remedy += f"trust_reads = true if {edit.read.tool} never cuts a file"
    yield Decide(NAME, Notice(), f"An edit was refused, since its read may be cut. {remedy}.")
    raise NotWhole(f"{why}. Tell the user: {remedy}")


def _stated_size(call: Call, edit: Edit, path: str, read: Json) -> Work[int | None]:
    """The largest that the server states: another may be a limit, or the size of the piece."""
    sizer = edit.size or _listed_sizer(call, edit.read.path)
    sizes = _in_fields(read, _ANY_SIZE if sizer == edit.read else _FILE_SIZE)
    if sizer and sizer != edit.read:
        with contextlib.suppress(Unanswered):
            reason = f"asks for the size of {path}"
            result = yield from call_tool(call, sizer.tool, {sizer.path: path}, NAME, reason)
            answers = [*wire.texts(result), wire.dump(result.get("structuredContent")).decode()]
            sizes |= {int(size) for answer in answers for size in _STATED.findall(answer)}
    return max(sizes, default=None)


def _in_fields(result: Json, label: str) -> set[int]:
    """A read's texts are the file's own, so only its numbers count."""
    return {
        value
        for part in (result.get("structuredContent"), result.get("_meta"))
        for name, value in as_object(part).items()
        if type(value) is int and re.fullmatch(label, name, re.IGNORECASE)
    }


def _listed_sizer(call: Call, argument: str) -> ReadTool | None:
    """A read-only tool, such as `get_file_info`, that needs only the path."""
    for name, tool in call.state.catalog.tools.items():
        if tool.read_only and tool.required == {argument} and _GIVES_SIZE.search(name):
            return ReadTool(name, argument)
    return None
