"""What values look like that differ from run to run: UUIDs, temp paths, ids and binary content."""

import base64
import re
import tempfile
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256
from itertools import filterfalse
from typing import Any, NamedTuple

from recorder.redaction import PLACEHOLDER
from recorder.redaction.names import is_cursor_name
from replay.normalise.leaves import leaves

WORD = re.compile(r"[A-Za-z0-9_-]+")

# Like the patterns for time, these open with a literal, for speed.
_UUID_TAIL = re.compile(r"-(?<=[0-9a-fA-F]{8}-)(?:[0-9a-fA-F]{4}-){3}[0-9a-fA-F]{12}")
_UUID_HEAD = 8
_TEMP_ROOTS = [
    r"(?:/private)?(?:/var)?/tmp",
    r"(?:/private)?/var/folders/[^/\s]+/[^/\s]+/T",
    r"[A-Za-z]:\\(?:Users\\[^\\\n]{1,64}\\AppData\\Local|Windows)\\Temp",
    re.escape(tempfile.gettempdir()),
]
_TEMP_PATH = re.compile(
    rf"(?<![\w.~-])(?:{'|'.join(_TEMP_ROOTS)})(?:[/\\][\w.@+~%-]*[\w@+~%-]){{1,64}}"
)
_TEMP_HINTS = {"/tmp", "/var/folders/", "\\Temp", tempfile.gettempdir()}
_TEMP_NAME = re.compile(r"tmp[\w.-]{6}")

_ID_KEY = re.compile(r"(?:^|[_-])(?:id|uid|handle|ref|sha)s?$|[a-z](?:Id|ID|Handle|Ref)s?$")
_OPAQUE = re.compile(
    r"[A-Za-z]+[-_]\d+"  # a counter, as in order-17
    r"|(?:[A-Za-z]+[-_])*(?=[a-f]*\d)[0-9a-f]{6,}"
    r"|(?=.{6})\D*\d+[-_]*[A-Za-z].*"  # a digit before a letter, which few names have
)
_NUMBER_OR_DATE = re.compile(r"[\d.,]{1,7}|[\d,]+\.\d+|\d{4}-\d\d(?:-\d\d(?:T.*)?)?")
_ID_IN_PROSE = re.compile(
    r"(?:#|(?:\b|_)(?i:id)\W{1,3}|(?<![\w.,-])(?=\d{5}))(\d+)(?![\w-]|[.,]\d)", re.ASCII
)
_NO_NAME = re.compile(r"\d|[a-z][A-Z]")

_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]+=*\s*")
_BIG_BINARY = 256
_SMALL_BLOB = 1024


class TextSpan(NamedTuple):
    start: int
    end: int
    kind: str


def shaped(text: str) -> Iterator[TextSpan]:
    """The values that their shape gives away. They may overlap."""
    for match in PLACEHOLDER.finditer(text):
        yield TextSpan(*match.span(), "secret")
    for match in _UUID_TAIL.finditer(text):
        yield TextSpan(match.start() - _UUID_HEAD, match.end(), "uuid")
    if any(hint in text for hint in _TEMP_HINTS):
        for match in _TEMP_PATH.finditer(text):
            yield TextSpan(*match.span(), "tmp")


def looks_random(path: str) -> bool:
    return bool(_TEMP_NAME.search(path)) or any(map(_is_opaque, WORD.findall(path)))


@lru_cache(maxsize=1024)
def is_handle_key(key: str) -> bool:
    """Whether any string under this key is the server's own, however plain it looks."""
    return key in ("requestState", "taskId") or is_cursor_name(key)


@lru_cache(maxsize=1024)
def is_id_key(key: str) -> bool:
    return bool(_ID_KEY.search(key))


def is_distinctive(value: str) -> bool:
    """Whether an id is sure to be that id wherever it stands. The cursor "2" is not."""
    if _NUMBER_OR_DATE.fullmatch(value) or value.split() != [value]:
        return False
    return len(value) >= 8 or bool(_NO_NAME.search(value))


def _is_opaque(word: str) -> bool:
    return bool(_OPAQUE.fullmatch(word)) and is_distinctive(word)


def is_numeric_id(key: str, leaf: Any) -> bool:
    return type(leaf) in (int, str) and is_id_key(key) and str(leaf).isdecimal()


def numeric_id_spans(key: str, text: str) -> Iterator[TextSpan]:
    """The numbers that stand where an id would: elsewhere, a 7 is as likely to be a count."""
    if is_numeric_id(key, text):
        yield TextSpan(0, len(text), "id")
    else:
        yield from (TextSpan(*match.span(1), "id") for match in _ID_IN_PROSE.finditer(text))


def possible_ids(requests: Iterable[Any]) -> tuple[set[str], set[str]]:
    """The opaque strings that a client sent, and the numbers that it sent as ids.

    Those that an answer held first were minted.
    """
    found, numbers = set(), set()
    for request in requests:
        for key, value in leaves(request):
            if is_numeric_id(key, value):
                numbers.add(str(value))
            if not (key and value and isinstance(value, str)):
                continue
            if is_handle_key(key):
                found.add(value)
            ids = list(filter(_is_opaque, set(WORD.findall(value))))
            if is_id_key(key) and _NO_NAME.search(value) and is_distinctive(value):
                ids.append(value)
            found.update(filterfalse(_UUID_TAIL.search, ids))  # a UUID has a token of its own
    return found, numbers


def readable(key: str, text: str) -> str:
    """Big binary content as its digest, and a small blob of text as that text."""
    if key not in ("blob", "data") or not _BASE64.fullmatch(text):
        return text
    try:
        content = base64.b64decode(text)
        if key == "blob" and len(content) <= _SMALL_BLOB:
            decoded = content.decode(errors="surrogateescape")
            if "".join(decoded.split()).isprintable():
                return f"<base64> {decoded}"
    except ValueError:
        return text
    if len(text) <= _BIG_BINARY:
        return text
    return f"<{len(content)} bytes, sha256 {sha256(content).hexdigest()}>"
