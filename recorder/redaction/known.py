"""The secrets that a session has seen, and where they recur in any common spelling.

Memory is bounded: the secret that was found longest ago is forgotten first, and those from the
environment, headers and command line outlast all those found in traffic.
"""

import html
import json
from base64 import b64encode
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import quote, quote_plus, unquote_to_bytes

import re2

from recorder.redaction.lazy import Cues, lazy
from recorder.redaction.randomness import is_odd
from recorder.redaction.values import SecretSpan, is_distinctive

MAX_SECRETS = 1000
MAX_BYTES = 512 * 1024
# A longer secret is still hidden where it is found, and known again by its lines.
MAX_LENGTH = 8 * 1024
# The newest secrets have a small finder of their own, which is quick to build again.
_MAX_RECENT = 32
_END = 8
# Up to this many, a search for each is quicker than one for all.
_FEW = 8
# Of a table of secrets, the last are remembered. The others are sought in that message alone.
MAX_AT_ONCE = 100

_KEY_LINE = lazy(rb"(?m)^[ \t]*+([A-Za-z0-9+/=]{8,}+)(?=\r?$)")
_WORDS = lazy(rb"""[^\s"'\\,;|<>]{8,}+""")
_PRONOUNCED = lazy(rb"[\w -]+")
_WHOLE = lazy(rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))")
_NEVER_ESCAPED = lazy(rb"[\w.-]*")
_PERCENT_ESCAPE = lazy(r"%..")
_HTML_SAFE = {ord(char): f"\\u{ord(char):04x}" for char in "<>&"}

_Spellings = dict[bytes, bytes]
"""The ways to write a secret, each with the text whose placeholder it gets."""


class _Finder:
    """Finds a fixed set of secrets by their last bytes, since vendors' tokens start alike."""

    def __init__(self, secrets: dict[bytes, _Spellings]) -> None:
        self.is_ascii = all(map(bytes.isascii, secrets))
        self._by_end: dict[bytes, _Spellings] = {}
        for forms in secrets.values():
            for form, owner in forms.items():
                self._by_end.setdefault(form[-_END:], {})[form] = owner

    @cached_property
    def _ends(self) -> Cues:
        return Cues(*map(re2.escape, sorted(self._by_end)))

    def may_be_in(self, data: bytes) -> bool:
        if len(self._by_end) > _FEW:
            return self._ends.occur_in(data)
        for end in self._by_end:  # noqa: SIM110 (twice as quick as `any`, on every message)
            if data.find(end) >= 0:
                return True
        return False

    def find(self, data: bytes) -> Iterator[SecretSpan]:
        if len(self._by_end) <= _FEW and not self.may_be_in(data):
            return
        at = 0
        while found := self._ends.next(data, at):
            at, end = found[0] + 1, found[1]
            for form, owner in self._by_end[data[found[0] : end]].items():
                if data.endswith(form, 0, end):
                    yield SecretSpan(end - len(form), end, owner)


class KnownSecrets:
    """`add` takes effect at the next `index`, so a message full of secrets is indexed once."""

    def __init__(self) -> None:
        self._configured: dict[bytes, _Spellings] = {}
        self._seen: dict[bytes, _Spellings] = {}
        self._size = 0
        self._recent: dict[bytes, _Spellings] = {}
        self._added: dict[bytes, bool] = {}
        self._passing: set[bytes] = set()
        self._settled: list[_Finder] = []
        self._finders: list[_Finder] = []
        self.has_json = False
        """Whether a secret with a quote in it was ever added."""

    def add(self, secret: bytes, *, configured: bool = False) -> None:
        self._added[secret] = configured

    def index(self) -> bool:
        """Make the secrets added since last time findable, and say whether any was new."""
        if not self._added:
            return False
        added, self._added = self._added, {}
        found = [secret for secret, configured in added.items() if not configured]
        self._passing = set(found[:-MAX_AT_ONCE])
        count = len(self._recent)
        for secret, configured in added.items():
            if secret not in self._passing:
                # A diff may quote some lines of a key alone.
                lines = _KEY_LINE().findall(secret)[:MAX_SECRETS] if b"\n" in secret else []
                for reading in (secret, unquote_to_bytes(secret), *lines):
                    self._keep(reading, configured)
        if len(self._recent) == count:
            return bool(self._passing)
        if len(self._recent) > _MAX_RECENT:
            self._index_all()
        else:
            self._finders = [*self._settled, _Finder(self._recent)]
        return True

    def _keep(self, secret: bytes, configured: bool) -> None:
        if secret in self._configured or len(secret) > MAX_LENGTH or not is_distinctive(secret):
            return
        forms = self._seen.pop(secret, None)
        if forms is None:
            forms = self._recent[secret] = spellings(secret)
            self._size += sum(map(len, forms))
            self.has_json |= b'"' in secret
        (self._configured if configured else self._seen)[secret] = forms

    def trim(self) -> None:
        """Forget what is over the bounds. Called between messages, so each sees all its own."""
        self._passing = set()
        if self._fullness() <= 1:
            return
        for secrets in (self._seen, self._configured):
            for secret in list(secrets):
                if self._fullness() > 0.75:  # leaves room, so that indexing everything is rare
                    self._size -= sum(map(len, secrets.pop(secret)))
        self._index_all()

    def occurs_in(self, document: bytes) -> bool:
        """Whether JSON may hold a known secret. Encoders spell letters outside ASCII many ways."""
        for finder in self._finders:
            if finder.may_be_in(document) or (not finder.is_ascii and b"\\u" in document):
                return True
        return bool(self._passing) and not self._passing.isdisjoint(_WORDS().findall(document))

    def find(self, data: bytes) -> list[SecretSpan]:
        words = _WORDS().finditer(data) if self._passing else ()
        spans = [SecretSpan(*word.span(), word[0]) for word in words if word[0] in self._passing]
        for finder in self._finders:
            for start, end, secret in finder.find(data):
                is_whole = _WHOLE().match(data, start) and not data[end : end + 1].isalnum()
                # Words and a number can be part of a longer word by chance.
                if is_whole or not _PRONOUNCED().fullmatch(secret) or is_odd(secret):
                    spans.append(SecretSpan(start, end, secret))
        return spans

    def _fullness(self) -> float:
        return max(self._size / MAX_BYTES, (len(self._seen) + len(self._configured)) / MAX_SECRETS)

    def _index_all(self) -> None:
        self._finders = self._settled = [_Finder(self._seen | self._configured)]
        self._recent = {}


def spellings(secret: bytes) -> _Spellings:
    """The secret as base64, URL, HTML and JSON encoders write it, up to three JSON strings deep."""
    encoded = b64encode(secret)
    if _NEVER_ESCAPED().fullmatch(secret):
        return {secret: secret, encoded: encoded}
    in_urls = {quote(secret, safe) for safe in ("", "/", "!*'()")} | {quote_plus(secret)}
    in_urls |= {_PERCENT_ESCAPE().sub(lambda escape: escape[0].lower(), url) for url in in_urls}
    forms = {secret.decode(errors="replace")}
    for depth in range(3):
        escaped = {json.dumps(f, ensure_ascii=only)[1:-1] for f in forms for only in (True, False)}
        forms |= escaped
        if depth == 0:
            forms |= {form.translate(_HTML_SAFE) for form in escaped}
            forms |= {form.replace("/", "\\/") for form in escaped}
    # Reading JSON undoes its escapes, but a URL's are part of the text: `%40` is not `@`.
    in_pages = {html.escape(secret.decode(errors="replace"), quote=False)}
    as_written = {each.encode(): each.encode() for each in in_urls | in_pages} | {encoded: encoded}
    return as_written | dict.fromkeys((secret, *map(str.encode, forms)), secret)
