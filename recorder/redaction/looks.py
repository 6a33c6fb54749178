"""What a word could be by its look alone, with no name for it."""

from enum import Enum, auto

from recorder.redaction.lazy import lazy
from recorder.redaction.randomness import is_generated, is_odd, surprise
from recorder.redaction.values import is_place

_HEX = lazy(rb"(?=.*[A-Fa-f])(?:(?:0x(?=.{64}))?[\da-f-]{10,}+|[\dA-F-]{20,}+)")
_PREFIXED = lazy(rb"[a-z]{2,8}_[A-Za-z\d]{20,}")
_WORDS_AND_NUMBER = lazy(
    rb"""(?x) (?=.*[A-Za-z]{2})(?=.*\d)
    (?:(?P<capital>[A-Z0])|[a-z]) (?:[a-z@$]|[0-57]{1,2}(?=[a-z!\#$@*])){3,}+ \d*+   # F4lc0n
    (?: [!\#$%&*@_.-]?[A-Z][a-z@$013]{2,}+ | (?(capital)_[a-z]{3,}+|(?!)) ){0,3} # -Harbor
    [!\#$%&*@_.-]?\d{0,4}+ [!\#$%&*@?]{0,3}                                     # _1992!"""
)
_DECORATED = lazy(rb".*\d[!#$@*]++|[A-Z0].*(?:[!#$@*].*\d\d|\d.*[!#$@*].*)")
_ORDINARY = lazy(
    rb"""(?x) [A-Z\d]++(?:[-_][A-Z\d]++)++                          # ORD-2024-X7
    | [a-z\d]++(?:[-_./@*]++[a-z\d]++)++                            # web-5c8d9f7b6-q9z8x
    | [a-z]{2,8}_[A-Za-z\d]++                                       # req_8Kx2mQ9v
    | (?:.*/)?[a-z_.-]{4,}+/[a-z]{3}.*                              # dist/app-Bx7Kq2
    | .*(?:%[\dA-F]{2}.*){2} | .*(?:%[\da-f]{2}){2}.*               # a%2Fb%20c
    | (?: // | AAAA | 0x | self\. | (?i:ipv)[46] | PBKDF ).*
    | .*[a-z\d](?:Key|Token|Array)                                  # x509PublicKey
    | [$@%&*\#]++\w++(?<=[a-z]{3}) | (?:\W?\$[a-z]\w++){2,}         # $dbHandle
    | \*\*.*\*\*                                                    # **Step2**
    | (?:\W?%-?\d*+[A-Za-z]T?)++\W?                                 # %-10s%5d
    | [-*]?\w{1,4}+(?:[*/.^]++\w{0,4}+){3,} | [-*]?\w{1,4}+(?:[*/]++\w{1,4}+){2}  # q2d**2*A.y
    | .* (?: sha\d++- | [a-z]{4}[._][a-z]{4} | \d\.[a-z]++_ ) .*     # rfc5480.id_ecMQV
    | .* (?: 0-9 | [aA]-[fzFZ] | (?i:bcdef.*hij) | 3456789 ) .*     # alphabets"""
)
# These are tried first, since some also have the look of a chosen password.
_NOTATION = lazy(
    rb"""(?x) .* %[dsYmH].{0,6}%[dsmM] .*                           # %Y%m%dT%H%M
    | \*?_?[A-Z]?[a-z]++\d?\*++ | \*\w++\*                          # sqlite3*
    | -?_?[a-z]++\d?(?:\*\*-?[a-z\d]++)++                           # alpha0**3
    | -?\d++(?:\*[A-Za-z]{1,4}+_?\d?(?:\+[a-z]++\d)?)++             # 91238*C1*x_1
    | [a-z][a-z\d]*+[+][a-z]{4,}+\*\d++                             # no1+weeks*7
    | (?:\d:)?\d++\.\d++[.+~-][a-z\d.+~-]++                         # 2.6.1-4~deb12u2
    | (?:[A-Z]{2,}+_){2,}[a-z\d]{1,12}+                             # DER_OID_c2pnb163v1
    | (?:&?\#x[\dA-F]++[;-]?)++ | (?:\$\d-?)++                      # &#x26;, $1-$2"""
)
_IDENTIFIER = lazy(rb"Key|Token|Auth|Str|[a-z]_\w++(?<=[a-z]{3})|_[a-z]++_|[a-z\d][A-Z][a-z]{5}")
_WITH_ACRONYM = lazy(  # isValidIPv6, WebMCPTool
    rb"""(?x) (?=.*[a-z][A-Z]{2}) \$?
    (?: [A-Z]?[a-z]{2,}+ | [A-Z]{2,6}(?:v[46]|(?![a-z])) | Db|Id|To | \d(?!\d) )++"""
)
_LETTERS_AND_DIGIT = lazy(rb"(?=.*\d)(?=.*[a-z])(?=.*[A-Za-z@]{2})[\w!#$%&*@^+?-]++")
_PUNCTUATION = lazy(rb"[()\[\]{}<>|;,:]|=[^=]")
_CODE = lazy(rb"[a-z]{5}|[\w+/-]{20}|0-9|%-?\d*[dsHM]\b|^\([\w-]++\)?$|\$\{[a-z]{3}")
_SYMBOL = lazy(rb"[!#$%&*@^]")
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


def look_of(word: bytes) -> Look | None:
    if len(word) > _LONGEST_KEY:
        return Look.HEX if word.isalnum() and is_generated(word) else None
    if _NOTATION().fullmatch(word):
        return None
    if _PUNCTUATION().search(word):  # which is code, unless it is plainly noise
        is_noise = not _CODE().search(word) and surprise(word) >= 0.7 * len(word)
        return Look.CHOSEN if is_noise and 10 <= len(word) <= 40 else None
    if _HEX().fullmatch(word) or (_PREFIXED().fullmatch(word) and is_generated(word)):
        return Look.HEX if len(word) >= 16 else None
    return _as_chosen(word) or _as_generated(word)


def _as_chosen(word: bytes) -> Look | None:
    """As people make up passwords: words and a number, and often a symbol."""
    if len(word) >= 25 or not _WORDS_AND_NUMBER().fullmatch(word):
        return None
    if _DECORATED().fullmatch(word):
        return Look.PASSWORD
    if not word[-1:].isdigit() or _SYMBOL().search(word, len(word) - 2):
        return None
    digits = len(word) - len(word.rstrip(b"0123456789"))
    is_long = len(word) >= {1: 13, 2: 10, 3: 10}.get(digits, 9) or (
        word[:1].isupper() and b"_" in word
    )
    return Look.CHOSEN if is_long else Look.POSSIBLE


def _as_generated(word: bytes) -> Look | None:
    if _ORDINARY().fullmatch(word) or is_place(word):
        return None
    bits = surprise(word) / min(len(word), 100)
    if bits < 0.9 and _IDENTIFIER().search(word):
        return None
    if bits < 1.2 + 0.4 * word.isalpha() and _WITH_ACRONYM().fullmatch(word):
        return None
    if len(word) < 10 or not is_generated(word) or (word.isupper() and len(word) < 16):
        is_possible = _LETTERS_AND_DIGIT().fullmatch(word) or (len(word) >= 10 and is_odd(word))
        return Look.POSSIBLE if is_possible else None
    is_beyond_doubt = bits >= max(0.75, 12 / len(word))
    if _SYMBOL().search(word, 1):
        return Look.PASSWORD if is_beyond_doubt else Look.RANDOM
    is_like_name = len(word) < 20 and (word.islower() or word.isupper())
    is_like_name |= word.isalpha() and word.islower()
    return Look.RANDOM if is_beyond_doubt and not is_like_name else Look.CHOSEN
