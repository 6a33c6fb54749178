"""Show the lines that would change, without the secrets that share those lines.

Nobody can tell which argument, variable or comment is a secret, so every string that keeps its
place is shown as "…", and comments are left out.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from recorder.configs.plan import EntryPlan
from recorder.configs.remote import secret_urls
from recorder.configs.spans import Node, TextEdit, apply

_STRING_OR_COMMENT = re.compile(
    r"""("(?:[^"\\]|\\.)*"|'[^']*'|\w://\S*)|(?://|#).*|/\*(?s:.*?)(?:\*/|$)"""
)  # in YAML, a URL needs no quotes
# Parked settings may hold comments.
_PARKED = re.compile(r"""(RECORDER_UNWRAP_\w+["']? ?[:=] )"(?:[^"\\]|\\.)*\"""")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


def diff(text: str, plans: Sequence[EntryPlan]) -> Iterator[str]:
    starts = [0, *(found.end() for found in _LINE_BREAK.finditer(text)), len(text) + 1]
    for plan in plans:
        masks = [mask for mask in _masks(plan.entry.node) if not _is_edited(mask, plan)]
        masks += _block_comments(plan.entry.node)
        for first, last, edits in _hunks(starts, plan):
            start, end = _within_entry(starts[first - 1], starts[last] - 1, plan.entry.node)
            hidden = [mask for mask in masks if mask.start < end and mask.end > start]
            yield f"@@ {plan.entry.label}, line {first} @@"
            for sign, shown in (("-", hidden), ("+", hidden + edits)):
                lines = apply(text, shown, start, end).rstrip()
                for url in secret_urls(plan.entry):
                    lines = lines.replace(url, '"…"')
                for line in _LINE_BREAK.split(lines):
                    line = _PARKED.sub(r'\1"…"', line)
                    yield sign + _STRING_OR_COMMENT.sub(r"\1", line).rstrip().expandtabs(4)


def _masks(node: Node) -> Iterator[TextEdit]:
    if node.parts:
        for part in node.parts:
            yield from _masks(part)
    elif node.value and not isinstance(node.value, bool):
        yield TextEdit(node.start, node.end, '"…"')


def _block_comments(entry: Node) -> Iterator[TextEdit]:
    """A line alone does not show that it begins inside one of these."""
    for found in _STRING_OR_COMMENT.finditer(entry.source, entry.lead, entry.end):
        if found[0].startswith("/*"):
            yield TextEdit(*found.span(), "")


def _is_edited(mask: TextEdit, plan: EntryPlan) -> bool:
    return any(edit.start < mask.end and edit.end > mask.start for edit in plan.edits)


def _hunks(starts: list[int], plan: EntryPlan) -> list[tuple[int, int, list[TextEdit]]]:
    """The edits in runs of neighbouring lines, with each run's first and last line number."""
    hunks: list[tuple[int, int, list[TextEdit]]] = []
    for edit in sorted(plan.edits, key=lambda edit: edit[:2]):
        first, last = bisect_right(starts, edit.start), bisect_right(starts, edit.end)
        earlier: list[TextEdit] = []
        if hunks and first <= hunks[-1][1] + 1:
            first, _, earlier = hunks.pop()
        hunks.append((first, last, [*earlier, edit]))
    return hunks


def _within_entry(start: int, end: int, entry: Node) -> tuple[int, int]:
    """Cut off what else stands on the entry's lines: a minified file is all one line."""
    if entry.end == entry.start:  # a TOML table, whose lines are its own
        return start, end
    return max(start, entry.lead), min(end, entry.end)
