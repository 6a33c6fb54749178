"""In any syntax or language: a word that looks like a secret, near a hint that one is about.

The more the word could be something else, the plainer the hint must be. Agents send ids back, so a
word that is called an id is always kept.
"""

import re
from collections.abc import Iterator
from heapq import merge

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction.lazy import Cues, lazy, read
from recorder.redaction.looks import HEX_SKETCH, OUTLINE, SYMBOL_SKETCH, WORD_SKETCH, Look, look_of
from recorder.redaction.names import FOREIGN_CUE, is_public_name
from recorder.redaction.values import SecretSpan
from recorder.redaction.views import MARGIN, line_at

_SHORT = 512
_REACH = 240
"""How far from a word a hint counts. It is sought twice as far, since JSON's escapes are long."""

# The hints: words for a password, for any other secret, and for what needs one.
_PASSWORD = FOREIGN_CUE + (
    rb"|(?i:pass(?:w|phrase|code)|secret|psk|community|\bcred(?:s|ential)|securestring|\{plain"
    rb"|(?:log(?:ging)?|sign) ?[io]n\b|wi-?fi|wpa|\bssid|pw[d_]|\bpw\b|[\w-]pass\b|[_-]p(?:ass|w)"
    rb"|auth\b)|Pass|PASS|Cred|Login|pass(?:[:=]| show)|(?:root|admin|db|my) pass"
)
_KEY = rb"(?i:token|key|auth(?:[^o]|ori[sz])|bearer|cookie|jwt|hmac|fernet|crypt|salt|licen[cs]e"
_KEY += rb"|sessionid|vault|kinit|(?:recovery|backup) code|jeton|ssel\b|chave)"
_USER = rb"(?i:user|admin|root|account|connect|bind|data source)"
_SERVICE = rb"(?i:client|config|access|\bapi\b|sql|ldap|smtp|ftp|ssh|snmp|dns|sign"
_SERVICE += rb"|install|regist|enrol|activat|reset|verif|invit)| -[ckt] "
_STARTS = rb"(?i:client|init|api|start|setup|configure)"
_OPTION = rb" [-/](?:[apPw]|[ar]p) "

# What may lead up to a word, so that lists of ids need no closer look: not `id` or `commit`, nor
# the name of a field in JSON, which is judged by that name.
_NO_ID = rb"""(?:[^dDt =:\\"']|[^iI][dDt])"""
_LEAD = b"|".join(
    (
        rb"""(?:[>,}|`;@\[\t\n\x80-\xff]|%3D|\\[nrt]|\\u....) *(?:\\*["'])?""",
        rb"""(?:%b|[^d]["'])[ =:]+'?|%b[ =:]*\\*["']""" % (_NO_ID, _NO_ID),
        rb"""^ +|(?:^|"[ =]*|(?:lue|"key|[A-Z]{3})\\*": ?)\\*["']""",
    )
)
_WORDS, _HEXES = (
    rb"""(?:%b)(?:%b)|(?:^|")(?:%b)[\w+/=-]*(?:[ \r\n]|\\[nr])""" % (_LEAD, each, each)
    for each in (WORD_SKETCH, b"\\+?" + HEX_SKETCH)
)
SKETCH = b"|".join((_WORDS, _HEXES, SYMBOL_SKETCH))
_OUTLINE, _ANY_SKETCH = Cues(OUTLINE), Cues(SKETCH)

_ARGUMENT = rb"""\w\(\s*(?:\\n\s*)?b?\\*["']|["'],\s*(?:\\n\s*)?\\*["']|:@"""
_ASSIGNED = rb"""[\w\]] ?=|[a-z]: \\*["']|[A-Z]\\*":|[-_]\w+: """
_BROAD = (_PASSWORD, _KEY, _USER, _SERVICE, _OPTION, _ARGUMENT)
_HINTS = {
    Look.POSSIBLE: Cues(_PASSWORD),
    Look.HEX: Cues(
        _PASSWORD,
        _KEY,
        rb"""%b[(.:]|[A-Z](?: ?=|\\*":|\w+\(\\*["'])""" % _STARTS,
    ),
    Look.CHOSEN: Cues(*_BROAD),
    Look.RANDOM: Cues(*_BROAD, _ASSIGNED, rb"[a-z]:[\w/]|\.\d+ \d|\w[!#$%&*@^]"),
}
"""One of these must be in reach of a word with each look."""
_SEARCHES = (
    (Cues(_WORDS, SYMBOL_SKETCH), _HINTS[Look.RANDOM]),
    (Cues(_HEXES), _HINTS[Look.HEX]),
)

_OF_PASSWORD, _OF_SECRET = lazy(_PASSWORD), lazy(_PASSWORD + b"|" + _KEY)
_OF_USER, _OF_SERVICE = lazy(_USER + b"|" + _KEY), lazy(_USER + b"|" + _SERVICE + b"|" + _OPTION)
_BLANKS = lazy(rb" *+")
_UNUSUAL = lazy(rb"\d|[a-z][A-Z]|[a-z]{16}|\w[!#$%&*@^]")
_ID = lazy(rb"[\w-]++\Z")
_RUN = lazy(rb"""(?:(?<=\\)(?:n[-+]?|[rt]|u[\da-fA-F]{4})|(?<![^\n])[-+])?+([^\s"'`\\]{8,}+)""")
# A whole run, less a margin or a name before it and a stop after it.
_WHOLE = lazy(
    rb"(?>%b)(?:[-/]*+[A-Za-z]?[a-z_.-]{2,}+[=:]|[A-Z_]{3,}+=)?+(.*[()\[\]{}<>|;,:=].+?)[,;]?"
    % MARGIN
)
# The parts of `user:X@host`, `user/X@host`, `?a=X&b=1` and `<a>X</a>`.
_PART = lazy(
    rb"""(?x) (?: [a-z_]{2,12}+/(?=[^/]+[@!#$*]) | [\w%.-]{1,200}%3D(?!%) )?
    ( (?: [\w!\#$%*^+/~-] | \.(?!$) | [&?](?![a-z_]++=)
        | @(?![a-z][a-z.-]{2,}+(?![\w!\#$%&*@^])) ){8,}+ (?:={1,2}+(?!\w))? )"""
)

# What stands before a word, and after it.
_LABEL = lazy(
    rb"""(?x) (?<![\w.-]) (?P<name>(?:[Pp]age\ )?[\w-][\w.-]*+) [\\"'`*\]]*+
    (?: (?P<sign>\ *+(?:=>?|:=|:(?=[\ "'\\]))\ *+) | [ @\#:]++(?<!:@) ) [<\[]?[b@]?[\\"'`*]*+\Z"""
)
_CALL = lazy(
    rb"""(?x) (?<!\w) (\w++(?:(?:\.|::)new)?+) (?:\ ?\(|(?<=new)\ |:@|\ (?="[^"]++",))
    (?:[^()]|\([^()]*+\))*? ["'`]\Z"""
)
_LOOKS_UP = lazy(
    rb"(?i)get(?!conn)|find|^open$|fetch|retrieve|delete|doc|id$|_by_|values|equal|^in$"
)
_TAKES_KEY = lazy(rb"""%b|^(?!Commit|Hash|Sha|Tree)[A-Z][a-z]\w++\(["']$""" % _STARTS)
_PUBLIC = lazy(
    rb"(?i)sha\d++[-:= ]|fingerprint|public|ssh-|gpg|base64,|/[\w.-]*+/[\w-]*+[:=]?\Z|\]\("
    rb"|(?<!\w)(?<!word )[(\[]\Z|(?:[\w+/]{40}|BEGIN [A-Z ]++-----)\r?\n%b\Z" % MARGIN
)
_LEADS_IN = lazy(rb"""(?:[:=>"'`*/|\t-]|\b(?:is|to|ist|est|es|s)|[^\x00-\x7f]) *+\Z""")
_AFTER_USER = lazy(
    rb"""(?x) (?: ["'],\s*+\\*+["'] | \w: | \w/ | [\w"'`]\ ?[/|]\ ? | @[\w.]++\ (?:and\ )?
    | (?i:user\w*+(?:\ add|\ create)?|admin|auth)\ [\w.\\-]++\ (?:using\ )? ) ["'`]?\Z"""
)
_PAIR = lazy(rb"[\w.@:-]+:")
_SETTING = lazy(
    rb"""(?x) (?:export\ |-\ )? (?: [\w.-]++\ *+= | [^\W_]++[-_][\w-]++: ) \ *+["']?
    | .* (?: = | \w: | [A-Z]": ) \ *+[b@]?["'`]"""
)
_AFTER_HOST = lazy(rb"(?:://\S++|\.\d++[: ]\d++) [a-z][\w.@-]*+ \Z")
_AFTER_OPTION = lazy(_OPTION + rb"""["']?\Z""")
_EXPLAINED = lazy(rb"""["'`]| ++(?:is|as|for|#|//|\||>|--?) """)
_ANNOUNCES = lazy(rb":\r?(?:\n%b)++\Z" % MARGIN)
_ENDS = lazy(rb"""\\*+[rn]?["'`]|[ \t|.,;]*+\Z|</""")
_IS_NAME = lazy(rb"[(\[]|\)? ?=(?!\S)|, [A-Z]\w++,|\)? \([a-z]*+[A-Z\d_*,]|: ")


def may_have_word(body: bytes) -> bool:
    """The quick check, which also reads JSON as it came."""
    if len(body) < _SHORT and not _has_sketch(body):
        return False
    return next(_words(body), None) is not None


def _has_sketch(data: bytes) -> bool:
    """RE2 builds its states as it meets them, so most text is kept from the larger automaton."""
    return bool(_OUTLINE.occur_in(data) and _ANY_SKETCH.occur_in(data) and not _ID().match(data))


def near_hints(data: bytes) -> list[SecretSpan]:
    spans: list[SecretSpan] = []
    for start, end, look in _words(data):
        if (not spans or start >= spans[-1].end) and _is_secret(data, start, end, look):
            spans.append(SecretSpan(start, end, data[start:end]))
    return spans


def _words(data: bytes) -> Iterator[tuple[int, int, Look]]:
    """Each word that has a look, and a hint for it in reach: a whole run, and then its parts."""
    for run in _runs(data):
        if PLACEHOLDER_START in run[1]:
            continue
        whole = _WHOLE().fullmatch(data, *run.span(1)) if len(run[1]) < 100 else None
        for word in filter(None, (whole, *_PART().finditer(data, *run.span(1)))):
            (start, end), look = word.span(1), look_of(word[1])
            around = data[max(0, start - 2 * _REACH) : end + _REACH] if look else b""
            if look and (look is Look.PASSWORD or _HINTS[look].occur_in(around)):
                yield start, end, look


def _places(data: bytes, sketches: Cues, hints: Cues) -> Iterator[int]:
    """Each sketch with a hint in reach. The two searches leapfrog, so the rarer sets the pace."""
    at, hint = 0, None
    while (place := sketches.next(data, at)) is not None:
        if hint is None or hint < place - 2 * _REACH:
            hint = hints.next(data, max(0, place - 2 * _REACH))
        if hint is None:
            return
        if hint <= place + 2 * _REACH:
            yield place
        at = max(place + 8, hint - 2 * _REACH)


def _runs(data: bytes) -> Iterator[re.Match[bytes]]:
    """The runs of characters, between blanks and quotes, at those places."""
    if len(data) < _SHORT:  # which is sooner read than searched
        runs = _RUN().finditer(data) if _has_sketch(data) else ()
        yield from (run for run in runs if _UNUSUAL().search(run[1]))
        return
    done = 0
    for place in merge(*(_places(data, *search) for search in _SEARCHES)):
        start = max(done, place - 40, data.rfind(b" ", max(0, place - 40), place))
        lead_end = place + 10 + len(read(_BLANKS(), data, place + 3, 200))
        for run in _RUN().finditer(data, start, place + 1000):
            if run.start() > lead_end:
                break
            done = run.end()
            yield run


def _is_secret(data: bytes, start: int, end: int, look: Look) -> bool:
    line, reach = line_at(data, start + 1), max(0, start - _REACH)
    before, after = data[max(line.text, reach) : start], data[end : min(line.end, end + _REACH)]
    label = _LABEL().search(before[-100:])
    name = label["name"] if label else b""
    is_public = _PUBLIC().search(data, max(0, start - (30 if before else 100)), start)
    if is_public or is_public_name(name.decode()) or _IS_NAME().match(after):
        return False
    call = _CALL().search(data, max(0, start - 160), start) if before[-1:] in b"\"'`" else None
    if look is Look.PASSWORD:
        return True
    if call and _LOOKS_UP().search(call[1]) and not _OF_SECRET().search(call[0], len(call[1])):
        return False

    # On its line, as in "key X", "the key for CI is X" and "X is the key".
    names = (_OF_PASSWORD if look is Look.POSSIBLE else _OF_SECRET)().search
    is_others = label and label["sign"] and not names(name) and b"alue" not in name
    is_led, is_explained = _LEADS_IN().search(before[-20:]), _EXPLAINED().match(after)
    introduction = before if is_led else b" ".join(before.split(b" ")[-3:])
    is_explained = is_explained if after[:1] == b" " or not is_others else None
    if (names(introduction) and not is_others) or (is_explained and names(after[:120])):
        return True

    above = b"\n".join(data[reach : line.start].rsplit(b"\n", 4)[-4:])
    if b"alue" in name:  # its name may follow
        above += b"".join(data[end : end + _REACH].split(b"\n", 3)[:3])
    is_setting, is_argument = is_others and _SETTING().fullmatch(before), call and not is_others
    is_last, follows_user = _ENDS().match(after), _AFTER_USER().search(before[-80:])
    hints: tuple[object, ...]
    if look is Look.HEX:
        is_announced = names(
            above if _ANNOUNCES().search(above[-80:]) else above[-8:] * (end - start != 40)
        )
        hints = (
            is_announced and not before + after,
            is_argument and call and _TAKES_KEY().search(call[0]),
            is_setting and name.isupper() and b"-" not in data[start:end],  # a UUID needs more
        )
    elif look is Look.RANDOM:
        hints = (
            names(before) or (is_last and names(above)),
            is_setting
            or is_argument
            or _OF_SERVICE().search(name if is_others and b"?" not in before else before),
            follows_user and (after[:1] == b"@" or _OF_SERVICE().search(above)),
            _PAIR().fullmatch(before + after) or (not after and _AFTER_HOST().search(before)),
        )
    elif look is Look.CHOSEN:
        is_login = call or _OF_USER().search(above + before) or _OF_SERVICE().search(before)
        hints = (
            is_last and (is_led or not before) and _OF_PASSWORD().search(above + before),
            _AFTER_OPTION().search(before) or _OF_PASSWORD().search(before[-60:]),
            (is_setting and _OF_USER().search(name)) or (is_login and follows_user),
        )
    else:
        hints = (is_last and (is_led or not before) and not is_others and names(above + before),)
    return any(hints)
