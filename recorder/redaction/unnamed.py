"""Secrets with no name: the words at each sketch, and quoted phrases, which `evidence` weighs."""

from collections.abc import Iterator
from functools import lru_cache

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction import evidence, sketches
from recorder.redaction.evidence import Look
from recorder.redaction.lazy import lazy
from recorder.redaction.values import SecretSpan, is_phrase, is_stand_in
from recorder.redaction.views import MARGIN

PHRASE_CUE = rb"""(?:[\w=,] |[=(])\\*["'`](?:[a-z]{3,} ){3,}[a-z]{3,}\\*["'`]"""
_QUOTED_WORDS = lazy(rb"""[^"'`]*+.([a-z ]{1,200}+)""")

_MINIFIED = lazy(rb"(?=.{32}).*?(?:\(\)|&&|\|\||==[\w(!]|=>|this\.|\)\{|\};|[a-z]{4}\()")
# A run with brackets or stops in it, less a margin or a name before it and a stop after it.
_WHOLE = lazy(
    rb"(?!.*://|.*[\w-]{24}|.*\w@[a-z\d-]++\.(?:com|org|net|[a-z]{2,}+[,;|])|\W?[\w-]++\W{0,2}$)"
    rb"(?>%b)(?:[-/]*+[A-Za-z]?[a-z_.-]{2,}+[=:]|[A-Z_]{3,}+=)*+"
    rb"(.*[()\[\]{}<>|;,:=].+?)[,;]?" % MARGIN
)
# The parts of `user:X@host`, `user/X@host`, `?a=X&b=1` and `<a>X</a>`.
_PART = lazy(
    rb"""(?x) (?: [a-z_]{2,12}+/(?=[^/]+[@!#$*]) | [\w%.-]{1,200}%3D(?!%) | \*\*(?=.+\*\*) )?
    ( (?: [\w!\#$%^+/~-] | \*(?!\*\W?$) | \.(?!$) | [&?](?![a-z_]++=)
        | @(?!/[a-z]{3})(?![a-z](?:[a-z.-]{2,}+|[a-z\d-]++(?:\.[a-z]++)++)(?![\w!\#$%&*@^]))
         ){8,}+ (?:={1,2}+(?!\w))? )"""
)
_PATH, _SEGMENT = lazy(rb"//[\w.-]++(?:/|$)|\d*+/[a-z]{2,}+/"), lazy(rb"/([\w-]{16,}+)")
_GRANTS = lazy(
    rb"(?i)hook|reset|invit|verif|confirm|activat|token|key|secret|auth|rtmp|ping|push|trigger|^\d"
    rb"|/(?:v\d|t|bot\w*)/[\w-]{20}"
)


def may_have_secret(body: bytes) -> bool:
    """For the quick scan: whether this JSON has a word that is worth weighing."""
    return next(_candidates(body, is_quick=True), None) is not None


def find(data: bytes) -> list[SecretSpan]:
    spans: list[SecretSpan] = []
    for start, end, look in _candidates(data, is_quick=False):
        if (not spans or start >= spans[-1].end) and evidence.is_secret(data, start, end, look):
            spans.append(SecretSpan(start, end, data[start:end]))
    return spans


def in_phrase(data: bytes, cue: int) -> Iterator[SecretSpan]:
    """A string of several words that make no sentence."""
    words = _QUOTED_WORDS().match(data, cue)
    if words and is_phrase(words[1]) and evidence.is_secret(data, *words.span(1), Look.CHOSEN):
        yield SecretSpan(*words.span(1), words[1])


def _candidates(data: bytes, is_quick: bool) -> Iterator[tuple[int, int, Look]]:
    for run in sketches.runs(data, is_quick):
        at = run.start(1)
        for start, end in _parts(run[1]):
            word, start, end = run[1][start:end], at + start, at + end
            look = evidence.look_of(word)
            if look and evidence.may_be_secret(word, look) and sketches.is_led(data, start, end):
                yield start, end, look


@lru_cache(maxsize=2048)  # source code repeats its identifiers
def _parts(run: bytes) -> list[tuple[int, int]]:
    """The whole run, and then its words. Of a link that grants access, its segments."""
    if PLACEHOLDER_START in run or _MINIFIED().match(run):
        return []
    whole = _WHOLE().fullmatch(run) if len(run) < 100 else None
    parts = [whole.span(1)] if whole else []
    for part in _PART().finditer(run):
        if not _PATH().match(part[1]):
            parts.append(part.span(1))
        elif _GRANTS().search(run):
            parts += (each.span(1) for each in _SEGMENT().finditer(run, *part.span(1)))
    return [(start, end) for start, end in parts if not is_stand_in(run[start:end])]
