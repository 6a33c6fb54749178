"""What a value says about itself: a stand-in, a number, a path, or something to hide.

Text is scanned as UTF-8 bytes, so that one set of patterns serves strings and raw lines alike.
"""

import re
from typing import NamedTuple

from recorder.log.redaction.lazy import lazy
from recorder.log.redaction.names import is_password_name

PLACEHOLDER = re.compile(r"\[redacted:[0-9a-f]{12}\]")
PLACEHOLDER_BYTES = lazy(PLACEHOLDER.pattern.encode())
SCHEME = rb"(?i:bearer|basic|token|bot|apikey|negotiate|ntlm|dpop) +"

_NO_SECRET = lazy(
    rb"(?i:true|false|null|none|nil|undefined|yes|no|on|off|bearer|basic|include|omit|same-origin)"
    rb"|\$[A-Z_]+|\$\{[^{}]*\}|\$\(.*\)|\$?\{\{.*\}\}|\{[\w.]*\}|%[A-Z_]+%|%(?:\(\w+\))?[srvq]"
    rb"|<[\w -]*>|[*.]*|[^\w\x80-\xff]{1,2}|[~^]\d+(?:\.[\dx]+)+|\d+\.\d+\.\d+|(?:"
    + PLACEHOLDER.pattern.encode()
    + b")+"
)
_NUMBER = lazy(rb"[-+]?\d{1,19}(?:\.\d+)?")
_PATH = lazy(rb"(?:~|\.\.?)?/[\w.@ /-]*|[A-Za-z]:[\\/].*")
# One base64 key in 64 starts with a slash.
_BASE64_KEY = lazy(rb"(?=.*\d)(?=.*[A-Z])[A-Za-z0-9/]{32,}")
_PADDING = lazy(rb"\s*(?:" + SCHEME + b")?")


class Span(NamedTuple):
    """Where a secret stands in some text, and the secret itself with any escapes undone."""

    start: int
    end: int
    secret: bytes


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def is_stand_in(value: bytes) -> bool:
    """Whether this is empty, a switch, a version, a placeholder or a reference like `${TOKEN}`."""
    return _NO_SECRET().fullmatch(value) is not None


def is_distinctive(secret: bytes) -> bool:
    """Whether the same characters elsewhere are sure to be this secret again."""
    if len(secret) < 8 or _NUMBER().fullmatch(secret):
        return False
    return not _PATH().fullmatch(secret) or _BASE64_KEY().fullmatch(secret) is not None


def secret_in(name: str, value: bytes) -> Span | None:
    """The part to hide of a secret name's value: all but blanks and a scheme like `Bearer`."""
    padding = _PADDING().match(value)
    start = padding.end() if padding else 0
    secret = value[start:].rstrip()
    is_count = len(secret) < 8 and _NUMBER().fullmatch(secret) and not is_password_name(name)
    if is_count or is_stand_in(secret):
        return None
    return Span(start, start + len(secret), secret)
