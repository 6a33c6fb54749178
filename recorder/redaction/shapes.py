"""Secrets that are known by their look: vendors' tokens, private keys and passwords in URLs.

Each pattern is tried only where the fast scan found its cue, and fails within a bounded distance.
"""

from recorder.redaction.lazy import lazy
from recorder.redaction.values import SecretSpan, is_stand_in

_RANDOM = rb"(?=[\w-]{0,60}\d|[\w-]{0,60}[a-z][A-Z])"
# Each cue is the start of its token, in lower case.
_TOKENS = {
    (b"ghp_", b"gho_", b"ghu_", b"ghs_", b"ghr_"): rb"gh._[A-Za-z0-9]{20,}",
    (b"github_pat_",): rb"github_pat_\w{22,}",
    (b"glpat-",): rb"glpat-[\w-]{20,}(?:\.\w\w\.\w{9})?",
    (b"sk-",): rb"sk-(?=[\w-]{0,60}(?:[A-Za-z0-9]{16}|[A-Z]))" + _RANDOM + rb"[\w-]{20,}",
    (b"sk_", b"rk_live", b"rk_test"): rb"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    (b"whsec_",): rb"whsec_[A-Za-z0-9+/=]{24,}",
    (b"xox", b"xapp-"): rb"(?:xox[a-z]|xapp)-\d[A-Za-z0-9-]{9,}",
    (b"hooks.slack",): rb"hooks\.slack\.com(?:\\?/\w+){3}\\?/(?P<secret>\w{16,})",
    (b"akia", b"asia"): rb"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])",
    (b"aiza",): rb"AIza[\w-]{35}(?![\w+/-])",
    (b"ya29.",): rb"ya29\.[\w.-]{20,}[\w-]",
    (b"gocspx-",): rb"GOCSPX-[\w-]{20,}",
    (b"npm_", b"hf_", b"gsk_", b"ntn_", b"sbp_"): rb"[a-z]+_[A-Za-z0-9]{30,}",
    (b"lin_api_", b"shpat_", b"dop_v1_"): rb"[a-z1_]{5,7}_[A-Za-z0-9]{30,}",
    (b"pypi-",): rb"pypi-AgE[\w-]{40,}",
    (b"sg.",): rb"SG\.[\w-]{22}\.[\w-]{43}",
    (b"eyj",): rb"eyJ[\w-]{8,4000}+(?:\.[\w-]*+){2}(?:(?:\.[\w-]++){2})?",
    (b"bearer ",): rb"(?i:bearer) (?P<secret>" + _RANDOM + rb"[\w.~+/-]{15,}[\w~+/-]=*)",
    (b"curl ",): rb"""(?x: curl (?:(?!curl\ )(?:\\\r?\n|[^\n])){0,2000}?
        \ (?:-[a-zA-Z]{0,4}u\ ?|--(?:proxy-)?user[ =]) \\{0,7}["']? [\w.@+${}-]{0,256}+ :
        \\{0,7}["']? (?P<secret>[^\s"'`\\]++) )""",
}
# A token starts a word, or follows an escape such as \n, \u003e, %3D or a terminal colour.
_WORD_START = rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrtbf])|(?<=\\u....)|(?<=%..)|(?<=\dm))"
_PATTERNS = {cue: lazy(_WORD_START + pattern) for cues, pattern in _TOKENS.items() for cue in cues}
URL_CUES = (b"://", b":\\/")
KEY_CUE = b"-----begin"
SHAPE_CUES = (*_PATTERNS, *URL_CUES, KEY_CUE)

_LONGEST_USERINFO = 2300
_USERINFO = lazy(
    rb"""(?x) :(?:\\?/){2} (?P<user>[^\s/:@"<>\[?\#]{0,256}+)
    (?: : (?!\d+[/?\#,\\] | \$?\{)
        (?P<password> [^\s/"]{0,2000}(?=@[\w\[${%/]) | [^\s@"<>]{1,128}+ ) )? @"""
)
_ARMOUR = rb"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
KEY_BEGIN = lazy(b"-----BEGIN" + _ARMOUR)
KEY_END = lazy(b"-----END" + _ARMOUR)
_KEY = lazy(
    b"-----BEGIN" + _ARMOUR + rb"(?:(?:[^-]++|-(?!----))*+-----END" + _ARMOUR + b"|"
    rb"(?:(?:\s|\\+[nr]){0,40}+(?:[A-Za-z0-9+/=]{16,}+|[A-Z][\w-]{5,9}: [\w,-]+))+)"
)
_KEY_MATERIAL = lazy(rb"[A-Za-z0-9+/]{16}")


def shape_at(data: bytes, start: int, cue: bytes) -> SecretSpan | None:
    """The secret that begins with the cue found at `start`, if there is one."""
    if cue in URL_CUES:
        has_at_sign = data.find(b"@", start, start + _LONGEST_USERINFO) >= 0
        return _url_credential(data, start) if has_at_sign else None
    if cue == KEY_CUE:
        key = _KEY().match(data, start)
        return SecretSpan(*key.span(), key[0]) if key and _KEY_MATERIAL().search(key[0]) else None
    token = _PATTERNS[cue]().match(data, start)
    if token is None:
        return None
    part = token.lastgroup or 0
    return None if is_stand_in(token[part]) else SecretSpan(*token.span(part), token[part])


def _url_credential(data: bytes, start: int) -> SecretSpan | None:
    userinfo = _USERINFO().match(data, start)
    if userinfo is None:
        return None
    # Some services take the token as the user name, with no password or a fixed one.
    part = "user" if userinfo["password"] in (None, b"", b"x-oauth-basic") else "password"
    value = userinfo[part]
    is_login = part == "user" and (len(value) < 8 or not any(d in value for d in b"0123456789"))
    if (is_login and len(value) < 20) or is_stand_in(value):
        return None
    return SecretSpan(*userinfo.span(part), value)
