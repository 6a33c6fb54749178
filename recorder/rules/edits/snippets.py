"""Replace a snippet in a file's text.

An edit keeps the BOM, the final newline or its lack, and the ending of every line that it does not
change. Only LF and CRLF end a line. All the work is near-linear in the size of the text, which is
why lines are compared here and not by difflib, which is quadratic or worse on repeated lines.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, chain, islice, pairwise, product
from typing import NamedTuple

import msgspec

from recorder.rules.diffs import CONTEXT, clip, line_origins
from recorder.rules.edits.indentation import BLANKS, measured_from, reindent
from recorder.sequences import Stretch, align

WHOLE_FILE_LINES = 400
WHOLE_FILE_CHARACTERS = 200_000
MAX_MATCHES = 100_000
MAX_INSERTED = 50_000_000

_REINDENTED = " The text matched at another indentation, so the replacement was re-indented."
_UNESCAPED = r" Literal \n and \t were read as line breaks and tabs."
_WHICH_DEPTH = (
    "Nothing was changed: the replacement could be meant at two depths. The line found is indented"
    " by {}. Start the text to find with all of that indentation, and indent every line of the"
    " replacement as it should stand in the file."
)
_WHICH_ESCAPES = (
    r"Nothing was changed: the text to find has a literal \n or \t where the file has a line break"
    " or a tab, so it is unclear what the backslashes in the replacement mean. Send both texts"
    " again with real line breaks and tabs."
)
_BREAKS = {r"\r\n": "\n", r"\n": "\n", r"\t": "\t"}
_JSON_ESCAPES = {**_BREAKS, r"\"": '"', "\\\\": "\\"}
_ESCAPE = re.compile(r"\\r\\n|\\.")
_WORD = re.compile(r"[^\W\d_]+|\d+")
_BLOCK_LINES = 60
_LISTED = 10


class EditedText(msgspec.Struct, frozen=True):
    text: str
    summary: str


class Miss(msgspec.Struct, frozen=True):
    message: str


_Match = tuple[int, int]


class _Replacement(NamedTuple):
    start: int
    end: int
    text: str  # what takes the place of the text from start to end
    reindented: bool = False


def replace_snippet(
    text: str, find: str, replace: str, count: int | None = None
) -> EditedText | Miss:
    """Replace `find`, which must occur exactly once, or `count` times."""
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    original = text.removeprefix(bom)
    body, find, replace = (
        part.removeprefix(bom).replace("\r\n", "\n") for part in (text, find, replace)
    )
    wanted = 1 if count is None else count
    if not find:
        return Miss("The text to find is empty. To insert, find a line nearby and repeat it.")
    if not 1 <= wanted <= MAX_MATCHES:
        return Miss(f"count must be between 1 and {MAX_MATCHES:,}.")
    if wanted * len(replace) > MAX_INSERTED:
        return Miss(f"The edit would insert more than {MAX_INSERTED:,} characters.")
    for (meant_find, meant_replace), by_line in product(_readings(find, replace), (False, True)):
        is_unescaped = meant_find != find
        spans = _line_spans(body, meant_find) if by_line else _exact_spans(body, meant_find)
        if not spans:
            continue
        if miss := _miscounted(body, spans, wanted):
            return miss
        if is_unescaped and not _has_plain_breaks(find, replace, meant_find):
            return Miss(_WHICH_ESCAPES)
        fit = _fit_lines if by_line else _fit_exact
        pieces = fit(body, spans, meant_find, meant_replace)
        if isinstance(pieces, Miss):
            return pieces
        lines, changes = _splice(body, pieces)
        if not changes:
            return Miss("No change: the replacement is the same as the text that it replaces.")
        summary = f"{_listed(map(_describe, changes), len(changes)).capitalize()}."
        summary += _UNESCAPED * is_unescaped
        summary += _REINDENTED * any(piece.reindented for piece in pieces)
        return EditedText(bom + _with_endings(original, lines, changes), summary)
    return _not_found(body, _unescape(find, _BREAKS))


def _readings(find: str, replace: str) -> Iterator[tuple[str, str]]:
    """The ways in which the two texts may have been meant, the most literal first."""
    yield find, replace
    if _unescape(find, _BREAKS) != find:
        for escapes in (_BREAKS, _JSON_ESCAPES):
            yield _unescape(find, escapes), _unescape(replace, escapes)


def _has_plain_breaks(find: str, replace: str, meant_find: str) -> bool:
    r"""Whether no escape in the replacement can be the file's own text, as in `C:\temp\new`.

    A break must border on a line of `find`, or come between a word and indentation. A tab must
    indent, as one in `find` does.
    """
    is_json = meant_find != _unescape(find, _BREAKS)
    escapes = _JSON_ESCAPES if is_json else _BREAKS
    used = set(_ESCAPE.findall(replace))
    if not used or "\n" in replace or used - escapes.keys():
        return not used
    known = {line.strip() for line in meant_find.split("\n")} - {""}
    lines = _unescape(replace, escapes).split("\n")
    for above, below in pairwise(lines):
        is_in_string = any(above.count(quote) % 2 and below.count(quote) % 2 for quote in "\"'`")
        is_bordered = above.strip() in known or below.strip() in known
        is_in_text = is_in_string or above.strip() != above.lstrip()
        if not is_bordered and (is_in_text or below[:1].strip() not in ("", "-", "}")):
            return False
    new = (line for line in lines if line.strip() not in known)
    return all("\t" not in (line.lstrip() if "\t" in meant_find else line) for line in new)


def _unescape(text: str, escapes: dict[str, str]) -> str:
    return _ESCAPE.sub(lambda escape: escapes.get(escape[0], escape[0]), text)


def _occurrences(text: str, part: str) -> Iterator[int]:
    """Every start of `part`, overlapping ones too, without comparing all of it at each."""
    at, period = text.find(part), ""
    while at >= 0:
        yield at
        if period and text.startswith(period, at + len(part)):
            at += len(period)
        else:
            previous, at = at, text.find(part, at + 1)
            if 0 < at - previous <= len(part) // 2:
                period = part[previous - at :]


def _exact_spans(body: str, find: str) -> list[_Match]:
    return [(at, at + len(find)) for at in islice(_occurrences(body, find), MAX_MATCHES + 1)]


def _line_spans(body: str, find: str) -> list[_Match]:
    """The runs of whole lines that equal those of `find` but for the blanks around each."""
    if find.isspace():
        return []
    lines, sought = _lines(body), _snippet_lines(find, find)
    bare, bare_find = (
        "\n".join(["", *(x.strip(BLANKS) for x in xs), ""]) for xs in (lines, sought)
    )
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    found = _line_indexes(bare, islice(_occurrences(bare, bare_find), MAX_MATCHES + 1))
    return [(starts[index], starts[index + len(sought)]) for index in found]


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _snippet_lines(snippet: str, find: str) -> list[str]:
    """Its lines, less the line breaks that only set it off from the text around it."""
    if find.startswith("\n"):
        snippet = snippet.removeprefix("\n")
    return _lines(snippet.rstrip(BLANKS))


def _line_indexes(text: str, offsets: Iterable[int]) -> Iterator[int]:
    return accumulate(text.count("\n", start, end) for start, end in pairwise([0, *offsets]))


def _miscounted(body: str, spans: list[_Match], wanted: int) -> Miss | None:
    overlap = any(start < end for (_, end), (start, _) in pairwise(spans))
    found = len(spans)
    if found == wanted and not overlap:
        return None
    times = f"more than {MAX_MATCHES:,}" if found > MAX_MATCHES else str(found)
    lines = dict.fromkeys(index + 1 for index in _line_indexes(body, (at for at, _ in spans)))
    advice = "Add some of the lines around it to make it unique"
    if overlap:
        advice = f"The matches overlap. {advice}"
    elif found < wanted:
        advice = f"count is {wanted}, and must be the number of matches"
    elif found <= MAX_MATCHES:
        advice += f", or set count to {found} to replace them all"
    return Miss(
        f"The text was found {times} time{'s' * (found > 1)}, at line{'s' * (len(lines) > 1)} "
        f"{_listed(map(str, lines), len(lines))}. {advice}."
    )


def _fit_lines(body: str, spans: list[_Match], find: str, replace: str) -> list[_Replacement]:
    sought, lines = _snippet_lines(find, find), _snippet_lines(replace, find)
    return [
        _Replacement(start, end, reindent(_lines(body[start:end]), sought, lines), True)
        for start, end in spans
    ]


def _fit_exact(
    body: str, spans: list[_Match], find: str, replace: str
) -> list[_Replacement] | Miss:
    """A match may leave out some indentation, and the replacement may or may not allow for that."""
    first, _, rest = find.partition("\n")
    lines = replace.rstrip(BLANKS + "\n").split("\n")
    # Later lines of `find` matched as they stand, so their writer knows the file's indentation.
    in_doubt = len(lines) > 1 and not rest.strip()
    removes_lines = not replace and find.endswith("\n")
    if not first.strip() or not (in_doubt or removes_lines):
        return [_Replacement(start, end, replace) for start, end in spans]

    @cache
    def fitted(margin: str) -> str | None:
        origin = measured_from(body, margin, first, lines) if margin else "file"
        if origin == "snippet":
            ending = replace[len("\n".join(lines)) :]
            return reindent([margin + first], [first], lines).removesuffix("\n") + ending
        return margin + replace if origin == "file" else None

    pieces = []
    for (start, end), margin in zip(spans, _margins(body, spans), strict=True):
        text = "" if removes_lines else fitted(margin)
        if text is None:
            return Miss(_WHICH_DEPTH.format(len(margin + first) - len(first.lstrip(BLANKS))))
        pieces.append(
            _Replacement(start - len(margin), end, text, text not in ("", margin + replace))
        )
    return pieces


def _margins(body: str, spans: list[_Match]) -> Iterator[str]:
    """For each span that starts within a line's indentation, the part that it leaves out."""
    for (_, previous), (start, _) in pairwise([(0, 0), *spans]):
        line = body.rfind("\n", max(previous - 1, 0), start) + 1
        margin = body[line:start] if line >= previous else ""
        yield "" if margin.strip(" \t") else margin


def _splice(body: str, pieces: list[_Replacement]) -> tuple[list[str], list[Stretch]]:
    """The lines of `body` with the pieces in place, and which of them changed."""
    parts: list[str] = []
    touched: list[Stretch] = []
    at = shift = 0
    firsts = _line_indexes(body, (piece.start for piece in pieces))
    for (start, end, piece, _), first in zip(pieces, firsts, strict=True):
        parts += body[at:start], piece
        at, removed = end, body.count("\n", start, end)
        stop, new_first = first + removed + 1, first + shift
        shift += piece.count("\n") - removed
        if touched and first < touched[-1].old.stop:
            first, new_first = (lines.start for lines in touched.pop())
        touched.append(Stretch(range(first, stop), range(new_first, stop + shift)))
    edited = "".join(parts) + body[at:]
    old, new = _lines(body), _lines(edited if body.endswith("\n") else edited.rstrip("\n"))
    # Keeping the final newline, or its lack, can take blank lines off the end.
    end_of_file = Stretch(range(len(old), len(old)), range(len(new), len(new)))
    while touched and (touched[-1].old.stop >= len(old) or touched[-1].new.stop >= len(new)):
        last = touched.pop()
        lost = max(last.new.start - len(new), 0)
        end_of_file = Stretch(
            range(last.old.start - lost, len(old)), range(last.new.start - lost, len(new))
        )
    touched.append(end_of_file)
    return new, [change for region in touched for change in align(old, new, region)]


def _with_endings(original: str, lines: list[str], changes: list[Stretch]) -> str:
    """Join the lines, each with the ending of the old line that it is, replaces or follows."""
    endings = re.findall(r"\r?\n", original) or ["\n"]
    origins = line_origins(changes, len(endings), len(lines))
    parts = [part for line, at in zip(lines, origins, strict=True) for part in (line, endings[at])]
    return "".join(parts if original.endswith("\n") else parts[:-1])


def _describe(change: Stretch) -> str:
    old, new = change
    if not new:
        return f"removed {_numbered(old)} of the old text"
    if not old:
        return f"added {_numbered(new)}"
    if len(old) == len(new):
        return f"changed {_numbered(new)}"
    return f"changed {_numbered(new)} (was {_numbered(old)})"


def _numbered(lines: range) -> str:
    return f"line {lines.stop}" if len(lines) == 1 else f"lines {lines.start + 1}-{lines.stop}"


def _listed(items: Iterable[str], total: int) -> str:
    more = f" and {total - _LISTED} more" if total > _LISTED else ""
    return ", ".join(islice(items, _LISTED)) + more


def _not_found(body: str, find: str) -> Miss:
    lines = _lines(body)
    if not lines:
        return Miss("The text was not found: the file is empty.")
    if len(lines) <= WHOLE_FILE_LINES and len(body) <= WHOLE_FILE_CHARACTERS:
        return Miss(f"The text was not found. Copy it from the file, which reads:\n{body}")
    # The nearest block shares the most terms with `find`, and a rare term counts for more.
    sought = set(_terms(find))
    shared = [sought.intersection(_terms(line)) for line in lines]
    spread = Counter(term for terms in shared for term in terms)
    if not spread:
        return Miss("The text was not found, and no line is like it. Read the file again.")
    scores = [sum(len(lines) // spread[term] for term in terms) for terms in shared]
    totals = [0, *accumulate(scores)]
    size = min(len(_lines(find)), _BLOCK_LINES, len(lines))
    best = max(range(len(lines) - size + 1), key=lambda at: totals[at + size] - totals[at])
    block = range(max(best - CONTEXT, 0), min(best + size + CONTEXT, len(lines)))
    shown = []
    for at in block:
        words = (term for term in shared[at] if isinstance(term, str))
        telling = min(words, key=lambda word: (spread[word], -len(word), word), default="")
        shown.append(clip(lines[at], lines[at].lower().find(telling)))
    heading = f"The text was not found. Copy it from the nearest block, {_numbered(block)}:"
    return Miss("\n".join([heading, *shown]))


def _terms(text: str) -> Iterator[str | tuple[str, str]]:
    """Its words, and each pair of neighbouring words."""
    words = _WORD.findall(text.lower())
    return chain(words, pairwise(words))
