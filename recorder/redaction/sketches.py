"""Where a secret with no name may stand: RE2 finds a sketch of one, and what leads up to it.

This only narrows the search, so that ordinary text costs little. It also reads JSON as it came.
"""

import re
from collections.abc import Iterator

from recorder.redaction.clues import HINTS, REACH
from recorder.redaction.lazy import Cues, lazy, read
from recorder.redaction.views import MARGIN

# Sketches are rare in source code. Each is a few characters from within a word, so that its
# automaton has few states to build. A joint is where kinds of character meet as they seldom do in
# identifiers, and never in hex.
_JOINT = rb"(?:\d[g-wyzG-SU-Y]|[g-zG-Z]\d+[A-Fa-f]|[a-z][A-Z][a-mp-rt-z]?[A-Z\d]"
_JOINT += rb"|[A-Z]{2}[a-z]{1,2}[A-Z])"
_SIGN, _ODD_SIGN = rb"[!#$%&*@^~]", rb"[!#&@^~;|=\]]"
_END = rb"""(?:$|[\s"'`\\<:;@{\]|?*\x80-\xff]|[.,]\W)"""
_PLAIN = b"|".join(
    (
        rb"(?:[\w+/-]{4}%b|%b[\w+/-]{5})\w*(?:$|[^\w(\[])" % (_JOINT, _JOINT),  # q7Zr2mXv9LpT4wKd
        rb"[\w-]{2}(?:[a-z]{4}[_.-]?\d+|[A-Z][a-z]{3}[_.-]?\d\d+)" + _END,  # winterdragon7
        rb"(?:[a-z]{4}|[A-Z\d][@\d]?[a-z\d][a-z\d])[_.-]?\d{3,}" + _END,  # L3af2024
        rb"[a-z]{3}-[A-Za-z][a-z]{2,}-[A-Za-z][a-z]{2}",  # amber-otter-mango
        rb"[a-z]{16}(?:$|[^\w(\[)])",  # qzrmxvlptwkdhgbn
    )
)
_WITH_SYMBOLS = b"|".join(
    (
        rb"[a-z\d]{3}[_.-]?\d[!#$@*]+(?:\W|$)",  # Falcon_1992!
        rb"[a-z\d]{3}[!#$@*][A-Z\d][a-z@$\d]|[A-Za-z\d]@[a-z]+\d",  # Falcon@1992, F@lcon1992
        rb"(?:%b|[a-z][A-Z]|\d[A-Za-z])[\w+?=-]*%b(?:$|\S)" % (_JOINT, _SIGN),  # Qm2$vLp
        rb"[^\s(.]%b[\w+?=-]*(?:%b|[a-z][A-Z][a-z]?[^a-z])" % (_SIGN, _JOINT),  # x#Qm2vLp
        rb"""[^\s"\\]%b\w{0,4}[A-Za-z\d][^\s\w"\\]*[!#$@^~?][^\s"\\]{2}""" % _SIGN,  # x#m$vp
        rb"(?:%b|%b\w{1,3})[;<>{}|?\[]+\w{1,3}[A-Z;<{|}~?\[!#$%%&@^]" % (_JOINT, _SIGN),  # m2v;L{
        rb"""["'], \\*["'][^\s"']*(?:%b[^\s"']*[A-Z]|[A-Z][^\s"']*%b)""" % (_ODD_SIGN, _ODD_SIGN),
    )
)
_HEX = rb"(?:0x)?[\da-fA-F]{8}[\da-fA-F-]{8}"
# What follows these words needs no sketch of its own.
_ANNOUNCEMENT = rb"(?:(?i:passw(?:or)?d|passphrase|creds)[: ]|PASS(?:WORD)?(?:\n|\\n)|pass show )"
SKETCHES = (_PLAIN, _WITH_SYMBOLS, rb"(?:\d[a-fA-F]|[a-fA-F]\d)[\da-fA-F-]{6}", _ANNOUNCEMENT)

# What may lead up to a word with no symbols. Lists of ids are common and need no closer look, so
# that is not `id` or `commit`, nor the name of a field in JSON, which is judged by that name.
_NO_ID = rb"""(?:[^dDt =:\\"']|[^iI][dDt]|[^m][iI]t)"""
_LEAD = b"|".join(
    (
        rb"""(?:[>,}|`;@\[\t\n\x80-\xff]|%3D|\\[nrt]|\\u....) *(?:\\*["'])?""",  # punctuation
        rb"""(?:%b|[^d]["'])[ =:]+'?|%b[ =:]*\\*["']""" % (_NO_ID, _NO_ID),  # a word or a name
        rb"[ q][({]",  # an aside, or Perl's and Tcl's quote
        rb"""^ +|(?:^|["'][ =]*)\\*["']""",  # the start of a string
        rb"""(?:lue|"key|[A-Z]{3})\\*": ?\\*["']""",  # a field that says little, or a variable
    )
)
_IN_WORD = rb"[\w.~+/?!#$%&*@^-]*"
_BLANK = rb"[ \r\n]|\\[nr]"
_FIRST = rb"""(?:^|")[\w+/-]*(?:%%b)[\w+/=-]*(?:%b)""" % _BLANK
"""The first word of a string needs no lead, if there are more."""
LED_SKETCHES = (
    rb"(?:%b)(?:\+?%b|%b(?:%b))" % (_LEAD, _HEX, _IN_WORD, _PLAIN),
    _FIRST % b"|".join((_HEX, _JOINT, rb"[a-z]{4}[_.-]?\d|[a-z]{16}")),
    _WITH_SYMBOLS,
    _ANNOUNCEMENT,
)

# Where sketches abound they are a list of ids, but for those near one of these.
_REASONS = Cues(
    *(HINTS[family] for family in ("password", "secret", "key", "cipher", "login", "option")),
    rb"""(?i:token)|(?:[(=]|["'],) ?["']|\w: \[?["']|[A-Z]=|\w[!#$&*@^]""",
)
_SKETCHES, _LED_SKETCHES = Cues(*SKETCHES), Cues(*LED_SKETCHES)
_ENDS_IN_LEAD = Cues(rb"(?:%b)%b$" % (_LEAD, _IN_WORD))
_SPEAKS_OF_SECRETS = Cues(
    HINTS["password"],
    HINTS["secret"],
    rb"""(?i:(?:^|[^"])key|token(?:[^s]|s\W*\{)|oauth|basicauth|logins|totp|_seed)""",
)
_IS_ANNOUNCEMENT = lazy(_ANNOUNCEMENT)

_LONGEST_LEAD, _LONGEST_RUN = 100, 1000
_FEW, _SPARSE = 4, 1000
"""Past a few sketches, more than one in so many bytes may be a list of ids."""

# The characters between blanks and quotes, less an escape or the mark of a diff before them.
_RUN = lazy(
    rb"""(?x) (?: (?<=\\)(?:n[-+]?|[rt]|u[\da-fA-F]{4}) | \x1b\[[\d;]*+[mK] | (?<![^\n])[-+] )?+
    (?:\xef\xbb\xbf)?+ ([^\s"'`\\\x1b]{8,}+)"""
)
_GIT_OBJECT = lazy(rb"[\da-f]{39,40}+(?:[ \t]|\\t)(?!is )")
_GIT_LEAD = lazy(rb"(?:blob |tree |\d{6} (?:\w{40} )?|(?:\A|\n|\\n)%b(?:[*|] |\^)*+)\Z" % MARGIN)
_LIKE_ID, _BLANK_AFTER = lazy(rb"[\w+/-]++=*+"), lazy(_BLANK)
# The long lines into which base64 or hex is wrapped, bare or as strings.
_WRAP = rb"""["'\\ r]*+(?:\r?\n|(?<=\\)n)%bb?["']?""" % MARGIN
_WRAPPED = lazy(rb"[\w+/]{60,}+(?:%b[\w+/]{60,}+)++(?:%b[\w+/]++=*+(?=%b))?" % ((_WRAP,) * 3))


def runs(data: bytes, is_quick: bool) -> Iterator[re.Match[bytes]]:
    """The run of characters at each sketch. Where they abound, larger automata pay."""
    among_many = _LED_SKETCHES.next if is_quick else _next_with_reason
    at = done = count = 0
    while True:
        is_sparse = count < _FEW + at // _SPARSE
        place = (_SKETCHES.next if is_sparse else among_many)(data, at)
        if place is None:
            return
        first, last = place
        at, count = last - 1, count + 1
        last += REACH if _IS_ANNOUNCEMENT().match(data, first) else 0
        reach = max(done, first - _LONGEST_LEAD)
        start = max(reach, data.rfind(b" ", reach, first), data.rfind(b"\n", reach, first))
        for run in _RUN().finditer(data, start, last + _LONGEST_RUN):
            if run.start(1) >= last:
                break
            wrapped = len(run[1]) >= 60 and read(_WRAPPED(), data, run.start(1))
            done = run.start(1) + len(wrapped or run[1])
            if wrapped and not is_quick:  # only `private_keys` has a use for it
                break
            count += len(run[1]) // _LONGEST_LEAD  # a list with no blanks is one run of many ids
            yield run
        at = max(at, done - 3)


def is_led(data: bytes, start: int, end: int) -> bool:
    """Whether a word that could be an id stands where a secret would, or after talk of one."""
    if not _LIKE_ID().fullmatch(data, start, end):
        return True
    before = data[max(0, start - _LONGEST_LEAD) : start]
    if _GIT_OBJECT().match(data, start) and _GIT_LEAD().search(before):
        return False
    is_first = before[-1:] in b'"' and _BLANK_AFTER().match(data, end)
    if is_first or _ENDS_IN_LEAD.occur_in(before):
        return True
    return _SPEAKS_OF_SECRETS.occur_in(data[max(0, start - REACH) : start])


def _next_with_reason(data: bytes, at: int) -> tuple[int, int] | None:
    """The two searches leapfrog, so the rarer sets the pace."""
    while place := _LED_SKETCHES.next(data, at):
        reason = _REASONS.next(data, max(0, place[0] - REACH))
        if reason is None or reason[0] <= place[1] + REACH:
            return reason and place
        at = max(place[1] - 1, reason[0] - REACH)
    return None
