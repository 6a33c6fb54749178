"""Values that stand apart from their name: in a list or a block under it, or in its column."""

import re
from collections.abc import Iterator
from functools import lru_cache

from recorder.redaction.evidence import look_of
from recorder.redaction.lazy import lazy
from recorder.redaction.names import Suspicion, covers_field, is_password_name, suspicion
from recorder.redaction.values import SecretSpan, secret_in
from recorder.redaction.views import LONGEST_LINE, ShownLine, following, line_at, preceding

AFTER_HEADING = (
    rb"""(?: \w+)?(?:[`\\"]*(?:[,;][\w"\\]|\t|\\+t| *(?:\||\xe2\x94\x82|\\u2502)|  +\w"""
    rb"""|(?:[,;] [\w ,;"\\]*[\w"])? *(?:\r?\n|(?:\\+r)?\\+n)(?: *\d| {0,3}[^\s\\]|\\+"))"""
    rb"""|(?:[`\\"]*, *[`\\"]*\w+)*[`\\"]*\)\s*(?i:values|from stdin))"""
)
KUBERNETES_CUE = rb"""kind\\*"?: *\\*"?Secret\b"""

_MAX_INDENT = 40
_OPENING = lazy(
    rb"(?P<scalar>[|>][-+]?)?[\[{]?[ \t]*+(?=\r?\n)"
    rb"|(?P<inline>\[(?:[^\[\]\n]{1,2000}+|\[redacted:\w++\]){0,200}+\](?![\w!-+/<-@])"
    rb"|\{[^{}\n]{0,2000}+\}(?![\w!-+/<-@]))"
)
_ENTRY = lazy(
    rb"""(?x) (?: \\*+["']?(?P<key>[\w.-]{1,80}+)\\*+["']?\ ?(?::\ |:(?=[\\"'])|=\ ?) )?
    (?: \\*+(?P<quote>["'])(?P<quoted>[^"'\\\n]*+)\\*+["']
      | (?P<bare>[^\s,"'\[\]{}]++)(?=[,\]}]|\s*+$) | [^\s,"'\[\]{}]++ )"""
)
_QUOTED = lazy(rb"""\A. |(?:\A.|[:=] ?)\\*+(["'])[^"']*+\1""")
_ITEM = lazy(rb"[^\s()]*[^\s():]")
_CODE = lazy(rb"\w\(| = |(?: [a-z]++){3} ")
_DATA = lazy(rb'"?(?:data|stringData)"?: ?\{?')
_DELIMITERS = (b"\xe2\x94\x82", b"|", b"\t", b",", b";", b"  ")
_BESIDE = lazy(rb"[,;|\t\x82]|\w  |----")
_HEADING = lazy(
    rb'[ "*`]*+(?:[A-Za-z_#][\w.#/-]*+(?: [\w(][\w)/-]*+){0,3}|\(index\)|\?column\?'
    rb'|(?i:count|sum|min|max|avg)\([\w.*]++\))?[ "*`]*+'
)
# A statement, a macro, a table of contents, or a sentence.
_NO_HEADING = lazy(rb"[,;]$|^# ?define|\.\.\.|^(?=.*, ).*[a-z] [a-z]")
_VERB = lazy(r"[a-z ]pass$")
_RULE = lazy(rb"(?:[-+=:| ]|\xe2[\x94\x95].)++")
_STATEMENT = lazy(rb"\(([^()]++)\)\s*+(?i:values|(from stdin))")
_TUPLE = lazy(rb"[^(;]{0,300}+\(((?:'(?:[^'\\]++|\\.)*+'|\([^()]*+\)|[^'()]++)*+)\)")
_SQL_VALUE = lazy(rb"\s*+((?:'(?:[^'\\]++|\\.)*+'|\([^()]*+\)|[^',(]++)*+)(?:,|$)")


def opening_at(data: bytes, at: int) -> re.Match[bytes] | None:
    """The start of a block, or a whole list in brackets, where a value would stand."""
    found = _OPENING().match(data, at)
    if found is None or not (text := found["inline"]):
        return found
    return found if b", " in text or _QUOTED().search(text) else None


def under_name(data: bytes, name: str, opening: re.Match[bytes]) -> Iterator[SecretSpan | None]:
    if opening["inline"]:
        yield from _entries(data, name, *opening.span())
        return
    for line in _children(data, line_at(data, opening.start())):
        if opening["scalar"]:
            yield secret_in(name, data[line.text : line.end], line.text)
        else:
            yield from _entries(data, name, line.text, line.end)


def in_kubernetes_secret(data: bytes, cue: int) -> Iterator[SecretSpan | None]:
    """Every value of its `data`, which may stand before its `kind` or after it."""
    kind = line_at(data, cue)
    for lines in (preceding(data, kind), following(data, kind)):
        for line in lines:
            text = data[line.text : line.end]
            is_next = text.lstrip(b'"').startswith((b"kind", b"--")) and line.indent <= kind.indent
            if is_next or line.indent < kind.indent <= _MAX_INDENT or kind.indent > _MAX_INDENT:
                break
            if line.indent == kind.indent and _DATA().fullmatch(text):
                for entry in _children(data, line):
                    yield from _entries(data, "", entry.text, entry.end)


def _children(data: bytes, parent: ShownLine) -> Iterator[ShownLine]:
    for line in following(data, parent) if parent.indent <= _MAX_INDENT else ():
        is_item = line.indent == parent.indent and data.startswith(b"- ", line.text)
        if line.indent <= parent.indent and not is_item and line.text < line.end:
            return
        yield line


def _entries(data: bytes, name: str, start: int, end: int) -> Iterator[SecretSpan | None]:
    """The items and fields between `start` and `end`. With no name, each of them is a secret."""
    is_code = _CODE().search(data, start, end) is not None
    for entry in _ENTRY().finditer(data, start, end):
        part = "quoted" if entry["quote"] else "bare"
        value, key = entry[part], entry["key"]
        is_described = name and key and not covers_field(name, key.decode())
        if not value or value in (b"|", b"|-") or is_described:
            continue
        if not name or (key == b"value" and entry["quote"]):
            yield secret_in(name or "secret", value, entry.start(part))
        elif _ITEM().fullmatch(value) and (entry["quote"] or not is_code):
            is_sure = is_password_name(name) and re.search(rb"\d", value) and len(value) > 8
            level = Suspicion.VAGUE if is_sure else Suspicion.DOUBTFUL
            if not key and name.lower().endswith("passwords"):
                level = Suspicion.SURE
            yield secret_in(name, value, entry.start(part), level)


def in_column(data: bytes, cue: int) -> Iterator[SecretSpan | None]:
    """The cells under each secret heading of a table or an SQL statement, then where it ends."""
    if not _BESIDE().search(data, max(0, cue - 40), cue + 80):
        return
    line = line_at(data, cue)
    yield from _in_lone_column(data, line)
    opened = data.rfind(b"(", line.start, cue)
    statement = _STATEMENT().match(data, opened, cue + LONGEST_LINE) if opened >= 0 else None
    if statement:
        names, delimiter = statement[1].split(b","), b"\t"
    else:
        heading = data[line.text : line.end].rstrip(b" ")
        delimiter = next((each for each in _DELIMITERS if each in heading), b"")
        is_code = (b", " in heading and line.indent > 1) or _NO_HEADING().search(heading)
        if not delimiter or is_code:
            return
        names = _cells(delimiter).findall(heading)
        is_union = sum(map(bool, names)) < 2 and not heading.endswith(delimiter)  # `| "jwt"`
        is_pair = (
            len(names) == 2 and look_of(names[1]) and not suspicion(names[1].decode("latin-1"))
        )
        is_spaced = delimiter == b"\t" and (b"\t\t" in heading or names[0].count(b" ") > 1)
        is_row = len(names) < 2 or is_union or is_pair or is_spaced
        if is_row or not all(map(_HEADING().fullmatch, names)):
            return
    titles = (name.strip(b' \n"*`').decode("latin-1") for name in names)
    columns = [(index, title) for index, title in enumerate(titles) if _is_title(title)]
    rows = _tuples(data, statement.end()) if statement and not statement[2] else None
    end, misfits = line.end, 0
    level = Suspicion.VAGUE if delimiter == b"  " else Suspicion.SURE
    for cells in (rows or _rows(data, line, delimiter)) if columns else ():
        if delimiter == b"  " and len(cells) == len(names) + 1:
            del cells[0]  # the index of a data frame
        if len(cells) != len(names):
            misfits += 1
            if misfits > 1:
                break
            continue
        end, misfits = cells[-1].end(), 0
        for index, title in columns:
            cell, at = cells[index][1].rstrip(), cells[index].start(1)
            if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in b"\"'`":
                yield secret_in(title, cell[1:-1], at + 1, level)
            elif rows is None and cell != b"\\N":
                yield secret_in(title, cell, at, level)
    yield SecretSpan(end, end, b"")


def _in_lone_column(data: bytes, heading: ShownLine) -> Iterator[SecretSpan | None]:
    """As psql prints one: a word, a rule, and then a word a line."""
    title, lines = data[heading.text : heading.end].rstrip(), following(data, heading)
    rule = next(lines, None) if title.replace(b"_", b"").isalnum() else None
    if rule and _RULE().fullmatch(data, rule.text, rule.end):
        for line in lines:
            cell = data[line.text : line.end]
            if len(cell.split()) != 1 or _RULE().fullmatch(cell):
                return
            yield secret_in(title.decode(), cell, line.text, Suspicion.VAGUE)


def _is_title(text: str) -> bool:
    """Not a remark that mentions a secret, such as "Regex must pass"."""
    return suspicion(text) > (Suspicion.VAGUE if " " in text else 0) and not _VERB().search(text)


def _rows(data: bytes, heading: ShownLine, delimiter: bytes) -> Iterator[list[re.Match[bytes]]]:
    cells, is_rule = _cells(delimiter).finditer, _RULE().fullmatch
    for line in following(data, heading):
        if line.text == line.end and delimiter == b"  ":  # any text has blanks, so this ends it
            return
        if not is_rule(data, line.text, line.end):
            start = line.column if delimiter == b"\t" and line.indent != 1 else line.text
            yield list(cells(data, start, line.end))


def _tuples(data: bytes, at: int) -> Iterator[list[re.Match[bytes]]]:
    while row := _TUPLE().match(data, at):
        yield [cell for cell in _SQL_VALUE().finditer(data, *row.span(1)) if cell[1]]
        at = row.end()
        if not data.startswith(b",", at):
            return


@lru_cache
def _cells(delimiter: bytes) -> re.Pattern[bytes]:
    """Each match is a cell and the delimiter after it."""
    if delimiter == b"  ":
        return re.compile(rb"((?:\S++| (?=\S))++) *+")
    mark = re.escape(delimiter)
    text = b"[^%b]*+" % mark if len(delimiter) == 1 else b".*?"
    return re.compile(rb'(?:(?!$)|(?<=%b)) *+("(?:[^"]++|"")*+"|%b)(?:%b|$)' % (mark, text, mark))
