"""What values look like that may differ from run to run, and binary content."""

import base64
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from recorder.redaction import PLACEHOLDER
from recorder.redaction.names import is_cursor_name
from recorder.redaction.randomness import rare_pairs
from replay.normalise.leaves import leaves
from replay.normalise.places import TEMP_HINTS, TEMP_PATH
from replay.normalise.times import timestamps

Shape = Literal["time", "uuid", "secret", "id", "number", "handle", "tmp", "folder", "word"]
"""A `number` stands where an id would. A `handle` is a cursor or the like. A `folder` is the
system's temp folder, and a `tmp` a word of a path in it. Any other is a `word`."""

WORD = re.compile(r"[A-Za-z0-9_-]+")
TEXT_BLOB = "<base64> "

# Like the patterns for time, this opens with a literal, for speed.
_UUID_TAIL = re.compile(r"-(?<=[0-9a-fA-F]{8}-)(?:[0-9a-fA-F]{4}-){3}[0-9a-fA-F]{12}")
_UUID_HEAD, _UUID_LENGTH = 8, 36
_EXTENSION = re.compile(r"\.[a-z][a-z\d]{0,4}\Z")

_ID_KEY = re.compile(r"(?:^|[_-])(?:id|uid|handle|ref|sha)s?$|[a-z](?:Id|ID|Handle|Ref)s?$")
_NO_PLAIN_WORD = re.compile(r"(?<![\w-])(?:[A-Z]?[a-z_-]*+)[A-Z\d][\w-]*", re.ASCII)
_OPAQUE = re.compile(
    r"[A-Za-z]+[-_]\d+"  # a counter, as in order-17
    r"|(?:[A-Za-z]+[-_])*[0-9a-f]{6,}"
    r"|(?=.{6})\D*\d+[-_]*[A-Za-z].*"  # a digit before a letter, which few names have
    r"|(?=.{8})(?=.*[a-z]).*[A-Z][a-z]?[A-Z].*"  # nor do they change case so often
    r"|.*\d{4}-?\d\d-?\d\d[-_]\d\d-?\d\d.*"  # the time in a file's name
)
_BASE64_WORD = re.compile(r"(?<![\w+/.-])([A-Za-z0-9+/]{11,}+)={0,2}+(?![\w=-])")
_FOLDER_NAME = re.compile(r"[A-Za-z][a-z]{3,}")
_ID_CHARACTERS = re.compile(r"[\w+/=.:|@~-]+")
_NUMBER_OR_DATE = re.compile(r"[\d.,]{1,7}|[\d,]+\.\d+|\d{4}-\d\d(?:-\d\d(?:T.*)?)?")
_BEFORE_AN_ID = re.compile(r"(?:#|(?:\b|_)(?i:id)\W{1,3})\Z")
_NO_NAME = re.compile(r"\d|[a-z][A-Z]")
_ODD = re.compile(r"(?i)[a-z]\d|\d[a-z]|[a-f]{6}")
_SHORTEST_ID = 6
_DECIMAL_POINT = re.compile(r"\d[.,]\d")
_SHORTEST_UNIX_TIME = 10**9

_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]+=*\s*")
_BIG_BINARY = 256
_SMALL_BLOB = 1024


class Piece(NamedTuple):
    """A value or a word, and where a text holds it."""

    start: int
    end: int
    shape: Shape
    text: str

    @property
    def key(self) -> str:
        """Equal wherever it is the same thing. The id 7 is not the count 7, nor the cursor 7."""
        is_vague = len(self.text) < 6 or (self.shape == "tmp" and self.text.isalpha())
        if is_vague and self.shape != "id":
            return f"{self.shape} {self.text}"
        return self.text

    @property
    def kind(self) -> str:
        """Its name in options and tokens."""
        return _KINDS.get(self.shape, self.shape)


_KINDS = {"number": "id", "handle": "id", "word": "id", "folder": "tmp"}


@lru_cache(maxsize=65536)  # a run is read several times
def shaped(key: str, text: str) -> tuple[Piece, ...]:
    """The values in a string under this key, in order and without overlap."""
    if text and is_handle_key(key):
        return (Piece(0, len(text), "handle", text),)
    if len(text) == _UUID_LENGTH and _UUID_TAIL.fullmatch(text, _UUID_HEAD):
        return (Piece(0, len(text), "uuid", text),)
    found: list[Piece] = []
    for start, end, shape in sorted(_spans(key, text), key=lambda span: span[0]):
        if not found or start >= found[-1].end:
            found.append(Piece(start, end, shape, text[start:end]))
    is_one_id = is_id_key(key) and _NO_NAME.search(text) and _is_distinctive(text)
    if is_one_id and all(each.shape == "id" for each in found):
        return (Piece(0, len(text), "id", text),)
    return tuple(found)


def _spans(key: str, text: str) -> Iterator[tuple[int, int, Shape]]:
    """Of two that start together, the first counts."""
    uuids = [(match.start() - _UUID_HEAD, match.end()) for match in _UUID_TAIL.finditer(text)]
    yield from ((*match.span(), "secret") for match in PLACEHOLDER.finditer(text))
    yield from ((*span, "uuid") for span in uuids)
    if not is_numeric_id(key, text):
        yield from ((*span, "time") for span in timestamps(text))
    for start, end in uuids:  # the word around a UUID is no id of its own
        text = text[:start] + " " * (end - start) + text[end:]
    if any(hint in text for hint in TEMP_HINTS):
        for path in TEMP_PATH.finditer(text):
            yield *path.span(1), "folder"
            end = path.start() + len(_EXTENSION.sub("", path[0]))
            yield from ((*word.span(), "tmp") for word in WORD.finditer(text, path.end(1), end))
    if "=" in text or "/" in text or "+" in text:
        words = _BASE64_WORD.finditer(text)
        yield from ((*word.span(1), "id") for word in words if _is_base64(word[0]))
    for word in _NO_PLAIN_WORD.finditer(text):
        start, end = word.span()
        if word[0].isdecimal():
            if _DECIMAL_POINT.search(text, max(0, start - 2), end + 2):
                continue
            if end - start > 4 or _is_called_an_id(key, text, start):  # a 7 may be a count
                yield start, end, "number"
        elif _OPAQUE.fullmatch(word[0]) and _is_distinctive(word[0]):
            yield start, end, "id"


def _is_called_an_id(key: str, text: str, start: int) -> bool:
    return is_numeric_id(key, text) or bool(_BEFORE_AN_ID.search(text, start - 6, start))


def bare_numbers(value: Any) -> Iterator[str]:
    """The keys of the numbers in some JSON that only their length makes candidates."""
    for key, leaf in leaves(value):
        text = as_text(key, leaf) or ""
        numbers = (each for each in shaped(key, text) if each.shape == "number")
        yield from (each.key for each in numbers if not _is_called_an_id(key, text, each.start))


def pieces(key: str, text: str) -> list[Piece]:
    """The values in a string, and the words between them."""
    values = shaped(key, text)
    if values and len(values[0].text) == len(text):
        return [*values]
    found: list[Piece] = []
    done = 0
    for each in (*values, Piece(len(text), len(text), "word", "")):
        words = WORD.finditer(text, done, each.start)
        found += *(Piece(*word.span(), "word", word[0]) for word in words), each
        done = each.end
    return found[:-1]


def values_in(value: Any, or_words: bool = False) -> dict[str, Piece]:
    """All the values in some JSON, by their keys. A random id may happen to look like a word."""
    found: dict[str, Piece] = {}
    for key, leaf in leaves(value, opens_text=False):
        found |= (_values_in_string if type(leaf) is str else _values_in_leaf)(key, leaf, or_words)
    return found


@lru_cache(maxsize=65536)  # as for `shaped`, and it spares parsing the JSON in a text again
def _values_in_string(key: str, text: str, or_words: bool) -> dict[str, Piece]:
    found: dict[str, Piece] = {}
    for name, leaf in leaves(text, key):
        found |= _values_in_leaf(name, leaf, or_words)
    return found


def _values_in_leaf(key: str, leaf: Any, or_words: bool) -> dict[str, Piece]:
    if not (text := as_text(key, leaf)):
        return {}
    every = pieces(key, text) if or_words and key else shaped(key, text)
    return {p.key: p for p in every if p.shape != "word" or len(p.text) >= _SHORTEST_ID}


@lru_cache(maxsize=4096)
def is_odd(word: str) -> bool:
    """Whether a word cannot be spoken, as most random ones cannot."""
    return len(word) >= _SHORTEST_ID and (bool(_ODD.search(word)) or rare_pairs(word.encode()) > 1)


def as_text(key: str, leaf: Any) -> str | None:
    """A string, a small blob's text, or a number that may be an id or a Unix time."""
    if isinstance(leaf, str):
        return _readable(key, leaf) if key in ("blob", "data") else leaf
    is_number = isinstance(leaf, int) or (isinstance(leaf, Decimal) and leaf.is_finite())
    if is_numeric_id(key, leaf) or (is_number and leaf >= _SHORTEST_UNIX_TIME):
        return str(leaf)
    return None


@lru_cache(maxsize=1024)
def is_handle_key(key: str) -> bool:
    """Whether any string under this key is the server's own, however plain it looks."""
    return key in ("requestState", "taskId") or is_cursor_name(key)


@lru_cache(maxsize=1024)
def is_id_key(key: str) -> bool:
    return bool(_ID_KEY.search(key))


def is_numeric_id(key: str, leaf: Any) -> bool:
    return type(leaf) in (int, str) and is_id_key(key) and str(leaf).isdecimal()


def _is_distinctive(value: str) -> bool:
    """Whether an id is sure to be that id wherever it stands."""
    if _NUMBER_OR_DATE.fullmatch(value) or not _ID_CHARACTERS.fullmatch(value):
        return False
    return len(value) >= 8 or bool(_NO_NAME.search(value))


def _is_base64(word: str) -> bool:
    """Rather than a path, whose other parts must still be compared."""
    has_both_cases = word not in (word.lower(), word.upper())
    names = (part for part in word.split("/") if _FOLDER_NAME.fullmatch(part))
    is_path = not word.endswith("=") and any(not rare_pairs(name.encode()) for name in names)
    return len(word) % 4 == 0 and has_both_cases and not is_path


def _readable(key: str, text: str) -> str | None:
    """A small blob of text as that text. Big binary content has none."""
    if not _BASE64.fullmatch(text):
        return text
    try:
        content = base64.b64decode(text)
    except ValueError:
        return text
    if key == "blob" and len(content) <= _SMALL_BLOB:
        decoded = content.decode(errors="surrogateescape")
        if "".join(decoded.split()).isprintable():
            return TEXT_BLOB + decoded
    return text if len(text) <= _BIG_BINARY else None


def digest_of(binary: str) -> str:
    content = base64.b64decode(binary)
    return f"<{len(content)} bytes, sha256 {sha256(content).hexdigest()}>"
