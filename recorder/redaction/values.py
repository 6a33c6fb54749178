"""What a value says about itself: a stand-in, a number, a path, or something to hide.

Text is scanned as UTF-8 bytes, so that one set of patterns serves strings and raw lines alike.
"""

import re
from typing import NamedTuple

from recorder.redaction.lazy import lazy
from recorder.redaction.names import is_doubtful_name, is_label_for, is_password_name

PLACEHOLDER = re.compile(r"\[redacted:[0-9a-f]{12}\]")
PLACEHOLDER_BYTES = lazy(PLACEHOLDER.pattern.encode())
SCHEME = rb"(?i:bearer|basic|token|bot|apikey|negotiate|ntlm|dpop) +"

_NO_SECRET = lazy(
    rb"(?i:true|false|null|none|nil|undefined|yes|no|on|off|bearer|basic|include|omit|same-origin"
    rb"|required|optional|inherit|latest|string)"
    rb"|\$[A-Z_]+|\$\{[^{}]*\}|\$\(.*\)|\$?\{\{.*\}\}|\{[\w.]*\}|%[A-Z_]+%|%(?:\(\w+\))?[srvq]"
    rb"|<[\w -]*>|[*.]*|\xe2\x80\xa6|[^\w\x80-\xff]{1,2}"
    rb"|(?:workspace|catalog):[\w.*~^]*|(?:(?:[~^]|[<>]=)\d{1,3}(?:\.[\dx]++)*+"
    rb"|\d++\.\d++\.\d++)(?:-(?:alpha|beta|rc|next|canary)[\d.]*+)?(?: (?:\|\| |<)[\d.x~^<>=| ]++)?"
    rb"|(?:" + PLACEHOLDER.pattern.encode() + b")+"
)
_NUMBER = lazy(rb"[-+]?\d{1,19}(?:\.\d+)?")
_PATH = lazy(rb"(?:~|\.\.?)?/[\w.@ /-]*|[A-Za-z]:[\\/].*")
# One base64 key in 64 starts with a slash.
_BASE64_KEY = lazy(rb"(?=.*\d)(?=.*[A-Z])[A-Za-z0-9/]{32,}")
_PLAIN_WORD = lazy(rb"[A-Za-z][a-z]{0,14}")
_RUNS = lazy(rb"[A-Za-z0-9]{8,100}")
_FILE = lazy(rb"\.[a-z][a-z\d]{1,3}$")
RANDOM = lazy(rb"[A-Za-z]\d+[A-Za-z]+\d|\d{3}|(?:[a-z][A-Z]{2}.*){2}")
_PADDING = lazy(rb"\s*(?:" + SCHEME + b")?")


class SecretSpan(NamedTuple):
    """Where a secret stands in some text, and the secret itself with JSON's escapes undone."""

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
    return len(secret) >= 8 and not _NUMBER().fullmatch(secret) and not _is_path(secret)


def is_plain_word(secret: bytes) -> bool:
    """Whether this could stand in a sentence, as `postgres` and `Function` can."""
    return _PLAIN_WORD().fullmatch(secret) is not None


def looks_random(value: bytes) -> bool:
    """Whether a machine made this up, so that it is no word, number, file or path."""
    if _is_path(value) or _FILE().search(value):
        return False
    return any(not run.isdigit() and RANDOM().search(run) for run in _RUNS().findall(value))


def secret_in(name: str, value: bytes) -> SecretSpan | None:
    """The part to hide of a secret name's value: all but blanks and a scheme like `Bearer`."""
    padding = _PADDING().match(value)
    start = padding.end() if padding else 0
    secret = value[start:].rstrip()
    if is_stand_in(secret) or _is_ordinary(name, secret):
        return None
    return SecretSpan(start, start + len(secret), secret)


def _is_ordinary(name: str, value: bytes) -> bool:
    """Whether the value shows that the name has its other meaning: a count, a folder, a label."""
    lowered = name.lower()
    if is_doubtful_name(name):
        return not looks_random(value)
    if len(value) < 8 and _NUMBER().fullmatch(value):
        if lowered.endswith("pass"):
            return len(value) < 4
        return not is_password_name(name) or lowered.endswith(("secrets", "passwords"))
    if lowered == "accesskey" and len(value) == 1:  # HTML's keyboard shortcut
        return True
    if lowered == "pwd" or value.startswith(b"./"):
        return _is_path(value)
    return is_label_for(name, value.decode("latin-1"))


def _is_path(value: bytes) -> bool:
    return _PATH().fullmatch(value) is not None and not _BASE64_KEY().fullmatch(value)
