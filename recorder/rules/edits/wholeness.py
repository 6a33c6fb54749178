"""Tell whether a read gave the whole file. MCP has no field that says so.

A cut need leave no sign, so a read is not believed for the lack of one. It takes a second source:
the file itself, if it is on the proxy's machine, or its size as another tool of the server has it.
Only a short read that does not end where a limit would be set does without.
"""

import contextlib
import os
import re

from recorder.core.flows import Call, Work
from recorder.policy import Edit, ReadTool
from recorder.protocol import wire
from recorder.rules.edits.turns import NAME
from recorder.rules.server import Unanswered, call_tool

SHORT_LINES, SHORT_CHARACTERS = 50, 4000
SHORT_UNENDED = 500
"""For a text with no final line break, as most cuts leave it."""
LOST_CRS = "crlf"
"""The read is a CRLF file with LF alone, and a write on this system would not put the CRs back."""

_USUAL_LINES = (10, 20, 25, 30, 32, 40)
_USUAL_SNIPPETS = (100, 128, 200, 250, 256, 300, 400)
_USUAL_SIZES = (500, 512, 1000, 1024, 2000, 2048, 3000, 4000)
_GIVES_SIZE = re.compile(r"(?:(?<![A-Za-z])|(?=[A-Z]))(?i:info|stats?|size|metadata)(?![a-z])")
_SIZE = re.compile(
    r"(?i)(?<!blk)(?<!block)(?<!block[ _])"  # a block's 4096 is a likely limit too
    r"(?:(?:size|bytes|length)\W{1,4}|\A\s*(?=\d+\s*\Z))(\d{1,15})\b(?![.,]\d| [KMG]i?B?\b)"
)
_NOTICE = re.compile(
    r"(?i)\btruncated\b|\b(?:more|remaining) (?:lines|char|bytes)|\w omitted\b|(?:\.{3}|…)\W*\Z"
)
_NUMBERED = re.compile(r"(?m)^ *1[\t:|→ ].*\n *2[\t:|→ ].*\n *3[\t:|→ ]")
_FLAG = re.compile(rb'(?i)"(?:(?:is_?)?truncated|has_?more)":true')


def why_not_whole(
    call: Call, edit: Edit, text: str, result: wire.Json, is_same: bool | str | None
) -> Work[str | None]:
    """`is_same` is what the host has found with `is_text_of`."""
    if is_same is not None:
        return None if is_same else "it differs from the file on this machine"
    path = call.message.arguments["path"]
    if sizes := (yield from _stated_sizes(call, edit, path)):
        size, lines = len(text.encode(errors="replace")), text.count("\n")
        # The server may have taken out a byte order mark, or each CR.
        is_same = not {size, size + 3, size + lines, size + lines + 3}.isdisjoint(sizes)
        return None if is_same else f"it has {size:,} bytes, and the file {sizes[0]:,}"
    if _FLAG.search(wire.dump(result | {"content": None})) or not _is_short_and_plain(text):
        return (
            "nothing shows that it is. In the proxy's policy, the user can name a tool that gives"
            " a file's size as edit.size, or set edit.trust_reads if reads are never cut"
        )
    return None


def _stated_sizes(call: Call, edit: Edit, path: str) -> Work[list[int]]:
    """The numbers that the server calls a size, when asked about the file."""
    if sizer := edit.size or _listed_sizer(call, edit.read.path):
        with contextlib.suppress(Unanswered):
            reason = f"asks for the size of {path}"
            result = yield from call_tool(call, sizer.tool, {sizer.path: path}, NAME, reason)
            answers = [*wire.texts(result), str(result.get("structuredContent"))]
            return [int(size) for answer in answers for size in _SIZE.findall(answer)]
    return []


def _listed_sizer(call: Call, argument: str) -> ReadTool | None:
    """A read-only tool, such as `get_file_info`, that needs only the path."""
    for name, tool in call.state.catalog.tools.items():
        if tool.read_only and tool.required == {argument} and _GIVES_SIZE.search(name):
            return ReadTool(name, argument)
    return None


def _is_short_and_plain(text: str) -> bool:
    limit = SHORT_CHARACTERS if text.endswith("\n") else SHORT_UNENDED
    if len(text) >= limit or text.count("\n") >= SHORT_LINES or _ends_at_usual_limit(text):
        return False
    lines = text.strip().split("\n")
    return not (_NOTICE.search("\n".join(lines[:1] + lines[-3:])) or _NUMBERED.search(text))


def _ends_at_usual_limit(text: str) -> bool:
    """A server may keep a limit on size by leaving out the whole line that would pass it."""
    lines = text.removesuffix("\n").split("\n")
    sizes, line = (len(text), len(text.encode(errors="replace"))), min(max(map(len, lines)), 100)
    if len(lines) in _USUAL_LINES or (not text.endswith("\n") and len(text) in _USUAL_SNIPPETS):
        return True
    return any(0 <= limit - size <= line for size in sizes for limit in _USUAL_SIZES)


def is_text_of(file: bytes, text: str) -> bool | str | None:
    """None if this seems to be another file: a server may have its own, under the same path."""
    ours, theirs = (
        each.removeprefix("\ufeff").replace("\r\n", "\n")
        for each in (file.decode(errors="replace"), text)
    )
    if ours == theirs and b"\r\n" in file and "\r" not in text and os.linesep == "\n":
        return LOST_CRS if file.count(b"\r\n") == file.count(b"\n") else False
    if ours == theirs:
        return True
    opens_alike = ours and all(line in theirs for line in ours[:200].split("\n")[:3])
    return False if opens_alike or ours.startswith(theirs) else None
