"""The secrets that a session has seen, and where they recur in any common spelling.

Memory is bounded: the secret that was found longest ago is forgotten first, and those from the
environment, headers and command line outlast all those found in traffic.
"""

import json
from urllib.parse import quote, quote_plus

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from recorder.redaction.lazy import lazy
from recorder.redaction.values import SecretSpan, is_distinctive

MAX_SECRETS = 1000
MAX_BYTES = 512 * 1024
# A longer secret is still hidden where it is found, and known again by its lines.
MAX_LENGTH = 8 * 1024
# The newest secrets have a small finder of their own, which is quick to build again.
_MAX_RECENT = 32
# With under four first bytes the library stops at each of them, which in prose is up to 50 times
# slower than its SIMD search. These never occur in UTF-8, and an empty secret is not replaced.
_PADDING = {bytes([byte]) * 8: b"" for byte in range(0xF8, 0xFC)}

_KEY_LINE = lazy(rb"(?m)^[A-Za-z0-9+/=]{16,}(?=\r?$)")
_NEVER_ESCAPED = lazy(rb"[\w.-]*")
_PERCENT_ESCAPE = lazy(r"%..")
_HTML_SAFE = {ord(char): f"\\u{ord(char):04x}" for char in "<>&"}

_Spellings = dict[bytes, bytes]
"""The ways to write a secret, each with the text whose placeholder it gets."""


class _Finder:
    """Finds a fixed set of secrets."""

    def __init__(self, secrets: dict[bytes, _Spellings]) -> None:
        owners = {form: owner for forms in secrets.values() for form, owner in forms.items()}
        owners |= _PADDING
        self.owners = list(owners.values())
        self.is_ascii = all(map(bytes.isascii, secrets))
        self.matches = BytesAhoCorasick(
            list(owners), MatchKind.LeftmostLongest, implementation=Implementation.ContiguousNFA
        ).find_matches_as_indexes


class KnownSecrets:
    """`add` takes effect at the next `index`, so a message full of secrets is indexed once."""

    def __init__(self) -> None:
        self._configured: dict[bytes, _Spellings] = {}
        self._seen: dict[bytes, _Spellings] = {}
        self._size = 0
        self._recent: dict[bytes, _Spellings] = {}
        self._is_stale = False
        self._settled: list[_Finder] = []
        self._finders: list[_Finder] = []

    def add(self, secret: bytes, *, configured: bool = False) -> None:
        if secret in self._configured or not is_distinctive(secret):
            return
        if b"\n" in secret:
            for line in _KEY_LINE().findall(secret):
                self.add(line, configured=configured)
        if len(secret) > MAX_LENGTH:
            return
        spellings = self._seen.pop(secret, None)
        if spellings is None:
            spellings = self._recent[secret] = _spellings(secret)
            self._size += sum(map(len, spellings))
            self._is_stale = True
        (self._configured if configured else self._seen)[secret] = spellings

    def index(self) -> bool:
        """Make the secrets added since last time findable, and say whether there were any."""
        if not self._is_stale:
            return False
        self._is_stale = False
        if len(self._recent) > _MAX_RECENT:
            self._index_all()
        else:
            self._finders = [*self._settled, _Finder(self._recent)]
        return True

    def trim(self) -> None:
        """Forget what is over the bounds. Called between messages, so each sees all its own."""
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
            if finder.matches(document) or (not finder.is_ascii and b"\\u" in document):
                return True
        return False

    def find(self, data: bytes) -> list[SecretSpan]:
        spans = []
        for finder in self._finders:
            for index, start, end in finder.matches(data):
                spans.append(SecretSpan(start, end, finder.owners[index]))
        return spans

    def _fullness(self) -> float:
        return max(self._size / MAX_BYTES, (len(self._seen) + len(self._configured)) / MAX_SECRETS)

    def _index_all(self) -> None:
        self._finders = self._settled = [_Finder(self._seen | self._configured)]
        self._recent = {}


def _spellings(secret: bytes) -> _Spellings:
    """The secret as URL and JSON encoders write it, in JSON that is up to three strings deep."""
    if _NEVER_ESCAPED().fullmatch(secret):
        return {secret: secret}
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
    as_written = {url.encode(): url.encode() for url in in_urls}
    return as_written | dict.fromkeys((secret, *map(str.encode, forms)), secret)
