"""The secrets that a session has seen, and where they recur in any common spelling.

Memory is bounded: the secret that was found longest ago is forgotten first, and those from the
environment, headers and command line outlast all those found in traffic.
"""

import json
from urllib.parse import quote, quote_plus

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from recorder.log.redaction.lazy import lazy
from recorder.log.redaction.values import Span, is_distinctive

MAX_SECRETS = 1000
MAX_BYTES = 256 * 1024
# A longer secret is still hidden where it is found, and known again by its lines.
MAX_LENGTH = 8 * 1024

_KEY_LINE = lazy(rb"(?m)^[A-Za-z0-9+/=]{16,}(?=\r?$)")
_NEVER_ESCAPED = lazy(rb"[\w.-]*")
_PERCENT_ESCAPE = lazy(r"%..")
_HTML_SAFE = {ord(char): f"\\u{ord(char):04x}" for char in "<>&"}


class KnownSecrets:
    def __init__(self) -> None:
        self.additions = 0
        self._configured: dict[bytes, set[bytes]] = {}
        self._seen: dict[bytes, set[bytes]] = {}
        self._size = 0
        self._automaton: BytesAhoCorasick | None = None
        self._owners: list[bytes] = []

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
            spellings = _spellings(secret)
            self._size += sum(map(len, spellings))
            self._automaton = None
            self.additions += 1
        (self._configured if configured else self._seen)[secret] = spellings

    def trim(self) -> None:
        """Forget what is over the bounds. Called between messages, so each one sees all its own."""
        while self._size > MAX_BYTES or len(self._seen) + len(self._configured) > MAX_SECRETS:
            oldest = self._seen or self._configured
            self._size -= sum(map(len, oldest.pop(next(iter(oldest)))))
            self._automaton = None

    def find(self, data: bytes) -> list[Span]:
        if not self._size:
            return []
        matches = (self._automaton or self._build()).find_matches_as_indexes(data)
        if not matches:
            return []
        return [Span(start, end, self._owners[index]) for index, start, end in matches]

    def _build(self) -> BytesAhoCorasick:
        secrets = self._seen | self._configured
        owners = {form: secret for secret, forms in secrets.items() for form in forms}
        self._owners = list(owners.values())
        self._automaton = BytesAhoCorasick(
            list(owners), MatchKind.LeftmostLongest, implementation=Implementation.ContiguousNFA
        )
        return self._automaton


def _spellings(secret: bytes) -> set[bytes]:
    """The secret as URL and JSON encoders write it, in JSON that is up to three strings deep."""
    if _NEVER_ESCAPED().fullmatch(secret):
        return {secret}
    in_urls = {quote(secret, safe) for safe in ("", "/", "!*'()")} | {quote_plus(secret)}
    in_urls |= {_PERCENT_ESCAPE().sub(lambda escape: escape[0].lower(), url) for url in in_urls}
    forms = {secret.decode(errors="replace")}
    for depth in range(3):
        escaped = {json.dumps(f, ensure_ascii=only)[1:-1] for f in forms for only in (True, False)}
        forms |= escaped
        if depth == 0:
            forms |= {form.translate(_HTML_SAFE) for form in escaped}
            forms |= {form.replace("/", "\\/") for form in escaped}
    return {secret} | {form.encode() for form in forms | in_urls}
