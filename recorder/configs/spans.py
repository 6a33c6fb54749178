"""Where each value stands in a config's text, and edits that touch nothing else.

A config is never parsed and printed again, so all that no edit covers keeps its bytes.
`remove` is the exact inverse of `prepend` and `add_after`.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

_GAP = re.compile(r"(?:\s+|(?://|#)[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_BLANKS = re.compile(r"[ \t\r\n]*")
_SPACE = " \t\r\n"


class TextEdit(NamedTuple):
    start: int
    end: int
    text: str


class Key(NamedTuple):
    name: str
    lead: int  # where its member begins: at the `a.` of TOML's `a.name`
    start: int
    end: int


@dataclass(eq=False)
class Node:
    """A value, and its place in `source`."""

    source: str
    value: Any
    start: int
    end: int
    key: Key | None = None
    commas: bool = True  # False where members stand one to a line, as in a TOML table
    read: Callable[[], list["Node"]] = list
    is_shared: bool = False  # a YAML anchor or alias

    @cached_property
    def parts(self) -> list["Node"]:
        """An array's items or a table's members, in the order of the text."""
        return self.read()

    @cached_property
    def members(self) -> dict[str, "Node"]:
        return {part.key.name: part for part in self.parts if part.key}

    @property
    def raw(self) -> str:
        return self.source[self.start : self.end]

    @property
    def is_block(self) -> bool:
        """Whether it is a YAML collection with no brackets. A TOML table has no extent."""
        return not self.commas and self.end > self.start

    @property
    def lead(self) -> int:
        return self.key.lead if self.key else self.start


def apply(text: str, edits: Iterable[TextEdit], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]` with the edits made. Insertions at one place keep their order."""
    pieces = []
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[start : edit.start], edit.text]
        start = max(start, edit.end)
    return "".join([*pieces, text[start:end]])


def past(filler: re.Pattern[str], text: str, at: int) -> int:
    """Where the filler that starts at `at` ends. There may be none."""
    found = filler.match(text, at)
    return found.end() if found else at


def quote(text: str) -> str:
    """A string that reads the same in JSON, TOML and YAML."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def array(items: Iterable[str], table: Node) -> str:
    """A new member's value. In YAML, not every plain string may stand between brackets."""
    if table.is_block:
        return "".join(f"{_new_line(table.parts[0])}  - {item}" for item in items)
    return f"[{', '.join(items)}]"


def new_table(raws: Mapping[str, str], model: Node, parent: Node) -> str:
    """The same for a table, with members in the syntax of `model`."""
    members = [_member_like(model, name, raw) for name, raw in raws.items()]
    if parent.is_block:
        return "".join(f"{_new_line(parent.parts[0])}  {member}" for member in members)
    return f"{{{', '.join(members)}}}"


def replace(node: Node, raw: str) -> TextEdit:
    return TextEdit(node.start, node.end, raw)


def reword(node: Node, word: str) -> TextEdit:
    """Give a string another plain word, between the quotes that it has."""
    mark = node.raw[0] if node.raw[0] in "\"'" else ""
    return replace(node, mark + word + mark)


def rename(member: Node, name: str) -> TextEdit:
    assert member.key
    return TextEdit(member.key.start, member.key.end, _key_like(member, name))


def prepend(items: Node, raws: Sequence[str], before: int = 0) -> TextEdit:
    """Insert into an array, one to a line if its items stand so."""
    if not items.parts:
        return TextEdit(items.start + 1, items.start + 1, ", ".join(raws))
    at = items.parts[before].start
    separator = "," + (_line_break_before(items.source, at) or " ")
    if items.is_block:
        separator = _new_line(items.parts[before], keep="-")
    return TextEdit(at, at, "".join(raw + separator for raw in raws))


def add_after(table: Node, member: Node, name: str, raw: str) -> TextEdit:
    assert member.key
    text = member.source
    line_break = _line_break_before(text, member.lead)
    separator = f",{line_break or ' '}" if table.commas else (line_break or _new_line(member))
    dotted = text[member.lead : member.key.start]
    added = separator + dotted + _member_like(member, name, raw)
    return TextEdit(member.end, member.end, added)


def remove(container: Node, unwanted: Sequence[Node]) -> list[TextEdit]:
    """Take parts out, each with one comma. Comments beside them stay."""
    text = container.source
    if container.is_block and container.key and len(unwanted) == len(container.parts):
        empty = "[]" if isinstance(container.value, list) else "{}"
        return [TextEdit(container.key.end, container.end, f": {empty}")]
    if container.is_block and isinstance(container.value, list):
        pairs = pairwise(container.parts)
        return [TextEdit(item.start, after.start, "") for item, after in pairs if item in unwanted]
    edits = []
    previous = None  # the part before this one, once some part has been kept
    for part in container.parts:
        if part not in unwanted:
            previous = part
        elif not container.commas:
            start = part.lead - len(_line_break_before(text, part.lead))
            edits.append(TextEdit(start, part.end, ""))
        elif previous:
            comma = past(_GAP, text, previous.end)
            start = _before_blanks(text, part.lead)
            # After a comment, the line break may be all that ends it.
            if start != comma + 1:
                start = part.lead
            edits += [TextEdit(comma, comma + 1, ""), TextEdit(start, part.end, "")]
            previous = part
        else:
            edits.append(TextEdit(part.lead, part.end, ""))
            comma = past(_GAP, text, part.end)
            if text[comma] == ",":
                edits.append(TextEdit(comma, past(_BLANKS, text, comma + 1), ""))
    start, end = container.start + 1, container.end - 1
    if container.commas and text[start].isspace() and apply(text, edits, start, end).isspace():
        return [TextEdit(start, end, "")]  # a formatter spread these over lines; close the brackets
    return edits


def _member_like(model: Node, name: str, raw: str) -> str:
    """A new member, in the syntax of an old one."""
    assert model.key
    joint = ":" if model.source[past(_GAP, model.source, model.key.end)] == ":" else " ="
    return _key_like(model, name) + joint + (raw if raw[0].isspace() else f" {raw}")


def _key_like(model: Node, name: str) -> str:
    assert model.key
    mark = model.source[model.key.start]
    return f"{mark}{name}{mark}" if mark in "\"'" else name


def _before_blanks(text: str, at: int) -> int:
    while at and text[at - 1] in _SPACE:
        at -= 1
    return at


def _new_line(part: Node, keep: str = "") -> str:
    """A line ending, and an indent up to the part's column. Only `keep` is not blanked in it."""
    text = part.source
    start = max(text.rfind("\n", 0, part.lead), text.rfind("\r", 0, part.lead)) + 1
    ending = "\r\n" if text.endswith("\r\n", 0, start) else text[start - 1 : start] or "\n"
    return ending + "".join(char if char in keep else " " for char in text[start : part.lead])


def _line_break_before(text: str, at: int) -> str:
    """The line ending and indent that stand before `at`, if it opens its line."""
    found = re.search(r"(?:\r\n|\r|\n)[ \t]*\Z", text[_before_blanks(text, at) : at])
    return found[0] if found else ""
