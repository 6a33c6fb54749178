"""Values that stand apart from their name: in a list or a block under it, or in its column."""

import re
from collections.abc import Iterator
from functools import lru_cache

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction.lazy import lazy, read
from recorder.redaction.names import NAME_CUE, Suspicion, covers_field, is_password_name, suspicion
from recorder.redaction.values import SecretSpan, is_odd, looks_random, secret_in
from recorder.redaction.views import LONGEST_LINE, ShownLine, following, line_at, preceding

# Functions that take a password with no name.
_CALLS = rb"(?i:login|connect|getConnection|PDO|jwt\.sign|jwt\.verify|SecureString|sessionid)"
CALL_CUE = _CALLS + rb"""(?:\([$\w, ]*\\*["']|: | \\*["']|\t|\\+t)"""
COLUMN_CUE = NAME_CUE + (
    rb"""(?: \w+)?(?:[`\\"]*(?:[,;] ?[\w"\\]|\t|\\+t| *(?:\||\xe2\x94\x82|\\u2502)|  +\w"""
    rb"""| *(?:\r?\n|\\+[rn]))"""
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
_ITEM = lazy(rb"[^\s()]*[^\s():]")
_CODE = lazy(rb"\w\(| = ")
_CALL = lazy(_CALLS)
_REACH = lazy(rb"(?:[^\n]*+\n){0,2}[^\n]*+")
# A whole string, element or cell, or the last word of a line.
_LITERAL = lazy(
    rb"""(?xm) (?: (?P<quote>["'`]|CDATA\[) | (?<=[>\t:]) | (?<=[:/]\ )
        | (?<=is\ ) | (?<=-\ ) | (?<=%3D) | ^[-+]? | \t )
    \ *+ (?P<value>[^\s"'`<>\\:\[\]]{8,}+) (?= (?(quote) \\*+["'`\]] | (?:</|\r?$) ) )"""
)
# The value of another name.
_OTHERS = lazy(
    rb"""(?i)(?<![\w/.])(?!value|default|.?string)[a-z_][\w-]*+"""
    rb"""\\*+["']?\ ?(?:=|:\ |:(?=\\*["']))\ *\\*["']?\Z"""
)
_CHOSEN = lazy(rb"(?=.{8})[A-Za-z][a-z]{4,}+(?:[A-Z][a-z]++)?[!@#$%*_.]?\d++[!@#$%&*?]*+")
_HAS_DIGIT = lazy(rb"\d(?<=[A-Za-z!@#$%*_.]\d)|[A-Z](?<=[a-z][A-Z])[A-Z]")
_ID = lazy(rb"[\da-f-]++")
_DATA = lazy(rb'"?(?:data|stringData)"?: ?\{?')
_DELIMITERS = (b"\xe2\x94\x82", b"|", b"\t", b",", b";", b"  ")
_BESIDE = lazy(rb"[,;|\t\x82]|\w  |----")
_HEADING = lazy(rb'[ "*`]*+(?:[A-Za-z_#][\w.#/-]*+(?: [\w(][\w)]*+){0,3})?[ "*`]*+')
_RULE = lazy(rb"(?:[-+=:| ]|\xe2[\x94\x95].)++")
_STATEMENT = lazy(rb"\(([^()]++)\)\s*+(?i:values|(from stdin))")
_TUPLE = lazy(rb"[^(;]{0,300}+\(((?:'(?:[^'\\]++|\\.)*+'|\([^()]*+\)|[^'()]++)*+)\)")
_SQL_VALUE = lazy(rb"\s*+((?:'(?:[^'\\]++|\\.)*+'|\([^()]*+\)|[^',(]++)*+)(?:,|$)")


def opening_at(data: bytes, at: int) -> re.Match[bytes] | None:
    """The start of a block, or a whole list in brackets, where a value would stand."""
    found = _OPENING().match(data, at)
    return None if found and found["inline"] and not _is_list(found[0]) else found


def _is_list(text: bytes) -> bool:
    return b", " in text or text[1:2] in b"\"'\\ " or text[-2:-1] in b"\"'"


def under_name(data: bytes, name: str, opening: re.Match[bytes]) -> Iterator[SecretSpan | None]:
    if opening["inline"]:
        yield from _entries(data, name, *opening.span())
        return
    for line in _children(data, line_at(data, opening.start())):
        if opening["scalar"]:
            yield secret_in(name, data[line.text : line.end], line.text)
        else:
            yield from _entries(data, name, line.text, line.end)


def after_call(data: bytes, cue: int) -> Iterator[SecretSpan | None]:
    return nearby(data, cue + len(read(_CALL(), data, cue)), may_be_chosen=True)


def nearby(data: bytes, at: int, may_be_chosen: bool) -> Iterator[SecretSpan | None]:
    """In any syntax: the literals soon after a secret name that can hardly be anything else."""
    if not _HAS_DIGIT().search(data, at, at + 300):
        return
    reach = at + len(read(_REACH(), data, at, 300))
    for literal in _LITERAL().finditer(data, at, reach + 200):
        value, start = literal["value"], literal.start("value")
        if start > reach or data.find(PLACEHOLDER_START, at, start + 10) >= 0:
            return
        if _OTHERS().search(data, max(at, start - 40), start):
            continue
        is_chosen = may_be_chosen and _CHOSEN().fullmatch(value)
        is_id = not literal["quote"] and _ID().fullmatch(value)
        if is_chosen or (len(value) >= 20 and not is_id and _is_generated(value)):
            yield secret_in("secret", value, start)


def _is_generated(value: bytes) -> bool:
    return looks_random(value) and is_odd(value, one_in=6)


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
        if (
            not value
            or value in (b"|", b"|-")
            or (name and key and not covers_field(name, key.decode()))
        ):
            continue
        if not name or (key == b"value" and entry["quote"]):
            yield secret_in(name or "secret", value, entry.start(part))
        elif _ITEM().fullmatch(value) and (entry["quote"] or not is_code):
            is_sure = (not key or is_password_name(name)) and any(
                digit in value for digit in b"0123456789"
            )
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
        if (
            not delimiter
            or (b", " in heading and line.indent > 1)
            or heading.endswith((b",", b";"))
        ):
            return
        names = _cells(delimiter).findall(heading)
        if len(names) < 2 or not all(map(_HEADING().fullmatch, names)):
            return
    titles = (name.strip(b' \n"*`').decode("latin-1") for name in names)
    columns = [(index, title) for index, title in enumerate(titles) if _is_title(title)]
    is_insert = statement and not statement[2]
    rows = _tuples(data, statement.end()) if statement and is_insert else None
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
            cell = cells[index]
            is_quoted = len(cell[1]) > 1 and cell[1][0] == cell[1][-1] and cell[1][0] in b"\"'`"
            if is_quoted:
                yield secret_in(title, cell[1][1:-1], cell.start(1) + 1, level)
            elif not is_insert and cell[1] != b"\\N":
                yield secret_in(title, cell[1], cell.start(1), level)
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
    return suspicion(text) > (Suspicion.VAGUE if " " in text else 0) and not text.endswith(" pass")


def _rows(data: bytes, heading: ShownLine, delimiter: bytes) -> Iterator[list[re.Match[bytes]]]:
    cells, is_rule = _cells(delimiter).finditer, _RULE().fullmatch
    for line in following(data, heading):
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
