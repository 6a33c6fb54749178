"""A diff of two texts to show a person, cut to size without cutting a secret in two."""

import re
from collections import Counter
from collections.abc import Iterator

from recorder.sequences import Stretch, align, shared_length
from recorder.terminal import printable

CONTEXT = 3  # lines around a change or a nearest block
_LINE_WIDTH = 300
_LONGEST_KEY = 60
# Only blanks end a word, since a password may hold any sign. Compact JSON has none, but has keys.
_WORD_GAP = re.compile(rf'\A|\Z|(?<=[ \t\n])|(?=[ \t\n])|(?<=,)(?="[\w-]{{1,{_LONGEST_KEY}}}":)')


def whole_words(text: str, start: int, stop: int) -> range:
    """The widest part of `text[start:stop]` that cuts no word in two.

    What is shown is also logged, and redaction cannot recognise a part of a secret.
    """
    stop = min(stop, len(text))
    gaps = (gap.start() for gap in _WORD_GAP.finditer(text, start, stop + _LONGEST_KEY + 4))
    cuts = [at for at in gaps if at <= stop]
    return range(cuts[0], cuts[-1]) if cuts else range(0)


def clip(line: str, focus: int) -> str:
    """A long line's words around `focus`, saying how much is left out on each side."""
    start = max(min(focus - _LINE_WIDTH // 3, len(line) - _LINE_WIDTH), 0)
    kept = whole_words(line, start, start + _LINE_WIDTH) or range(0)
    before, after = (
        f"[{size:,} characters left out]" if size else ""
        for size in (kept.start, len(line) - kept.stop)
    )
    return " ".join(filter(None, (before, line[kept.start : kept.stop], after)))


def line_origins(changes: list[Stretch], old_count: int, new_count: int) -> list[int]:
    """For each new line, the index of the old line that it is, replaces or follows."""
    origins: list[int] = []
    at = 0
    for old, new in changes:
        origins += range(at, old.start)
        origins += (max(min(old.start + n, old.stop - 1), 0) for n in range(len(new)))
        at = old.stop
    origins += range(at, at + new_count - len(origins))
    return [min(origin, old_count - 1) for origin in origins]


def diff(path: str, old: str, new: str, limit: int) -> str:
    """A unified diff that is safe on a terminal, or "" if the texts are equal.

    Past `limit` characters it is cut, and says how much is left out. That note is always given.
    """
    if old == new:
        return ""
    if all(text.count("\n") == text.count("\r\n") for text in (old, new)):
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    rows = [("--- ", path, 0), ("+++ ", path, 0)]
    rows += _diff_rows(*(re.findall(r".*\n|.+", text) for text in (old, new)))
    fits = sum(len(sign) + len(line) + 1 for sign, line, _ in rows) <= limit + 1
    shown: list[str] = []
    size = -1
    for sign, line, focus in rows:
        parts = (line if fits else clip(line, focus)).split("\t")
        shown.append(sign + "\t".join(map(printable, parts)))
        size += len(shown[-1]) + 1
        if size > limit:
            break
    else:
        return "\n".join(shown)
    signs = Counter(sign for sign, _, _ in rows[len(shown) :])
    while True:
        size -= len(shown.pop()) + 1
        signs[rows[len(shown)][0]] += 1
        note = (
            f"[{signs.total():,} more lines left out: {signs['+']:,} added, {signs['-']:,} removed]"
        )
        if size + len(note) < limit or not shown:
            return "\n".join([*shown, note])


def _diff_rows(old: list[str], new: list[str]) -> Iterator[tuple[str, str, int]]:
    """Each row's sign and text, and the column that matters most in it."""
    hunks: list[list[Stretch]] = []
    for change in align(old, new):
        if not hunks or change.old.start - hunks[-1][-1].old.stop > 2 * CONTEXT:
            hunks.append([])
        hunks[-1].append(change)
    for hunk in hunks:
        lead, trail = min(hunk[0].old.start, CONTEXT), min(len(old) - hunk[-1].old.stop, CONTEXT)
        sides = [
            range(a.start - lead, b.stop + trail) for a, b in zip(hunk[0], hunk[-1], strict=True)
        ]
        yield "@@ ", "-{} +{} @@".format(*(f"{s.start + bool(s)},{len(s)}" for s in sides)), 0
        at = sides[0].start
        for change in hunk:
            removed, added = [old[i] for i in change.old], [new[j] for j in change.new]
            columns = list(map(shared_length, removed, added))
            yield from _signed(" ", old[at : change.old.start], [])
            yield from _signed("-", removed, columns)
            yield from _signed("+", added, columns)
            at = change.old.stop
        yield from _signed(" ", old[at : at + trail], [])


def _signed(sign: str, lines: list[str], columns: list[int]) -> Iterator[tuple[str, str, int]]:
    for index, line in enumerate(lines):
        yield sign, line.removesuffix("\n"), columns[index] if index < len(columns) else 0
        if not line.endswith("\n"):
            yield "\\ ", "No newline at end of file", 0
