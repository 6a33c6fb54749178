"""What the name of a key, variable, header, column or option says about its value.

A name is judged by its words. A secret word counts wherever it stands, as in `API_KEY_OPENAI`,
unless the last word says that the value only describes the secret, as in `password_file`.
"""

import json
from enum import IntEnum
from functools import lru_cache

from recorder.redaction.lazy import lazy, read
from recorder.redaction.randomness import surprise

LONGEST_NAME = 80
_KINDS_OF_KEY = (
    "api|access|secret|private|priv|signing|encryption|master|licen[cs]e|auth|subscription|account"
    "|app|admin|ssh|hmac|session|functions|role|client|shared|unseal|authentication|consumer"
    "|jwt|aes|enc|crypto|cipher"
)
_FOREIGN = (
    "passwort|kennwort|wachtwoord|mot.?de.?passe|senha|contrase[^ -/]{1,12}a|parola|salasana|haslo"
    "|heslo|sifre|senord|adgangskode|passord"
)
_IN_OTHER_SCRIPTS = "密码|密碼|密钥|口令|令牌|パスワード|비밀번호|암호|ароль|окен|asło|şifre|Şifre"
_IN_OTHER_SCRIPTS += "|elszó|khẩu|κωδικός|סיסמה|المرور"
_ESCAPED = json.dumps(_IN_OTHER_SCRIPTS)[1:-1].replace("\\", r"\\+")
FOREIGN_CUE = rf"(?i:{_FOREIGN}|\bclave\b)|{_IN_OTHER_SCRIPTS}|{_ESCAPED}".encode()
"""Words for a password or a key in other languages, as they are and as JSON escapes them."""
NAME_CUE = (
    r"(?:(?i:token|securestring|api_?hash|(?:access|api|auth|refresh)[_-]?tokens|secrets?"
    r"|pass(?:words?|wd|phrase|code)?|pwd?|psk"
    r"|auth(?:orization|tok)?|salt|pepper|cred(?:s|entials?)|cookies?|bearer|jwt"
    rf"|(?:{_KINDS_OF_KEY})[ _.-]?keys?)(?:[A-Z0-9_-][\w-]*)?"
    r"|(?:_KEY|_PAT|-key|-pat)(?:[_\d]\w*)?)"
).encode()
"""The end of every secret name, from its secret word on, but for a doubtful one with `key`."""

_STEM = lazy(
    r"(?i)tok|secret|secure|api.?hash|pass|pw|psk|auth|salt|pepper|cred|cookie|bearer|jwt|key"
    r"|[_-]pat(?!h)"
)
_IS_FOREIGN = lazy(rf"(?i)(?:{_FOREIGN}|{_IN_OTHER_SCRIPTS})$")
_WORDS = lazy(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = r"pass\ ?(?:words?|wd|phrase|code) | secrets? | secure\ string | api\ hash"
_SECRET = lazy(
    rf"""(?x)
    (?: (?P<strong> (?:{_KINDS_OF_KEY})\ ?keys? | {_PASSWORD} | pwd | (?:root|bind|\w\ )pw | \bpsk )
      | ^pw | token | credentials? | creds | authorization | authtok | pass
      | \b(?: cookies? | bearer | jwt )
      | \b(?:master)?auth | \b(?: access | api | auth | refresh )\ tokens
    )\b
    (?P<last> (?:\ (?: value | string | base | b | hex | pem | data | header | hash | plain | text
           | prod | production | dev | staging | test | live | old | new | confirm | confirmation
           | readonly | ro | rw | admin | root | primary | secondary ))*$ )?"""
)
_HARMLESS = lazy(
    r"""(?x)
    ^(?: existing | from | is | has | use | with | allow | requires? | enable | disable
       | skip | show | no )\b
    | \ allow\ credentials$
    | (?: first | second | last | next | render | proxy | bu?y | multi | single | com | sur | over
        | under | low | high | band | get | ask | sub | mini )\ ?pass$
    | \b(?: max | min | num | per | stop | start | end | bos | eos | pad | unk | sep | cls | mask
          | lock | client\ request | cancel | cancellation | idempotency | public\ key )\ ?token$
    | \b(?: primary | foreign | sort | partition | hash | range | cache | public | publishable
          | project | issue | space | object | row | storage | idempotency | gpg | config | meta
          | dest | metadata | id | name | file | dedup | change | site | evaluated | password
          | pub | socket | surrogate | customer | order )\ key$"""
)
_DESCRIPTIVE = lazy(
    r"""(?x) (?: type | kind | name | description | title | format | user | login | email | host
               | url | path | file | region | scope | status | version | provider | method | label
               | address | alphabet | hasher | filter | store
               | time | expiry | expire | expiration | database | required | length | enabled
               | \b(?: id | in | at | ref | uri | port | date | enum | dir | sock | count | size
                     | endpoint | env | mode | policy | pattern | regex | prefix | arn | issuer
                     | audience | algorithm | domain | field | error | message | ttl | limit )
             )s?$"""
)
_PUBLIC = lazy(
    r"""(?x) (?: \b(?: [gu]?u?id | sid | pk | ref | rev | sha | sum | e?tag | h | v | u | tx | dir
                     | arn | job | run | row | doc | user | account | client | ^session
                     | define | by | for | on | in | at | from | after )
               | hash | checksum | digest | commit | revision | version | integrity | name | \bhost
               | path | file | folder | bucket | project | print | address | color | flag | opt
               | page | nonce | request | trace | span | task | order | thread | record | parent
               | price | customer | product
               | owner | assignee | checkout | pick | track | message | document | container )s?$"""
)
_COLLECTION = lazy(r"(?i)(?:credentials?|secrets?|passwords?|keys|tokens|cookies)$")
_CURSOR = lazy(
    r"(?:cursor|\b(?:progress|page|paging|pagination|next|forward|backward|starting|prev|previous"
    r"|continuation|continue|sync|resume|resumption|delta|skip) ?token)$"
)
_VARIABLE = lazy(r"[A-Z0-9_]*[A-Z0-9]_(?:KEY|PAT)(?:_?\d+)?")
_DOUBTFUL = lazy(r"\w key\b|(?:\bsalt|\bpepper|^tokens)$")
_KEY_OPTION = lazy(r"--(?:[a-z]+-)*(?:key|pat)")
_CHOSEN = lazy(r"(?i)pass|pw|secret|psk|[^ -~]|" + _FOREIGN)
NAME_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
_NAME_END = lazy(rb"[?&]?(?:[A-Za-z]{1,20}+[ .](?=[Kk]ey))?[\w-]{0,60}+")
_ESCAPE = lazy(rb"\\(?:u[0-9a-fA-F]{4}|[nrtbf])|%[2-7][0-9A-F]")
_QUERY_SECRET = lazy(rb"(?i)(?<=[?&])(?:key|sig|code|appid|[a-z-]{0,10}signature)=[\w%+/.-]{12}")
_LABEL = lazy(r"[A-Za-z]++(?:[ _-][A-Za-z]++)++[?:.]?|_?[A-Za-z]+(?:[A-Z][a-z]{2,}+)++|Password")
_MADE = lazy(r"(?!.*secret(?! access)).*\b(?:key|token)\b")
_PIN = lazy(
    r"(?:(?<![A-Za-z])(?i:pin|otp|cv[cv]2?)|(?<=[a-z])(?:Pin|Otp|Cv[cv]))(?:[_-]?(?i:code))?$"
)
_MIXED = lazy(r"(?=[^\W_]*[a-z])(?=[^\W_]*[A-Z])[^\W_]{14}")
_ROUTE = lazy(r"[a-z/-]*/([A-Za-z_-]++)")
_NAMES_ONE = lazy(r"(?i:x-[a-z]{3,}+-)|[A-Z][a-z]++ (?:[a-z]++ )*?[Pp]assword\b")


class Suspicion(IntEnum):
    """Which values are secrets under a name."""

    NONE = 0
    DOUBTFUL = 1
    """Those that look random: `--key` as often takes a file or a column."""
    VAGUE = 2
    """All but plain words and numbers: a lexer has a `token` too."""
    VARIABLE = 3
    """All, but as `VAGUE` in source code: `OPENAI_KEY`, `CONTEXT_KEY`."""
    SURE = 4


def is_secret_name(name: str) -> bool:
    """Whether the value of a key, variable, header or option of this name may be a secret."""
    return suspicion(name[-LONGEST_NAME:]) > Suspicion.NONE


@lru_cache(maxsize=4096)
def suspicion(name: str) -> Suspicion:
    if _IS_FOREIGN().search(name) or is_pin_name(name):
        return Suspicion.SURE
    if name in ("sessionid", "connect.sid"):  # the cookies of Django and Express
        return Suspicion.DOUBTFUL
    if name in ("PWD", "OLDPWD") or not _STEM().search(name):  # which spares a start the rest
        return Suspicion.NONE
    if is_noise(name):
        return Suspicion.NONE
    if name in ("primaryKey", "key1", "key2"):  # as Azure lists an account's keys
        return Suspicion.DOUBTFUL
    words = _words(name)
    if _HARMLESS().search(words) or _CURSOR().search(words):
        return Suspicion.NONE
    found = list(_SECRET().finditer(words))
    if found and found[-1]["last"] is not None:
        is_bare = name.lower() in ("token", "auth", "auth_header", "pw") and not name.isupper()
        return Suspicion.VAGUE if is_bare else Suspicion.SURE
    if _VARIABLE().fullmatch(name):
        return Suspicion.VARIABLE
    if _DESCRIPTIVE().search(words):
        return Suspicion(words.endswith("secret id"))  # as Vault and Consul call a token
    if "PASSWORD" in name:
        return Suspicion.VARIABLE
    if found:
        return Suspicion.VAGUE if any(word["strong"] for word in found) else Suspicion.DOUBTFUL
    return Suspicion(bool(_DOUBTFUL().search(words) or _KEY_OPTION().fullmatch(name)))


def is_noise(name: str) -> bool:
    """Whether this is a random id, which has a secret word in it by chance."""
    return _MIXED().search(name) is not None and surprise(name.encode(errors="replace")) > len(name)


def name_at(data: bytes, cue: int) -> tuple[str, int, int]:
    """The name to judge at a cue in some text, with its start and its end."""
    end = cue + len(read(_NAME_END(), data, cue))
    before = data[max(0, end - LONGEST_NAME) : cue + 1]
    start = cue + 1 - len(before) + len(before.rstrip(NAME_BYTES))
    if start and (escape := _ESCAPE().match(data, start - 1, cue)):
        start = escape.end()
    *owners, name = data[start:end].decode().split(".")
    if (
        data[start - 1 : end] == b";PWD" or data[start : end + 1] == b"PWD "
    ):  # ODBC spells it like the shell's working directory
        name = "password"
    elif _QUERY_SECRET().match(data, start):
        name = "--key" if data.startswith(b"code", start) else "secret"
    elif name.lower() in ("key", "-key") and data[start - 1 : start + 3] not in (b'"key', b"'key"):
        name = "_".join(["a", *owners[-1:], name])  # a bare key is doubtful, unless a JSON field
    return name, start, end


@lru_cache(maxsize=4096)
def is_public_name(name: str) -> bool:
    """Whether a random word under this name is an id, a hash or a position, and so no secret."""
    words = _words(name)
    is_harmless = " " in words and _HARMLESS().search(words)
    return bool(is_harmless or _PUBLIC().search(words) or _CURSOR().search(words))


def is_cursor_name(name: str) -> bool:
    """Whether the value is a position, which a client sends back and a mock has to recognise."""
    return _CURSOR().search(_words(name)) is not None


def covers_field(name: str, field: str) -> bool:
    """Whether a field of an object under a secret name is the secret, and does not describe it."""
    if field in ("value", "Value", "values", "key", "Key", "data", "access", "refresh"):
        return True
    is_collection = _COLLECTION().search(name[-LONGEST_NAME:]) is not None
    return is_collection and not _DESCRIPTIVE().search(_words(field))


def is_pin_name(name: str) -> bool:
    return _PIN().search(name) is not None


def is_password_name(name: str) -> bool:
    """Whether a person may have chosen the value, so that it can be a number or a plain word."""
    return _CHOSEN().search(name) is not None


def is_label_for(name: str, value: str) -> bool:
    """Whether the value only names a secret: `api_key` is "API Key", or is in "OPENAI_API_KEY"."""
    if route := _ROUTE().fullmatch(value):  # `RESET_PASSWORD` is "/account/reset-password"
        return _words(route[1]) == _words(name)
    if len(value) > LONGEST_NAME or not _LABEL().fullmatch(value):
        if _IS_FOREIGN().fullmatch(value) and value.istitle():
            return True
        is_echo = value.lower() in (name.lower().lstrip("-"), *_words(name).split())
        return is_echo and len(value) > 2 and "pass" not in name.lower()
    if _NAMES_ONE().match(value) or is_cursor_name(value):
        return True
    if value.isupper() and set(_words(name).split()) <= set(_words(value).split()):
        return name.isupper() or not is_password_name(name)
    if value.isupper() and not is_password_name(name):
        return is_secret_name(value)
    # Machines make keys and tokens, so a few words that speak of one are not it.
    is_made = _MADE().fullmatch(_words(name)) and _MADE().search(_words(value))
    return bool(is_made) or _words(value) in _words(name)


def _words(name: str) -> str:
    return " ".join(_WORDS().findall(name[-LONGEST_NAME:])).lower()
