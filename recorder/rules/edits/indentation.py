"""Put a snippet's replacement at the depth where it was meant, or tell that this is unclear."""

import re
from bisect import bisect_right
from itertools import pairwise
from typing import Literal

from recorder.rules.diffs import line_origins
from recorder.sequences import align

BLANKS = " \t\r"
_OPENS_BLOCK = re.compile(r"(?:[:{\[(]|: [|>][-+]?|\bdo|\bthen|^<\w[^<>]*(?<!/)>)$")
_ENDS_BLOCK = re.compile(
    r"[}\])]|</|(?:else|elif|elsif|except|finally|case)\b|(?:end|fi|done|esac)$"
)
_FIRST_WORD = re.compile(r"[ \t]*(?:\w+\W?|.)")


def measured_from(
    text: str, margin: str, found: str, lines: list[str]
) -> Literal["file", "snippet"] | None:
    """Whose left edge the later `lines` of a replacement are indented from, if that can be told.

    They replace `found`, which matched in `text` with `margin` left out before it. One writer
    counts on a plain replace, and gives those lines the file's indentation. Another writes a block
    that stands alone, level with `found`. A wrong guess can give a valid file with another meaning.
    """
    found_depth, file_depth = _depth(found), _depth(margin + found)
    later = [line for line in lines[1:] if line.strip(BLANKS)]
    depths = list(map(_depth, later))
    head, second, depth = lines[0].strip(), later[0].strip(), depths[0]
    is_item = second.startswith("- ")  # YAML lets a list stand level with its key
    ends_block = _ENDS_BLOCK.match(second) is not None
    opens_block = _OPENS_BLOCK.search(head) is not None
    lacks_body = opens_block and depth == file_depth and not (is_item or ends_block)

    if min(depths) >= file_depth:
        if lacks_body:  # its body, measured from the snippet; or the next key after an empty one
            return "snippet" if found_depth else None
        return "file"
    if lacks_body or (opens_block and depth < file_depth):
        return "snippet"
    if head.startswith("- ") and depth == found_depth + 2 and not is_item:
        return None  # more of this list item, or a key of an outer level
    if found_depth not in depths or (depth == file_depth and not opens_block):
        return "file"
    if depth != found_depth:
        return None
    if ends_block:
        return None if found_depth else "file"
    if found_depth:
        return "snippet"
    # Next may come a statement of this block, or a new function or key at the left edge.
    word = _FIRST_WORD.findall(later[0])[0]
    at_edge, in_block = (f"\n{edge}{word}" in f"\n{text}" for edge in ("", margin))
    is_set_off = not lines[1].strip(BLANKS)
    if at_edge and not in_block:
        return "file" if is_set_off else None
    return None if is_set_off else "snippet"


def reindent(actual: list[str], sought: list[str], lines: list[str]) -> str:
    """`lines`, with each level of indentation in `sought` turned into what `actual` has there."""
    pairs = [
        (_depth(s), _indent(a)) for s, a in zip(sought, actual, strict=True) if s.strip(BLANKS)
    ]
    levels = dict(reversed(pairs))
    depths = sorted(levels)
    columns, step = _indent_step(levels, lines)
    # One depth in `find` may stand for several in the file: the line it grew from then decides.
    origins = line_origins(align(sought, lines), len(sought), len(lines))
    result = []
    for line, origin in zip(lines, origins, strict=True):
        if sought[origin].strip(BLANKS):
            levels[_depth(sought[origin])] = _indent(actual[origin])
        if line == sought[origin]:
            result.append(actual[origin])
        elif line.strip(BLANKS):
            nearest = depths[max(bisect_right(depths, _depth(line)) - 1, 0)]
            steps, rest = divmod(_depth(line) - nearest, columns)
            if steps >= 0:
                indent = levels[nearest] + step * steps
            else:
                indent = levels[nearest][: steps * len(step)]
            result.append(indent + " " * rest + line.lstrip(" \t"))
        else:
            result.append("")
    return "".join(f"{line}\n" for line in result)


def _indent_step(levels: dict[int, str], lines: list[str]) -> tuple[int, str]:
    """One level of indentation: its columns in the snippet, and its text in the file."""
    steps = [
        (deep - shallow, inner.removeprefix(outer))
        for (shallow, outer), (deep, inner) in pairwise(sorted(levels.items()))
        if inner.startswith(outer) and inner != outer
    ]
    if steps:
        return min(steps)
    if "\t" in ("".join(levels.values()) or "".join(map(_indent, lines))):
        depths = sorted({*levels, *(_depth(line) for line in lines if line.strip(BLANKS))})
        return min((deep - shallow for shallow, deep in pairwise(depths)), default=1), "\t"
    return 1, " "


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _depth(line: str) -> int:
    return len(_indent(line).expandtabs(4))
