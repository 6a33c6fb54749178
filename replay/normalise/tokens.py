"""Tokens, which stand for values that vary and say what shape those have.

`<uuid-1>`, `ord_<id-1, 12 chars, hex>` and `<time %H:%M:%S at +30s>` are tokens. In a later answer,
the first is `<uuid-1 from order-1>`. Text that only looks like a token is escaped: `<\\uuid-1>`.
"""

import base64
import re
from collections.abc import Callable, Container, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any
from uuid import UUID

from recorder.errors import UserError
from replay.normalise import shapes
from replay.normalise.leaves import replaced
from replay.normalise.shapes import TEXT_BLOB, WORD, Piece
from replay.normalise.times import MILLISECONDS, UNIX_FORMATS, Reading
from replay.normalise.traits import ANY_VERSION, is_about_as_long

NUMBER = "<number> "
"""Opens a token that stands for a JSON number."""
SHORT_ID = 5
"""A token gives the length of any id that is longer."""
TOKEN = re.compile(
    r"<(?:time (?P<format>(?:%|unix-)[^<>]+?)(?: at (?P<distance>[+-]\d+)s)?"
    r"|(?P<name>(?P<kind>uuid|UUID|id|tmp|secret)-\d+(?: from [\w-]+)?)"
    r"(?:, (?P<length>\d+) chars)?(?:, (?P<trait>[\w ]+))?)>"
)
_AS_OF_A_TOKEN = (
    r"(?=\\*(?:time (?:%|unix-)|(?:uuid|UUID|id|tmp|secret|pattern)-\d|secret(?: #|, too)"
    r"|\d+ bytes, sha256|(?:time|tmp|number|base64)>(?![^<]*+</)))"  # those four may be XML
)
LOOKALIKE, _ESCAPED = re.compile("<" + _AS_OF_A_TOKEN), re.compile(r"<\\" + _AS_OF_A_TOKEN)
_WHOLE_ID = re.compile(
    r"(?<![\w-])(?P<prefix>(?:[A-Za-z]+[-_])*)<id-(?P<name>[^,<>]+), (?P<length>\d+) chars[^<>]*>"
    r"(?P<suffix>(?:[-_][A-Za-z]+)*)"
)
_SAMPLE_TIME = datetime(2030, 1, 15, 12, tzinfo=UTC)
_TIME_SLACK_SECONDS = 3
_ANY_VALUE = r"(?:<[^<>]+>|[^\s\"]+)"

Namer = Callable[[Piece], str | None]
"""Gives the text to put in the place of a value, or None to keep it."""


def compiled(patterns: Iterable[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise UserError(f"{error.pattern!r} is no regular expression: {error.msg}.") from error


def renamed(
    key: str,
    text: str,
    name: Namer,
    words: Container[str] = (),
    patterns: Sequence[re.Pattern[str]] = (),
) -> str:
    """`name` gets the values of a text, and those `words` that do not look like values."""
    found: Sequence[Piece] = shapes.shaped(key, text)
    if words and any(map(words.__contains__, WORD.findall(text))):
        found = [p for p in shapes.pieces(key, text) if p.shape != "word" or p.key in words]
    if not (found or patterns):
        return text
    spans = [
        (*match.span(), f"<pattern-{number}>")
        for number, pattern in enumerate(patterns, 1)
        for match in pattern.finditer(text)
        if match[0]
    ]
    matched = spans.copy()
    for piece in found:
        is_covered = any(start <= piece.start and piece.end <= end for start, end, _ in matched)
        new = None if is_covered else name(piece)
        if new is not None:
            spans.append((piece.start, piece.end, new))
    parts: list[str] = []
    done = 0
    for start, end, new in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            parts += text[done:start], new
            done = end
    return "".join([*parts, text[done:]])


def with_tokens(
    value: Any,
    name: Namer,
    words: Container[str] = (),
    patterns: Sequence[re.Pattern[str]] = (),
    keep_binary: bool = False,
) -> Any:
    """Some JSON with each string `renamed`, and big binary content as its digest."""

    def change(key: str, leaf: Any) -> Any:
        text = shapes.as_text(key, leaf)
        if text is None:
            return shapes.digest_of(leaf) if isinstance(leaf, str) and not keep_binary else leaf
        if "<" in text:
            own = "" if text == leaf else TEXT_BLOB
            text = own + LOOKALIKE.sub(r"<\\", text.removeprefix(own))
        new = renamed(key, text, name, words, patterns)
        if isinstance(leaf, str):
            return new
        return leaf if new == text else NUMBER + new

    return replaced(value, change)


def time_token(reading: Reading) -> str:
    distance = f" at {reading.distance:+}s" if reading.distance else ""
    return f"<time {reading.format}{distance}>"


def fits(stored: str, text: str, seconds: float = 0) -> bool:
    """Whether two texts differ only in distances and lengths that are as good as equal.

    The server may have read its clock at any moment of the `seconds` that the call took.
    """
    slack = _TIME_SLACK_SECONDS + seconds
    stored, text = _hidden_as_in(text, stored), _hidden_as_in(stored, text)
    if TOKEN.sub("<>", stored) != TOKEN.sub("<>", text):
        return False
    return all(
        old.group("format", "name") == new.group("format", "name")
        and _has_the_trait(old, new)
        and abs(int(old["distance"] or 0) - int(new["distance"] or 0)) <= slack
        and is_about_as_long(int(old["length"] or SHORT_ID), int(new["length"] or SHORT_ID))
        for old, new in zip(TOKEN.finditer(stored), TOKEN.finditer(text), strict=False)
    )


def _hidden_as_in(other: str, text: str) -> str:
    """Redaction may hide a random id in one run and not in the next."""

    def hidden(token: re.Match[str]) -> str:
        opening = f"<secret-{token['name']}, "
        length = int(token["length"]) + len(token["prefix"] + token["suffix"])
        return f"{opening}{length} chars>" if opening in other else token[0]

    return _WHOLE_ID.sub(hidden, text)


def _has_the_trait(stored: re.Match[str], new: re.Match[str]) -> bool:
    is_unknown = stored["kind"] == "id" and None in (stored["trait"], new["trait"])
    return is_unknown or stored["trait"] in (new["trait"], ANY_VERSION)


def could_stand_for(stored: str, value: Any) -> bool:
    """Whether a text with tokens covers a recorded value, of which nobody knows what varies."""
    if isinstance(value, str) == stored.startswith(NUMBER):
        return False
    between = TOKEN.sub(lambda token: token[0] if token["format"] else "\0", stored)
    pattern = _ANY_VALUE.join(map(re.escape, between.removeprefix(NUMBER).split("\0")))
    return re.fullmatch(pattern, str(value)) is not None


def with_samples(value: Any, origin: str) -> Any:
    """A snapshot's JSON with a valid value for each token. `origin` is the snapshot's name."""

    def change(_key: str, leaf: Any) -> Any:
        if not isinstance(leaf, str):
            return leaf
        is_number = leaf.startswith(NUMBER)
        text = TOKEN.sub(lambda token: _sample(token, origin), leaf.removeprefix(NUMBER))
        if is_number:
            return int(text) if text.isdecimal() else 0
        plain = _ESCAPED.sub("<", text.removeprefix(TEXT_BLOB))
        return base64.b64encode(plain.encode()).decode() if text.startswith(TEXT_BLOB) else plain

    return replaced(value, change)


def _sample(token: re.Match[str], origin: str) -> str:
    if form := token["format"]:
        moment = _SAMPLE_TIME + timedelta(seconds=int(token["distance"] or 0))
        digits = {unit: count for count, unit in UNIX_FORMATS.items()}.get(form)
        if digits:
            return f"{moment.timestamp():.0f}".ljust(digits, "0")
        return moment.strftime(form.replace(MILLISECONDS, "000"))
    name = token["name"] if " from " in token["name"] else f"{token['name']} from {origin}"
    digest = sha256(name.encode()).digest()
    if token["kind"].lower() == "uuid":
        uuid = str(UUID(bytes=digest[:16], version=4))
        if token["trait"] in ("v1", "v7"):
            uuid = uuid[:14] + token["trait"][1] + uuid[15:]
        return uuid.upper() if token["kind"].isupper() else uuid
    if token["kind"] == "secret" and not token["length"]:
        return f"[redacted:{digest[:6].hex()}]"  # the user's own, for which the mock takes any text
    length = int(token["length"] or 6)
    return (str(int.from_bytes(digest)) * (length // 70 + 1))[:length]
