"""Secrets with no name: the search for words that look like one.

Each step is slower than the one before, and sees less. RE2 finds a sketch of such a word, `looks`
grades the word, and `nearby` judges it by what stands around it. All but the last also read JSON
as it came, for the quick scan.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from heapq import merge

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction import nearby
from recorder.redaction.lazy import Cues, lazy
from recorder.redaction.looks import Look, look_of
from recorder.redaction.values import SecretSpan
from recorder.redaction.views import MARGIN

_Word = tuple[int, int, Look]

# Sketches are looser than `look_of`, but rare in source code. Each is a few characters from within
# a word, so that its automaton has few states to build. A joint is where kinds of character meet
# as they seldom do in identifiers, and never in hex.
_JOINT = rb"(?:\d[g-wyzG-SU-Y]|[g-zG-Z]\d+[A-Fa-f]|[a-z][A-Z][a-mp-rt-z]?[A-Z\d]"
_JOINT += rb"|[A-Z]{2}[a-z]{1,2}[A-Z])"
_SIGN = rb"[!#$%&*@^~]"
_END = rb"""(?:$|[\s"'`\\<:;@{\]]|[.,]\W)"""
_PLAIN = b"|".join(
    (
        rb"(?:[\w+/-]{4}%b|%b[\w+/-]{5})\w*(?:$|[^\w(\[])" % (_JOINT, _JOINT),  # q7Zr2mXv9LpT4wKd
        rb"[\w-]{2}[a-z]{4}[_.-]?\d+" + _END,  # winterdragon7
        rb"(?:[a-z]{4}|[A-Z]\d[a-z]{2})[_.-]?\d{3,}" + _END,  # L3af2024
        rb"[a-z]{16}(?:$|[^\w(\[)])",  # qzrmxvlptwkdhgbn
    )
)
_WITH_SYMBOLS = b"|".join(
    (
        rb"[a-z\d]{3}[_.-]?\d[!#$@*]+(?:\W|$)",  # Falcon_1992!
        rb"[a-z\d]{3}[!#$@*][A-Z\d][a-z@$\d]|[A-Z\d]@[a-z]+\d",  # Falcon@1992, F@lcon1992
        rb"(?:%b|[a-z][A-Z]|\d[A-Za-z])[\w+?=-]*%b(?:$|\S)" % (_JOINT, _SIGN),  # Qm2$vLp
        rb"[^\s(.]%b[\w+?=-]*(?:%b|[a-z][A-Z][a-z]?[^a-z])" % (_SIGN, _JOINT),  # x#Qm2vLp
        rb"""[^\s"\\]%b\w{0,4}[A-Za-z\d][^\s\w"\\]*[!#$@^~?][^\s"\\]{2}""" % _SIGN,  # x#m$vp
        rb"(?:%b|%b\w{1,3})[;<>{}|?\[]+\w{1,3}[A-Z;<{|}~?\[!#$%%&@^]" % (_JOINT, _SIGN),  # m2v;L{
    )
)
_HEX = rb"(?:0x)?[\da-fA-F]{8}[\da-fA-F-]{8}"

# What may lead up to a word with no symbols. Lists of ids are common and need no closer look, so
# that is not `id` or `commit`, nor the name of a field in JSON, which is judged by that name.
_NO_ID = rb"""(?:[^dDt =:\\"']|[^iI][dDt])"""
_LEAD = b"|".join(
    (
        rb"""(?:[>,}|`;@\[\t\n\x80-\xff]|%3D|\\[nrt]|\\u....) *(?:\\*["'])?""",  # punctuation
        rb"""(?:%b|[^d]["'])[ =:]+'?|%b[ =:]*\\*["']""" % (_NO_ID, _NO_ID),  # a word or a name
        rb"""^ +|(?:^|["'][ =]*)\\*["']""",  # the start of a string
        rb"""(?:lue|"key|[A-Z]{3})\\*": ?\\*["']""",  # a field that says little, or a variable
    )
)
_IN_WORD = rb"[\w.~+/?!#$%&*@^-]*"
_ENDS_IN_LEAD = Cues(rb"(?:%b)%b$" % (_LEAD, _IN_WORD))
_BLANK_AFTER = rb"[ \r\n]|\\[nr]"
_FIRST = rb"""(?:^|")[\w+/-]*(?:%%b)[\w+/=-]*(?:%b)""" % _BLANK_AFTER
"""The first word of a string needs no lead, if there are more."""
LED_SKETCHES = (  # the first is for hex
    rb"(?:%b)\+?%b|%b" % (_LEAD, _HEX, _FIRST % _HEX),
    rb"(?:%b)%b(?:%b)" % (_LEAD, _IN_WORD, _PLAIN),
    _FIRST % (_JOINT + rb"|[a-z]{4}[_.-]?\d|[a-z]{16}"),
    _WITH_SYMBOLS,
)
_LED_HEX, _LED_WORD = Cues(LED_SKETCHES[0]), Cues(*LED_SKETCHES[1:])
_SKETCHES = Cues(_PLAIN, _WITH_SYMBOLS, rb"(?:\d[a-fA-F]|[a-fA-F]\d)[\da-fA-F-]{6}")
"""With no lead, and so with few states. It is all that most text meets."""

_SHORT = 512
_LONGEST_LEAD, _LONGEST_RUN = 100, 1000
_FEW, _SPARSE = 4, 1000
"""Past a few sketches, more than one in so many bytes may be a list of ids."""

# The characters between blanks and quotes, less an escape or the mark of a diff before them.
_RUN = lazy(rb"""(?:(?<=\\)(?:n[-+]?|[rt]|u[\da-fA-F]{4})|(?<![^\n])[-+])?+([^\s"'`\\]{8,}+)""")
_LIKE_ID, _BLANK = lazy(rb"[\w+/-]++=*+"), lazy(_BLANK_AFTER)
# Minified code, or data in base85.
_DENSE = lazy(
    rb"""(?x) this\. | [a-z]{3}\(\) | (?:&&|\|\||===|\#\#).{1,40}?(?:&&|\|\||===|\#\#)
    | ^(?=.{60})(?!.*://)(?=.*[{}]).*[()|]"""
)
# A run with brackets or stops in it, less a margin or a name before it and a stop after it.
_WHOLE = lazy(
    rb"(?>%b)(?:[-/]*+[A-Za-z]?[a-z_.-]{2,}+[=:]|[A-Z_]{3,}+=)?+(.*[()\[\]{}<>|;,:=].+?)[,;]?"
    % MARGIN
)
# The parts of `user:X@host`, `user/X@host`, `?a=X&b=1` and `<a>X</a>`.
_PART = lazy(
    rb"""(?x) (?: [a-z_]{2,12}+/(?=[^/]+[@!#$*]) | [\w%.-]{1,200}%3D(?!%) )?
    ( (?: [\w!\#$%*^+/~-] | \.(?!$) | [&?](?![a-z_]++=)
        | @(?!/[a-z]{3})(?![a-z][a-z.-]{2,}+(?![\w!\#$%&*@^])) ){8,}+ (?:={1,2}+(?!\w))? )"""
)


def may_have_secret(body: bytes) -> bool:
    return _has_sketch(body) and next(_hinted_words(body), None) is not None


def find(data: bytes) -> list[SecretSpan]:
    spans: list[SecretSpan] = []
    for start, end, look in _hinted_words(data) if _has_sketch(data) else ():
        if (not spans or start >= spans[-1].end) and nearby.is_secret(data, start, end, look):
            spans.append(SecretSpan(start, end, data[start:end]))
    return spans


def _has_sketch(data: bytes) -> bool:
    return len(data) >= _SHORT or _SKETCHES.occur_in(data)


def _hinted_words(data: bytes) -> Iterator[_Word]:
    """Each word that has a lead, a look, and something in reach that may be a hint for it."""
    for run in _runs(data):
        at = run.start(1)
        for start, end, look in _words_in(run[1]) if _is_led(data, at, run.end()) else ():
            start, end = at + start, at + end
            if _is_led(data, start, end) and nearby.may_have_hint(data, start, end, look):
                yield start, end, look


def _is_led(data: bytes, start: int, end: int) -> bool:
    if not _LIKE_ID().fullmatch(data, start, end):
        return True
    is_first = start == 0 or data.endswith(b'"', 0, start)
    if is_first and _BLANK().match(data, end):
        return True
    return _ENDS_IN_LEAD.occur_in(data[max(0, start - _LONGEST_LEAD) : start])


def _runs(data: bytes) -> Iterator[re.Match[bytes]]:
    """The run of characters at each sketch."""
    if len(data) < _SHORT:  # which is sooner read than searched
        runs = _RUN().finditer(data)
        yield from (run for run in runs if _SKETCHES.occur_in(data[run.start() : run.end() + 2]))
        return
    done = 0
    for place, end in _places(data):
        reach = max(done, place - _LONGEST_LEAD)
        start = max(reach, data.rfind(b" ", reach, place))
        for run in _RUN().finditer(data, start, end + _LONGEST_RUN) if done < end - 2 else ():
            if run.start(1) >= end:
                break
            done = run.end()
            yield run


def _places(data: bytes) -> Iterator[tuple[int, int]]:
    """Where each sketch starts and ends. Where they abound, larger automata are worth building."""
    at = count = 0
    while count < _FEW + at // _SPARSE:
        if (place := _SKETCHES.next(data, at)) is None:
            return
        yield place
        at, count = place[1] - 1, count + 1
    hexes = _near_hints(data, at, _LED_HEX, nearby.HINT_FOR_HEX)
    yield from merge(hexes, _near_hints(data, at, _LED_WORD, nearby.ANY_HINT))


def _near_hints(data: bytes, at: int, sketches: Cues, hints: Cues) -> Iterator[tuple[int, int]]:
    """Each sketch with a hint in reach. The two searches leapfrog, so the rarer sets the pace."""
    hint, reach = None, nearby.ESCAPED_REACH
    at = max(0, at - _LONGEST_LEAD)
    while place := sketches.next(data, at):
        if hint is None or hint[0] < place[0] - reach:
            hint = hints.next(data, max(0, place[0] - reach))
        if hint is None:
            return
        if hint[0] <= place[1] + reach:
            yield place
        at = max(place[1] - 1, hint[0] - reach)


@lru_cache(maxsize=2048)  # source code repeats its identifiers
def _words_in(run: bytes) -> list[_Word]:
    """Those with a look: the whole run, and then its parts."""
    if PLACEHOLDER_START in run:
        return []
    whole = _WHOLE().fullmatch(run) if len(run) < 100 else None
    parts = filter(None, (whole, *_PART().finditer(run)))
    words = [(*part.span(1), look) for part in parts if (look := look_of(part[1]))]
    return [] if words and _DENSE().search(run) else words
