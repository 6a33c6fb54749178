"""The marks that a server's read may strip from a file: its byte order mark, and its CRs.

Which of them is stripped is a string such as "bom crlf", since the host's findings are logged.
"""

from typing import Literal

BOM = "\ufeff"
NONE, PARTIAL = "none", "partial"
_FORMS = ("bom", "crlf", "bom crlf")


def put_back(text: str, marks: str) -> str:
    return BOM * ("bom" in marks) + (text.replace("\n", "\r\n") if "crlf" in marks else text)


def by_file(file: bytes, text: str) -> str | Literal[False] | None:
    """The marks that a file has and a read of it lacks, or `PARTIAL` if the read lacks more.

    False if it only opens alike, and None if it does not: a server may have its own file there.
    """
    ours = file.decode(errors="replace")
    for marks in NONE, *_FORMS:
        if ours == put_back(text, marks):
            return marks
    ours, theirs = (
        each.removeprefix(BOM).replace("\r\n", "\n").replace("\r", "\n") for each in (ours, text)
    )
    if ours.startswith(theirs):
        return PARTIAL
    return False if ours and all(line in theirs for line in ours[:200].split("\n")[:3]) else None


def by_size(size: int, text: str) -> str:
    """The marks that account for a file's size, if its read is uncut. In doubt, none."""
    missing, lines = size - len(text.encode()), 0 if "\r" in text else text.count("\n")
    if missing == 3:  # three of its lines may end with CRLF
        return "bom" if lines < 3 else NONE
    return {lines + 3: "bom crlf", lines: "crlf", 0: NONE}.get(missing, NONE)


def not_doubled(marks: str, text: str, read_back: str) -> str:
    """The marks less those that the server's write adds by itself, as on Windows.

    `text` was written with the marks put back, so a read of it shows what was added again.
    """
    for added in _FORMS:
        doubled = put_back(text, added)
        if read_back in (doubled, doubled.replace("\r", "\n")):
            return " ".join(mark for mark in marks.split() if mark not in added)
    return marks
