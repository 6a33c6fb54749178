"""What a value says about itself: a stand-in, a number, a path, or something to hide.

Text is scanned as UTF-8 bytes, so that one set of patterns serves strings and raw lines alike.
"""

import re
from typing import NamedTuple

from recorder.redaction.lazy import lazy, read
from recorder.redaction.names import (
    Suspicion,
    is_label_for,
    is_password_name,
    is_pin_name,
    suspicion,
)
from recorder.redaction.randomness import is_generated, is_odd

PLACEHOLDER = re.compile(r"\[redacted:[0-9a-f]{12}\]")
PLACEHOLDER_BYTES = lazy(PLACEHOLDER.pattern.encode())
SCHEME = rb"(?i:bearer|basic|token|bot|apikey|negotiate|ntlm|dpop) +"

_STAND_INS = (
    # Switches, types and rules.
    rb"(?i:true|false|null|none|nil|undefined|yes|no|on|off|bearer|basic|include|omit|same-origin"
    rb"|optional|inherit|latest|read|write|always|never|on_create|sha\d++|hashed|redacted"
    rb"|(?:string|boolean|number)\??|required(?:\|.*)?)",
    rb"str|int|bool|bytes|Any|Sec(?:ret|ure)(?:Str|String|Bytes)",
    # Variables, commands and templates.
    rb"\$(?:[A-Z_]++|\d|[a-z_]{0,12}(?i:token|pass\w*|secret|key))|%(?:[A-Z_]++%|\d)",
    rb"\$\{(?:[A-Za-z_][\w.]*+|\d)(?:(?:[:#-][^{}]*+)?\}|\(|:[\w/:-]*+\$\{.*)",
    rb"\$\((?:[a-z]++(?: .*|\)|$)|[A-Z][A-Za-z_]++\))|var\(--[\w-]++\)|</[a-z]++>",
    rb"\$?\{\{.*\}\}|\{[A-Za-z_.]*\d?\}|\(?\{[a-z\d_.]++(?:!r|\([a-z]*+\))\}?|%(?:\(\w+\))?[srvq]",
    rb"""\{[a-z_.]++\[(?:-?\d|[a-z_]++|["']\w++["'])\]\}""",
    # References to a store of secrets.
    rb"(?:arn:aws|op://|ref\+[a-z]|%env\(|@Microsoft\.|\$__[a-z]++\{|\{Binding |projects/).*",
    # Masks, and what manuals put in a secret's place.
    rb"(?::?<[A-Za-z_ -]*\d?>)+\.?|[(<\[]\.\.\.[)>\]]|\[(?:[A-Z_]++|redacted)\]|(?:%b)++"
    % PLACEHOLDER.pattern.encode(),
    rb":?[*.]*|(?:\xe2\x80[\xa2\xa6])+|[^\w\x80-\xff]{1,2}|[Xx]{3,}+|--[a-z]{2,}+[a-z-]*+",
    # A time, a flag, an OID, a grammar's rule, and versions.
    rb"\d{4}-\d\d-\d\dT[\d:.+-]++Z?",
    rb"0x[\dA-Fa-f]{1,8}U?L?|\d++(?:\.\d++){5,}|1\*[a-z]{4,6}|(?:workspace|catalog):[\w.*~^]*",
    rb"(?:(?:[~^]|[<>]=)\d{1,3}(?:\.[\dx]++)*+|\d++\.\d++\.\d++|\d\.\d)"
    rb"(?:-(?:alpha|beta|rc|next|canary)[\d.]*+)?(?: (?:\|\| |<)[\d.x~^<>=| ]++)?",
)
_NO_SECRET = lazy(b"|".join(_STAND_INS))
_MESSAGE = lazy(
    rb"(?i)(?=(?:\S++ ){3}).*\b(?:password|must be|invalid|too (?:short|long)|required)\b"
)
_LONGEST_WORD = 500
_OPAQUE = lazy(rb"(?=.*?\d)[\w$][\w$./+=-]{29,}+")
_KEY_ID = lazy(rb"[\dA-F]{16}(?:[\dA-F]{24})?")
_NUMBER = lazy(rb"[-+]?\d{1,19}(?:\.\d+)?")
_PATH = lazy(rb"(?:~|\.\.?)?/[\w.@ /-]*|[A-Za-z]:[\\/][\w.@ ()\\/-]*")
_FILE_PATH = lazy(rb"\./[\w./-]*+|(?:~|[A-Z]:)?(?:(?:/|\\++)[a-z.][\w.-]++){2,}")
# One base64 key in 64 starts with a slash.
_BASE64_KEY = lazy(rb"(?=.*\d)(?=.*[A-Z])[A-Za-z0-9/]{32,}")
_PLAIN_WORD = lazy(rb"[A-Za-z][a-z]{0,14}")
_SETTING_NAME = lazy(
    rb"(?=.*(?:key|token|secret|pass))[a-z]++(?:[_.][a-z]++)++|[a-z]{2,9}+[_=]\W?[a-z]{2,9}+\W?"
    rb"|[A-Z_]*_(?:KEY|TOKEN|SECRET|PASSWORD)"
)
# What people write: a word or an identifier, a sentence, a time or a measure, a URL or a file.
_WRITTEN = lazy(
    rb"""(?xs) .{0,3} | \D{4,5} | .*\s.* | [\d.:TZ+-]++[a-z]{0,3} | \w++://.* | [\w./-]+\.[a-z]{2,4}
    | [a-z_]++=[A-Za-z][a-z]++
    | (?:[^\x00-\x7f]|[A-Za-z_.:/])++ | (?!(?i:.*(?:secret|token|key|pass))) [A-Za-z-]++"""
)
_TOKEN_LIKE = lazy(rb"[A-Za-z0-9][\w+/=.:|~-]*+")
_PATTERN = lazy(
    rb"(?<![\dA-Fa-f]{3})(?:0-9|a-[fz]|A-[FZ])"  # a range, and not the dash of a UUID
    rb"|\(\?[:=]|\{[a-z_]{3,}+\}|\[\^?\\[wWds]|^(?:%[dsYmHM]\W?){2}"
)
_PASSPHRASE = lazy(
    rb"(?!.*(?i:pass|secret|token|auth|-(?:the|and|not|for|with|key|file|name)\b))"
    rb"(?:[A-Za-z][a-z]{2,9}+\d?-){2,}+[A-Za-z][a-z]{2,9}+(?:-?\d++)?"
)
_PHRASE = lazy(
    rb"(?i)(?!.*\b(?:the|an?|to|of|for|if|or|and|in|on|is|be|not|with|from|as|by|when|that|this|your"
    rb"|must|pass\w+|secrets?|keys?|string|str|optional|required|await|new"
    rb"|invalid|cannot|should|without|unknown|unexpected|missing|failed)\b)"
    rb"(?-i:[A-Za-z][a-z]++(?: [A-Za-z][a-z]*+){2,}\d*+)"
)
# Under a name such as `token` or `cookie`: a few words in any script, a picture, or a module.
_CAPTION = lazy(rb"(?=.*[ \xf0])(?:[A-Za-z][a-z]*+|[A-Z]++|[ /\x80-\xff])++|(?:\.[a-z_]++)++")
_RUNS = lazy(rb"[A-Za-z0-9]{8}|[^\w\s./:-].*[^\w\s./:-]")
_FILE = lazy(rb"\w+://.*|[\w./-]+\.[a-z][a-z\d]{1,3}")
_PADDING = lazy(rb"\s*(?:" + SCHEME + b")?")
# The passwords that products ship with, which are also words of their URLs, logs and manuals.
_STOCK = lazy(
    rb"(?i)pass(?:word|phrase)|postgres(?:ql)?|changeme|changeit|(?:minio)?admin(?:istrator)?"
    rb"|rabbitmq|keycloak|wordpress|clickhouse|cassandra|elasticsearch|opensearch|couchbase"
    rb"|influxdb|cockroach|superset|temporal|supabase|nextcloud|raspberry|localstack|localhost"
    rb"|database|development|production|anonymous|username|readonly|testing|placeholder|internal"
)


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
    is_common = _NUMBER().fullmatch(secret) or _STOCK().fullmatch(secret) or _is_path(secret)
    return len(secret) >= 8 and not is_common


def is_plain_word(secret: bytes) -> bool:
    """Whether this could stand in a sentence, as `postgres` and `Function` can."""
    return _PLAIN_WORD().fullmatch(secret) is not None


def is_vocabulary(secret: bytes) -> bool:
    """Whether this could be a label, or a setting's name such as `aws_access_key_id`."""
    return is_plain_word(secret) or _SETTING_NAME().fullmatch(secret) is not None


def looks_random(value: bytes) -> bool:
    """Whether a machine made this up, so that it is no word, number, file or path."""
    start = value[:100]
    is_pattern = _PATTERN().search(start) and not _OPAQUE().fullmatch(start)
    is_random = is_odd(start) and _RUNS().search(start) and not is_pattern
    return bool(is_random) and not is_place(value)


def is_phrase(value: bytes) -> bool:
    """Whether this is a passphrase: several words that make no sentence."""
    return _PHRASE().fullmatch(value) is not None


def secret_in(
    name: str, value: bytes, at: int = 0, at_most: Suspicion = Suspicion.SURE
) -> SecretSpan | None:
    """The part to hide of a name's value, which stands at `at`: all but blanks and a scheme.

    `at_most` is lower where it is not sure that the text gives this value to this name.
    """
    level = min(suspicion(name), at_most)
    if level == Suspicion.SURE and _OPAQUE().fullmatch(value):  # a short cut for tables of hashes
        return SecretSpan(at, at + len(value), value)
    start = len(read(_PADDING(), value, 0))
    secret = value[start:].rstrip()
    # Nothing ordinary is one word of this length. Hiding it also keeps the scan linear.
    is_huge = level and len(secret) > _LONGEST_WORD and b" " not in secret
    if not is_huge and (is_stand_in(secret) or _is_ordinary(name, secret, level)):
        return None
    return SecretSpan(at + start, at + start + len(secret), secret)


def _is_ordinary(name: str, value: bytes, level: Suspicion) -> bool:
    """Whether the value shows that the name has its other meaning: a count, a folder, a label."""
    if is_pin_name(name):  # a board has pins too
        return not (value.isdigit() and len(value) >= 3 + ("cv" not in name.lower()))
    is_sure = is_password_name(name) or suspicion(name) == Suspicion.SURE
    if level and is_sure and _PASSPHRASE().fullmatch(value):
        return False
    if level <= Suspicion.DOUBTFUL:
        is_id = name.lower().endswith("key") and name[0] != "-" and value.count(b"-") > 3
        shortest = 32 if name == "primaryKey" else 12  # Azure's, and not a row's
        return (
            not level or is_id or len(value) < shortest or b" " in value or not looks_random(value)
        )
    if level == Suspicion.VAGUE:
        may_be = is_password_name(name) or _TOKEN_LIKE().fullmatch(value)
        if not may_be or _WRITTEN().fullmatch(value) or _is_path(value):
            return b" " in value or len(value) < 8 or not looks_random(value)
    lowered = name.lower()
    if len(value) < 8 and _NUMBER().fullmatch(value):
        if lowered.endswith("pass"):
            return len(value) < 4
        is_count = len(value) < 3 or lowered.endswith(("secrets", "passwords"))
        return is_count or not is_password_name(name)
    if lowered == "accesskey" and len(value) == 1:  # HTML's keyboard shortcut
        return True
    if lowered == "signingkey" and _KEY_ID().fullmatch(value):  # as git names a GPG key
        return True
    if lowered == "pwd":
        return _is_path(value)
    if _MESSAGE().match(value) or (_FILE_PATH().fullmatch(value) and not is_odd(value)):
        return True
    is_text = (_CAPTION().fullmatch(value) and not is_phrase(value)) or _PATTERN().search(value)
    if is_text and not (is_password_name(name) or "key" in lowered or is_generated(value)):
        return True
    return is_label_for(name, value.decode("latin-1"))


def is_place(value: bytes) -> bool:
    return _is_path(value) or _FILE().fullmatch(value) is not None


def _is_path(value: bytes) -> bool:
    return _PATH().fullmatch(value) is not None and not _BASE64_KEY().fullmatch(value)
