"""The fast scan: one pass for short literal cues, and a closer look only where one stands.

`may_hold_secret` reads a message as it came, escapes and all. It may be wrong only one way: when
it says no, parsing the message would find nothing.
"""

from collections.abc import Iterator

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from recorder.log.redaction.assignments import QUERY_CUES, assigned_value, secret_name_at
from recorder.log.redaction.lazy import lazy
from recorder.log.redaction.names import NAME_CUES
from recorder.log.redaction.shapes import SHAPE_CUES, shape_at
from recorder.log.redaction.values import Span

# Common words that contain a cue. The longer match wins, which spares the closer look.
_DECOYS = (b"progresstoken", b"maxtokens", b"_path")
_ESCAPES = (b"\\u00",)
# With more than 64 cues the automaton stops using SIMD, and takes twice as long.
_CUES = (*NAME_CUES, *QUERY_CUES, *SHAPE_CUES, *_ESCAPES, *_DECOYS)
_FIRST_SHAPE = len(NAME_CUES) + len(QUERY_CUES)
_FIRST_ESCAPE = _FIRST_SHAPE + len(SHAPE_CUES)
_find_cues = BytesAhoCorasick(
    _CUES, MatchKind.LeftmostLongest, implementation=Implementation.DFA
).find_matches_as_indexes

_ESCAPED_ASCII = lazy(rb"\\u00[2-7]")
_NAME_IN_USE = lazy(rb"""[ \t]*+[:=>\\"']|,? ?[Vv]alue|[^\s]{0,40}"\s*:""")


def may_hold_secret(body: bytes) -> bool:
    for cue, start, end in _find_cues(body.lower()):
        if cue < _FIRST_SHAPE:
            if _name_in_use(body, start, end):
                return True
        elif cue < _FIRST_ESCAPE:
            if cue == _FIRST_ESCAPE - 1 or shape_at(body, start, _CUES[cue]):
                return True
        elif cue == _FIRST_ESCAPE and _ESCAPED_ASCII().match(body, start):
            return True
    return False


def _name_in_use(body: bytes, start: int, end: int) -> bool:
    return True


def find_secrets(data: bytes) -> Iterator[Span]:
    """The secrets in some text that show by their shape or by the name they are given to."""
    done = 0
    for cue, start, end in _find_cues(data.lower()):
        if start < done or cue >= _FIRST_ESCAPE:
            continue
        if cue >= _FIRST_SHAPE:
            span = shape_at(data, start, _CUES[cue])
        else:
            name = secret_name_at(data, start, end)
            span = name and assigned_value(data, *name)
        if span:
            done = span.end
            yield span
