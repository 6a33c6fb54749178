"""What the name of a key, variable, header or option says about its value.

A name is judged by its last words: `db_password` holds a secret, and `password_file` does not.
Every secret name contains one of `NAME_CUES`, which is all that the fast scan looks for.
"""

from functools import lru_cache

from recorder.redaction.lazy import lazy

NAME_CUES = (
    *(b"token", b"secret", b"pass", b"pwd", b"key", b"auth", b"authorization", b"credential"),
    *(b"cookie", b"bearer", b"jwt", b"_pat", b"-pat"),
)
KINDS_OF_KEY = (
    *(b"api", b"access", b"secret", b"private", b"signing", b"encryption", b"master", b"licence"),
    *(b"license", b"auth", b"subscription", b"account", b"app", b"admin", b"ssh", b"hmac"),
    *(b"session", b"functions", b"role"),
)
LONGEST_NAME = 80

_WORDS = lazy(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET = lazy(
    rf"""(?x)
    (?: token | secrets? | pass\ ?(?:words?|wd|phrase|code) | credentials? | authorization
      | \b(?: pass | pwd | auth | cookies? | bearer | jwt )
      | \b(?: access | api | auth | refresh )\ tokens
      | (?: {"|".join(map(bytes.decode, KINDS_OF_KEY))} )\ ?keys?
    )
    (?:\ (?: value | string | base | b | hex | pem | data | header | hash
           | prod | production | dev | staging | test | live | old | new | confirm | confirmation
    ))?$"""
)
_HARMLESS = lazy(
    r"""(?x)
    ^(?: is | has | use | with | allow | requires? | enable | disable | skip | show | no )\b
    | \ allow\ credentials$
    | \b(?: first | second | last | next | render | proxy | by | multi | single )\ pass$
    | \b(?: max | min | num | per | stop | start | end | bos | eos | pad | unk | sep | cls | mask
          | cancel | cancellation | idempotency )\ ?token$"""
)
_CURSOR = lazy(
    r"(?:cursor|\b(?:progress|page|paging|pagination|next|prev|previous|continuation|continue"
    r"|sync|resume|resumption|delta|skip) ?token)$"
)
# OPENAI_KEY is a secret where issue_key is not, so capitals get the opposite default.
_VARIABLE = lazy(r"[A-Z0-9_]*[A-Z0-9]_(?:KEY|PAT)(?:_?\d+)?")
_LOOKUP_KEY = lazy(
    r"\b(?:primary|foreign|sort|partition|hash|range|cache|public|publishable|project|issue"
    r"|space|object|row|storage|idempotency|gpg|config|meta|metadata|id|name) key$"
)
_PASSWORD = lazy(r"pass|pwd|secret")
_LABEL = lazy(r"[A-Za-z]++(?:[ _-][A-Za-z]++)++")
_KEY_OPTION = lazy(r"--(?:[a-z]+-)*(?:key|pat)")


def is_secret_name(name: str) -> bool:
    """Whether the value of a key, variable, header or option of this name is a secret."""
    return _is_secret_name(name[-LONGEST_NAME:])


def is_cursor_name(name: str) -> bool:
    """Whether the value is a position, which a client sends back and a mock has to recognise."""
    return _CURSOR().search(_words(name[-LONGEST_NAME:])) is not None


def is_password_name(name: str) -> bool:
    """Whether a person may have chosen the value, so that it can be a number or a plain word."""
    return _PASSWORD().search(name.lower()) is not None


def is_vague_name(name: str) -> bool:
    """Whether source code also uses this name for other things, as a lexer does `token`."""
    return name.lower() in ("token", "auth", "auth_header") or not _SECRET().search(_words(name))


def is_label_for(name: str, value: str) -> bool:
    """Whether the value only names a secret: `api_key` is "API Key", or is in "OPENAI_API_KEY"."""
    if len(value) > LONGEST_NAME or not _LABEL().fullmatch(value):
        return False
    if value.isupper() and not is_password_name(name):
        return is_secret_name(value)
    return _words(name[-LONGEST_NAME:]).endswith(_words(value))


def is_doubtful_name(name: str) -> bool:
    """Whether this is an option like `--key`, which as often takes a file or a column."""
    return _KEY_OPTION().fullmatch(name) is not None and not _SECRET().search(_words(name))


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    words = _words(name)
    if name == "PWD" or _HARMLESS().search(words) or _CURSOR().search(words):
        return False
    if _SECRET().search(words):
        lowered = name.lower().encode(errors="replace")
        return any(cue in lowered for cue in NAME_CUES)
    is_key = _VARIABLE().fullmatch(name) or is_doubtful_name(name)
    return bool(is_key) and not _LOOKUP_KEY().search(words)


def _words(name: str) -> str:
    return " ".join(_WORDS().findall(name)).lower()
