"""What a word could be by its look alone, with no name for it."""

from enum import Enum, auto
from functools import lru_cache

from recorder.redaction.lazy import lazy
from recorder.redaction.randomness import is_generated, is_odd, surprise
from recorder.redaction.values import is_place

# Sketches for RE2: looser than `look_of`, but rare in source code.
_JOINT = rb"(?:\d[g-wyzG-SU-Y]|[g-zG-Z]\d+[A-Fa-f]|[a-z][A-Z][a-mp-rt-z]?[A-Z\d]"
_JOINT += rb"|[A-Z]{2}[a-z]{1,2}[A-Z])"
_SIGN = rb"[!#$%&*@^]"
_ANY = rb"[A-Za-z\d+/!#$%&*@^-]"
_NUMBERED = rb"(?:[A-Zg-z][a-z\d]|[a-f0][g-z]|[a-f]+[g-z])[a-z\d]{2}[A-Za-z\d-]{3,}[_.]?\d+"
OUTLINE = rb"%b|[a-z]{3}[A-Z_.-]?\d|\d[a-fA-F]|[A-Za-z\d]%b[^\s\\]|[a-z]{16}" % (_JOINT, _SIGN)
HEX_SKETCH = rb"(?:0x)?[\da-fA-F]{8}[\da-fA-F-]{8}"
WORD_SKETCH = b"|".join(
    (
        rb"[\w.~+/!#$%%&*@^-]{3,}?%b|\w{0,2}%b%b{6}" % (_JOINT, _JOINT, _ANY),
        rb"""[-+]?%b(?:$|[\s"'`\\<:;{\]]|[.,]\W)|\w+[:/]%b@""" % (_NUMBERED, _NUMBERED),
        rb"[-+]?[a-z]{16,}\b",
    )
)
SYMBOL_SKETCH = b"|".join(
    (
        rb"[a-z\d]{3}[_.-]?\d[!#$@*]+(?:\W|$)|[a-z\d]{3}[!#$@*][A-Z\d][a-z@$\d]|[A-Z\d]@[a-z]+\d",
        rb"%b\w*%b|%b[A-Za-z\d]*%b%b" % (_JOINT, _SIGN, _SIGN, _JOINT, _ANY),
        rb"[a-z][A-Z][A-Za-z]*%b[A-Za-z]|[A-Za-z]%b[A-Za-z]*[A-Z][a-z]?[A-Z][a-z]" % (_SIGN, _SIGN),
        rb"[A-Za-z]%b+[A-Za-z\d]{0,4}[!#$@^]+[A-Za-z\d]{2}" % _SIGN,
        rb"%b[A-Za-z\d]*[;<{|~?\[]+[A-Za-z\d]{1,3}[A-Z;<{|}~?\[%%]" % _JOINT,
    )
)

_HEX = lazy(rb"(?=.*[A-Fa-f])(?:(?:0x(?=.{64}))?[\da-f-]{10,}+|[\dA-F-]{20,}+)")
_PREFIXED = lazy(rb"[a-z]{2,8}_[A-Za-z\d]{20,}")
_WORDS_AND_NUMBER = lazy(
    rb"""(?x) (?=.*[A-Za-z]{2})(?=.*\d) [A-Za-z0] (?:[a-z@$]|[0-57](?=[a-z!\#$@*])){3,}+ \d*+
    (?: [!\#$%&*@_.-]?[A-Z][a-z@$013]{2,}+ ){0,3} [!\#$%&*@_.-]?\d{0,4}+ [!\#$%&*@?]{0,3}"""
)
_DECORATED = lazy(rb".*\d[!#$@*]++|[A-Z0].*(?:[!#$@*].*\d\d|\d.*[!#$@*].*)")
# Pods, orders, packages, files, encoded data, and pieces of code and markup.
_ORDINARY = lazy(
    rb"""(?x) [A-Z\d]++(?:[-_][A-Z\d]++)++ | [a-z\d]++(?:[-_./@*]++[a-z\d]++)++
    | [a-z]{2,8}_[A-Za-z\d]++ | (?:.*/)?[a-z_.-]{4,}+/[a-z]{3}.* | .*(?:%[\dA-F]{2}.*){2}
    | (?: // | AAAA | 0x | self\. | (?i:ipv)[46] | PBKDF ).* | .*[a-z\d](?:Key|Token|Array|\d\.\d)
    | [$@%&*\#]++\w++(?<=[a-z]{3}) | (?:\W?\$[a-z]\w++){2,} | \*\*.*\*\*
    | (?:\W?%-?\d*+[A-Za-z]T?)++\W?
    | .* (?: sha\d++- | [a-z]{4}[._][a-z]{4} | 0-9 | [aA]-[fzFZ] | (?i:bcdef.*hij) | @\d++\.\d ).*
    """
)
_IDENTIFIER = lazy(
    rb"Key|Token|Auth|Password[A-Z]|Str|[a-z]_\w++(?<=[a-z]{3})|_[a-z]++_|[a-z\d][A-Z][a-z]{5}"
)
_LETTERS_AND_DIGIT = lazy(rb"(?=.*\d)(?=.*[a-z])(?=.*[A-Za-z@]{2})[\w!#$%&*@^+?-]++")
_PUNCTUATION = lazy(rb"[()\[\]{}<>|;,:]|=[^=]")
_CODE = lazy(rb"[a-z]{5}|[\w+/-]{20}|0-9|%-?\d*[dsHM]\b|^\([\w-]++\)?$")
_SYMBOL = lazy(_SIGN)
_LONGEST_KEY = 200


class Look(Enum):
    PASSWORD = auto()
    """Nothing else looks like `Falcon_1992!` or `x7#Qm2$vLp`."""
    RANDOM = auto()
    """`q7Zr2mXv9LpT4wKd` is a key or an id."""
    CHOSEN = auto()
    """`webserver01` is a password or a name, and `qzrmxvlptwkdhgbn` a password or an id."""
    HEX = auto()
    """Hex, a UUID, or a random word with a prefix such as `cus_`: mostly a hash or an id."""
    POSSIBLE = auto()
    """`Windows10` is no plain word, but mostly no secret either."""


@lru_cache(maxsize=1024)  # source code repeats its identifiers
def look_of(word: bytes) -> Look | None:
    if _PUNCTUATION().search(word):
        is_noise = not _CODE().search(word) and surprise(word) >= 0.7 * len(word)
        return Look.CHOSEN if is_noise and 10 <= len(word) <= 40 else None
    if len(word) > _LONGEST_KEY:
        return Look.HEX if word.isalnum() and is_generated(word) else None
    if _HEX().fullmatch(word) or (_PREFIXED().fullmatch(word) and is_generated(word)):
        return Look.HEX if len(word) >= 16 else None
    if len(word) < 25 and _WORDS_AND_NUMBER().fullmatch(word):
        if _DECORATED().fullmatch(word):
            return Look.PASSWORD
        if word[-1:].isdigit() and not _SYMBOL().search(word, len(word) - 2):
            is_long = len(word) >= (10 if word[-2:].isdigit() else 13)
            return Look.CHOSEN if is_long else Look.POSSIBLE
    if _ORDINARY().fullmatch(word) or is_place(word):
        return None
    bits = surprise(word) / min(len(word), 100)
    if bits < 0.9 and _IDENTIFIER().search(word):
        return None
    has_symbol = _SYMBOL().search(word, 1) is not None
    if len(word) < 10 or not is_generated(word) or (word.isupper() and len(word) < 16):
        is_possible = _LETTERS_AND_DIGIT().fullmatch(word) or (len(word) >= 10 and is_odd(word))
        return Look.POSSIBLE if is_possible else None
    if bits < max(0.75, 12 / len(word)):
        return Look.RANDOM if has_symbol else Look.CHOSEN
    if has_symbol:
        return Look.PASSWORD
    is_short = len(word) < 20 and (word.islower() or word.isupper())
    return Look.CHOSEN if is_short or (word.isalpha() and word.islower()) else Look.RANDOM
