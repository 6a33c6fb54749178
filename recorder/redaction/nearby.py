"""In any syntax: a word that can hardly be anything but a secret, soon after a hint of one."""

from collections.abc import Iterator

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction.lazy import lazy, read
from recorder.redaction.names import NAME_CUE, Suspicion, name_at, suspicion
from recorder.redaction.values import SecretSpan, is_generated, secret_in
from recorder.redaction.views import MARGIN

# What takes a password or a key with no name, somewhere among its arguments.
_CALL = rb"""(?i:(?:login|connect|getConnection|PDO|jwt\.sign|jwt\.verify|hash(?:pw|Sync)|fernet"""
_CALL += rb"""|hmac(?:\.new)?|encrypt)(?:\(| = \\*")|-SecureString|sessionid(?:\t|\\+t)|login: )"""
# What has a password as its very next word: an account, a usual option, a variable.
_ACCOUNT = (
    rb"""(?:(?:[Aa]dmin|root|@[a-z]+\.[a-z.]+)(?::| / | ?\| ?|\\*["'], ?)|[A-Z]{3}="""
    rb"""|(?i:login) ?= ?|(?:(?i:users?)|-[ua])(?:[= ][a-z]+[:,]|:)"""
    rb"""|(?:admin|login|community|user [a-z][\w.-]*| -[pPw]) (?:on >)?)(?:\\*["'])?"""
)
_SECOND_STRING = rb"""\\*["'], ?\\*["']"""
# Loose sketches of a word that was generated, and of the end of one that was chosen.
_MIXED = rb"(?:[A-Za-z]\d+[A-Za-z]|[a-z][A-Z][a-z]?[A-Z\d]|[A-Za-z\d][!#$%&*@^~+][!#$%&*@^~+\w])"
_ENDING = rb"""(?:[a-z]{4}[!@#$%*_.]?\d+[!@#$%&*?]*|[\s"'`>:\\+-][a-z]{12,})(?:["'`<;\r\n\\]|$)"""
_INSIDE, _IN_LINE = rb"[!#-&(-\[\]-~]*", rb"(?:[^\n\\]|\\+[^n\n\\])*"
_GENERATED = rb"(?:[a-z]{12}|%b%b)" % (_INSIDE, _MIXED)
_NEXT_WORD = rb"%b(?:%b|%b%b)" % (_ACCOUNT, _GENERATED, _INSIDE, _ENDING)
_NEXT_WORD += rb"""|%b%b%b\\*["']\)""" % (_SECOND_STRING, _GENERATED, _INSIDE)
_SOON = rb"%b(?:(?:\\*\n|\\+n)%b){0,2}(?:%b|%b|is [a-z]{12})" % (*[_IN_LINE] * 2, _MIXED, _ENDING)
CUE = rb"%b|(?:%b[^a-z/]|%b)%b" % (_NEXT_WORD, NAME_CUE, _CALL, _SOON)
SOUGHT = rb"%b|%b|(?i:pass(?:word|phrase)|secret|creds|credentials|-pass)[ (]" % (_NEXT_WORD, _CALL)
"""`CUE` is tried here and at other cues. A search for it would double the automaton's states."""

_HINT = lazy(rb"%b|(?P<account>%b)|(?P<argument>%b)" % (_CALL, _ACCOUNT, _SECOND_STRING))
_IN_CALL = lazy(rb"[\w=]\([^()\n]*+\Z")
_PUBLIC = lazy(
    rb"(?:ID|SHA|HASH|SUM|COMMIT|REV|REVISION|VERSION|DIGEST|TAG|NAME|HOST|PATH|DIR|BUCKET|PROJECT"
    rb"|PRINT|ADDRESS|COLORS|FLAGS|OPTS|PUB\w++|PAGE\w++|CURSOR)=\W*+\Z|git [^\n]* -[pw] \Z"
)
_REACH = lazy(rb"(?:[^\n]*+\n){0,2}[^\n]*+")
_WORD = lazy(rb"""(?:[^\s"'`\\,|]|,(?![a-z]++:|\s)){8,200}+(?<!:)""")
# A whole string, element or word, less a margin or a name before it.
_LITERAL = lazy(
    rb"""(?xm) ["'`] (?:[a-z\d]++:)? (?P<string>[^\s"'`\\]{8,}+) (?=\\*+[rn]?["'`])
    | (?: (?P<alone>^%b) | [\ \t>] | CDATA\[ | %%3D ) (?:[a-z_.@/-]{3,}+[:=]|[A-Z_]{3,}+=)?+
      (?P<word> (?:[^\s"'`\\<\],;]|<(?!/|\w++>)|\](?!\])|[,;](?=\S)){8,}+ ) (?!["'`]\w)"""
    % MARGIN
)
# The value of another name.
_OTHERS = lazy(
    rb"""(?i)(?<![\w/.@])(?!value|default|.?string)[a-z_][\w-]*+"""
    rb"""\\*+["']?\ ?(?:=|:\ |:(?=\\*["']))\ *\\*["']?\Z"""
)
_TAKES_CHOSEN = lazy(r"(?i)pass|pw|sec|psk|cred|auth$")
_CHOSEN = lazy(rb"(?=.{8})[A-Za-z][a-z]{4,}+(?:[A-Z][a-z]++)?[!@#$%*_.]?\d++[!@#$%&*?]*+")
_LEAD_IN = lazy(rb"[^\n]{0,2}|[^\n]*(?: is| to|[:=/>\t-]) *+")
_HASH = lazy(rb"[\da-f]++")
# The ids of pods, orders and packages, paths, and pieces of code and markup.
_ID = lazy(
    rb"""(?x) [A-Z\d_-]++ | [a-z\d]++(?:[-_.:/@]++[a-z\d]++)++ | [a-z]{2,8}_[A-Za-z\d]++ | 0x\w+
    | (?:[a-z_.-]{2,}+/){2}.* | (?:[A-Z][a-z]{3,}+)++[A-Z]*+ | [^\w!\#%^~+].*
    | .* (?: sha\d++[-:=] | :// | [a-z]{3}(?:\(\)|\.\$?[a-z]{4}) | \]\( | [(\[{]$ ) .*"""
)


def after_hint(data: bytes, cue: int) -> Iterator[SecretSpan | None]:
    hint = _HINT().match(data, cue)
    if hint is None:
        name, _, end = name_at(data, cue)
        if suspicion(name) >= Suspicion.VAGUE or name.endswith("_SALT"):
            yield from _literals(data, end, _TAKES_CHOSEN().search(name) is not None)
    elif hint.lastgroup is None:
        yield from _literals(data, hint.end() - 1, is_password=True)
    else:
        word, lead = read(_WORD(), data, hint.end()), data[max(0, cue - 120) : hint.end()]
        may_follow = _IN_CALL().search(lead) if hint["argument"] else not _PUBLIC().search(lead)
        is_chosen = hint["account"] and b"=" not in lead[-2:] and _CHOSEN().fullmatch(word)
        if may_follow and (is_chosen or is_generated(word, 10)) and not _ID().fullmatch(word):
            yield secret_in("secret", word, hint.end())


def _literals(data: bytes, at: int, is_password: bool) -> Iterator[SecretSpan | None]:
    reach = at + len(read(_REACH(), data, at, 300))
    for literal in _LITERAL().finditer(data, at, reach + 200):
        start, end = literal.span(literal.lastgroup or 0)
        value, lead = data[start:end], data[at:start]
        if start > reach or data.find(PLACEHOLDER_START, at, end) >= 0:
            return
        is_chosen = is_password and _CHOSEN().fullmatch(value)
        if not (is_chosen or is_generated(value, 10 if is_password else 16)):
            continue
        is_id = _ID().fullmatch(value) and not (literal["string"] and len(value) >= 20)
        # A bare word must belong to the hint, and not to a listing or a log that goes on.
        is_last = data[end : end + 1] in b"\r\n<]"
        if _HASH().fullmatch(value):
            is_last &= literal["alone"] is not None if b"\n" in lead else is_password
        is_placed = literal["string"] or is_last or _LEAD_IN().fullmatch(lead)
        if is_placed and not is_id and not _OTHERS().search(data, max(at, start - 40), start):
            yield secret_in("secret", value, start)
