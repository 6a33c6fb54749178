"""Hides the pieces of secrets in text that a rule has cut or rewritten.

Rules read live values, and half a token has neither the shape nor the spelling by which the
redactor knows it. So what such a rule wrote is compared with the secrets hidden lately. A piece is

- 8 or more characters from anywhere in a secret, or
- 4 to 7 from its start, at the end of a word, or from its end, at the start of a word.

What ordinary text may share with a secret is no piece: one or two plain words, a short number, a
vendor's prefix such as `ghp_`, and the BEGIN and END lines of a key.
"""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache

from recorder.protocol import wire
from recorder.redaction.lazy import lazy
from recorder.redaction.redactor import Redactor
from recorder.redaction.values import PLACEHOLDER, is_distinctive, is_plain_word, to_bytes

MIN_MIDDLE = 8
MIN_EDGE = 4
MAX_BYTES = 64 * 1024
"""Of secrets. Past this, those that were hidden longest ago are forgotten."""
MAX_LENGTH = 16 * 1024
"""Of one secret. A longer one is remembered by its two ends."""
_MAX_ANCHORS = 500

_JSON_STRING = lazy(rb'"(?:[^"\\]++|\\.)*+"')
_ESCAPE = lazy(r"\\++(u[0-9a-fA-F]{4}|[\"/nrt])?")
_LINE_BREAK = lazy(r"-----(?:BEGIN|END)[A-Z0-9 ]*-----|[\r\n]")
_VENDOR_PREFIX = lazy(
    r"^(?:(?:[a-z]{2,6}[_-]){1,2}(?:api\d\d-|v1_)?|A[KS]IA|AIza|GOCSPX-|ya29\.)(?=[\w.+/-]{16})"
)
_ORDINARY = lazy(r"[\W_]*+(?:[A-Za-z][a-z]{0,14}+(?:[\W_]++|\Z)){0,2}|\W*+\d{1,7}\W*+")
_CUT = lazy(r"(?<![^\W_])|(?![^\W_])")
_NOT_WORDS = lazy(r"[a-z]{16}|\A-----BEGIN")

_Range = tuple[int, int]


class Fragments:
    """One for each session. It follows what `redactor` hides, so make it before that is used."""

    def __init__(self, redactor: Redactor) -> None:
        self._placeholder = redactor.bare_placeholder
        redactor.on_hide = self.remember
        self._secrets: dict[bytes, int] = {}  # with their sizes, the oldest first
        self._size = 0
        self._index: _PieceIndex | None = None  # made when a rule first writes

    def hide(self, body: bytes) -> bytes:
        """Redacted JSON without pieces in its strings: the very same object if it has none."""
        if not self._secrets:
            return body
        self._index = self._index or _PieceIndex(self._secrets)
        if not self._index.may_have_piece(_unescape(body.decode(errors="replace"))):
            return body
        hidden = _JSON_STRING().sub(lambda string: self._hide_in_literal(string[0]), body)
        return body if hidden == body else hidden

    def hide_text(self, text: str) -> str:
        """Redacted text without pieces: the very same object if it has none."""
        if not self._secrets:
            return text
        self._index = self._index or _PieceIndex(self._secrets)
        # The digits of a placeholder are no piece, whatever they have in common with a secret.
        plain = _unescape(PLACEHOLDER.sub(lambda found: "\n" * len(found[0]), text))
        pieces = self._index.find(plain)
        if not pieces:
            return text
        offsets = _offsets(text)
        parts: list[str] = []
        done = 0
        for start, end in pieces:
            placeholder = self._placeholder(to_bytes(plain[start:end]))
            parts += text[done : offsets[start]], placeholder.decode()
            done = offsets[end]
        return "".join((*parts, text[done:]))

    def remember(self, placeholder: bytes, secret: bytes) -> None:
        if len(secret) > MAX_LENGTH:
            secret = secret[: MAX_LENGTH // 2] + b"\n" + secret[-MAX_LENGTH // 2 :]
        if not self._secrets.pop(secret, 0):
            self._size += len(secret)
            if self._index:
                self._index.add(secret)
        self._secrets[secret] = len(secret)
        if self._size > MAX_BYTES:
            oldest = iter(list(self._secrets))
            while self._size > MAX_BYTES * 0.75:  # leaves room, so that indexing anew is rare
                self._size -= self._secrets.pop(next(oldest))
            self._index = None

    def _hide_in_literal(self, literal: bytes) -> bytes:
        text = json.loads(literal.decode(errors="surrogateescape"), strict=False)
        hidden = self.hide_text(text)
        return literal if hidden is text else wire.dump(hidden)


class _PieceIndex:
    """Finds pieces in linear time. Each line of a secret counts as a secret, as diffs quote it."""

    def __init__(self, secrets: Iterable[bytes]) -> None:
        self._middles: dict[str, bool] = {}
        """Each run of `MIN_MIDDLE` characters, and whether its secret may be made of words."""
        self._starts: set[str] = set()
        self._ends: set[str] = set()
        self._anchors: set[str] = set()
        """Runs of `MIN_EDGE` characters, so close together that every piece has one."""
        for secret in secrets:
            self.add(secret)

    def add(self, secret: bytes) -> None:
        if not is_distinctive(secret) or is_plain_word(secret):
            return
        text = secret.decode(errors="replace")
        may_be_words = not _NOT_WORDS().search(text)
        for written in _LINE_BREAK().split(text):
            line = _VENDOR_PREFIX().sub("", _unescape(written).strip())
            if len(line) >= MIN_EDGE:
                starts = range(0, len(line) - MIN_EDGE, MIN_MIDDLE - MIN_EDGE + 1)
                self._anchors.update((line[i : i + MIN_EDGE] for i in starts), [line[-MIN_EDGE:]])
            for start in range(len(line) - MIN_MIDDLE + 1):
                self._middles[line[start : start + MIN_MIDDLE]] = may_be_words
            for length in range(MIN_EDGE, min(len(line) + 1, MIN_MIDDLE)):
                self._starts.add(line[:length])
                self._ends.add(line[-length:])

    def may_have_piece(self, text: str) -> bool:
        """False for nearly all text, and far sooner than `find` while the secrets are few."""
        return len(self._anchors) > _MAX_ANCHORS or any(map(text.__contains__, self._anchors))

    def find(self, text: str) -> list[_Range]:
        """Where the pieces are, in order."""
        if not self.may_have_piece(text):
            return []
        pieces = list(self._edge_pieces(text))
        windows = range(len(text) - MIN_MIDDLE + 1)
        shared = [(i, i + MIN_MIDDLE) for i in windows if text[i : i + MIN_MIDDLE] in self._middles]
        for start, end in _merge(shared):
            may_be_words = self._middles[text[start : start + MIN_MIDDLE]]
            if not (may_be_words and _ORDINARY().fullmatch(text, start, end)):
                pieces.append((start, end))
        return _merge(sorted(pieces))

    def _edge_pieces(self, text: str) -> Iterator[_Range]:
        """A secret's start stands before a place where no word goes on, and its end after one."""
        for cut in (found.start() for found in _CUT().finditer(text)):
            for size in range(MIN_EDGE, MIN_MIDDLE):
                for edges, start in ((self._starts, cut - size), (self._ends, cut)):
                    run = text[max(0, start) : start + size]
                    if len(run) == size and run in edges and not _ORDINARY().fullmatch(run):
                        yield start, start + size


def _merge(ordered: list[_Range]) -> list[_Range]:
    merged: list[_Range] = []
    for start, end in ordered:
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _unescape(text: str) -> str:
    """Each JSON escape as one character, however many strings deep: cut JSON cannot be parsed."""
    return _ESCAPE().sub(lambda found: _escaped(found[1]), text)


@lru_cache(maxsize=64)
def _escaped(code: str | None) -> str:
    return str(json.loads(f'"\\{code}"')) if code else "\\"


def _offsets(text: str) -> list[int]:
    """For each position in `_unescape(text)`, the same position in `text`."""
    offsets: list[int] = []
    done = 0
    for escape in _ESCAPE().finditer(text):
        offsets += range(done, escape.start() + 1)
        done = escape.end()
    return [*offsets, *range(done, len(text) + 1)]
