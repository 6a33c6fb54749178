"""Find the values in JSON that may have comments and trailing commas.

Those are blanked with as many spaces, so that the standard decoder does the parsing and its
offsets hold for the real text. Only the containers that are asked for are taken apart.
"""

import json
import re
from functools import partial

from recorder.configs.spans import Key, Node, past

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = r"//[^\r\n]*+|/\*.*?(?:\*/|\Z)"
_PLAIN_THEN_EXTRA = re.compile(
    rf"((?:[^\"/,]++|{_STRING}|,(?!(?:\s++|(?>{_COMMENT}))*+[\]}}]))*+)({_COMMENT}|,|)", re.DOTALL
)
_next = partial(past, re.compile(r"[\s,:]*"))
_decode = json.JSONDecoder().raw_decode


def parse(text: str) -> Node:
    """The root value. Raises ValueError, with line and column, for a syntax error."""
    plain = re.sub(r"\A\ufeff", " ", text)
    try:
        value = json.loads(plain)
    except ValueError:
        plain = _PLAIN_THEN_EXTRA.sub(_blank, plain)
        value = json.loads(plain) if plain.strip() else {}
    start = _next(plain, 0)
    return Node(text, value, start, len(text), read=partial(_parts, text, plain, start))


def _blank(found: re.Match[str]) -> str:
    return found[1] + re.sub(r"[^\r\n]", " ", found[2])


def _parts(text: str, plain: str, start: int) -> list[Node]:
    opening = plain[start : start + 1]
    parts = []
    at = _next(plain, start + 1)
    while opening in ("{", "[") and plain[at] not in "}]":
        key = None
        if opening == "{":
            name, end = _decode(plain, at)
            key = Key(name, at, at, end)
            at = _next(plain, end)
        value, end = _decode(plain, at)
        parts.append(Node(text, value, at, end, key, read=partial(_parts, text, plain, at)))
        at = _next(plain, end)
    return parts
