"""Tell whether a read gave the whole file. MCP has no field that says so.

If the file is on the proxy's machine, it is compared with the text. If not, the text is searched
for what a limit leaves behind: a notice at either end, a flag in the result, or a round size.
"""

import re

from recorder.core.flows import Call, LookUp, Work
from recorder.protocol import wire

_NOTICE = re.compile(
    r"(?im)\btruncat(?:ed|ion)\b|\b(?:more|remaining) (?:lines|characters|chars|bytes|tokens)\b"
    r"|\b(?:lines|characters|chars|bytes|tokens|output|content) (?:omitted|elided|cut|clipped)\b"
    r"|\b(?:showing|reading) (?:the )?(?:first |lines? )?\d|\blines \d+ ?(?:-|to) ?\d+ of \d"
)
_NUMBERED = re.compile(r" *1[\t:|→ ].*\n *2[\t:|→ ].*\n *3[\t:|→ ]")
_FLAG = re.compile(rb'(?i)"(?:(?:is_?)?truncated|has_?more)":true')
_NOTICE_LINES = 3


def why_not_whole(call: Call, path: str, text: str, result: wire.Json) -> Work[str | None]:
    is_same = yield LookUp("file", (path, text))
    if is_same is not None:
        return None if is_same else "it differs from the file on this machine"
    lines = text.removesuffix("\n").split("\n")
    ends = "\n".join(line[-300:] for line in lines[:1] + lines[-_NOTICE_LINES:])
    if _FLAG.search(wire.dump(result | {"content": None})) or _NOTICE.search(ends):
        return "it says that a part is left out"
    if _NUMBERED.match(text):
        return "its lines are numbered"
    bare = text.removesuffix("...").removesuffix("…")
    sizes = len(text), len(bare), len(bare.encode(errors="replace"))
    count = len(lines) - (lines[-1].strip(" []()") in ("...", "…"))
    if count % 100 == 0 or any(size and not (size % 1000 and size % 1024) for size in sizes):
        return "it has a round size, as if it had been cut at a limit"
    return None


def is_text_of(file: bytes, text: str) -> bool | None:
    """None if this seems to be another file: a server may have its own, under the same path."""
    ours, theirs = (
        each.removeprefix("\ufeff").replace("\r\n", "\n")
        for each in (file.decode(errors="replace"), text)
    )
    if ours == theirs:
        return True
    opening = ours[:200].split("\n")[:3]
    return (
        False
        if ours.startswith(theirs) or (ours and all(map(theirs.__contains__, opening)))
        else None
    )
