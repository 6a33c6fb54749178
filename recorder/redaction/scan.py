"""The fast scan: a search for short literal cues, and a closer look only where one stands.

`may_hold_secret` reads JSON as it came, escapes and all. It may be wrong only one way: when it
says no, parsing would find nothing.
"""

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from recorder.redaction import colours
from recorder.redaction.assignments import QUERY_CUES, assigned_value, secret_name_at
from recorder.redaction.lazy import lazy
from recorder.redaction.names import KINDS_OF_KEY, LONGEST_NAME, NAME_CUES, is_secret_name
from recorder.redaction.shapes import KEY_CUE, SHAPE_CUES, URL_CUES, shape_at
from recorder.redaction.values import SecretSpan

_NAMES = frozenset((*NAME_CUES, *QUERY_CUES))
_SHAPES = frozenset(SHAPE_CUES)
_ESCAPE = b"\\u00"
_CUES = sorted((*_NAMES, *_SHAPES, _ESCAPE))
# SIMD search filters on as many bytes as its shortest cue has, and takes up to 64 cues, so two
# passes are four times quicker than one. Each list ends with harmless words that contain a cue:
# the longer match wins, which spares the closer look.
_SHORT = [cue for cue in _CUES if len(cue) < 4] + [b'"key"', b'"key\\']
_LONG = [cue for cue in _CUES if len(cue) >= 4] + [b"progresstoken", b"author", b"_path"]
_PASSES = [
    (cues, BytesAhoCorasick(cues, MatchKind.LeftmostLongest).find_matches_as_indexes)
    for cues in (_SHORT, _LONG)
]

# An escaped ASCII character or a colour can hide a cue or a known secret.
_DISGUISE = lazy(rb"\\u00(?:[2-7]|1[bB])")
_BEFORE_SECRET_KEY = (*KINDS_OF_KEY, b"?", b"&")
_PLAIN_FIELD = lazy(rb"\w+")
_STRING_END = lazy(rb'([^"\\]{0,30}+)\\*+"')
_ASSIGNED = lazy(rb"""[\w-]{0,30}+,? {0,80}+(?:[:=>'"\\\t\r\n]|[Vv]alue)""")


def may_hold_secret(body: bytes) -> bool:
    lowered = body.lower()
    harmless: set[bytes] = set()  # a table has the same field names in every row
    for cues, find in _PASSES:
        for index, start, _ in find(lowered):
            cue = cues[index]
            if cue in _NAMES:
                field = _field_at(body, start)
                if field in harmless:
                    continue
                is_lookup = cue == b"key" and _is_lookup_key(body, start)
                if not is_lookup and _may_name_secret(body, start):
                    return True
                if field and _PLAIN_FIELD().fullmatch(field) and not is_secret_name(field.decode()):
                    harmless.add(field)
            elif cue in _SHAPES:
                if cue == KEY_CUE or shape_at(body, start, cue):
                    return True
            elif cue == _ESCAPE and _DISGUISE().match(body, start):
                return True
    return colours.ESCAPE in body


def find_secrets(data: bytes, only_in_urls: bool = False) -> list[SecretSpan]:
    """The secrets in some text that show by their shape or by the name they are given to."""
    lowered = data.lower()
    hits = [(start, cues[index]) for cues, find in _PASSES for index, start, _ in find(lowered)]
    spans = []
    furthest = SecretSpan(0, 0, b"")
    for start, cue in sorted(hits):
        if furthest.start <= start < furthest.end or (
            cue == b"key" and _is_lookup_key(data, start)
        ):
            continue
        span = None
        if cue in (URL_CUES if only_in_urls else _SHAPES):
            span = shape_at(data, start, cue)
        elif cue in _NAMES and _is_in_use(data, start) and (name := secret_name_at(data, start)):
            is_wanted = not only_in_urls or data.endswith((b"?", b"&"), 0, name[0])
            span = assigned_value(data, *name) if is_wanted else None
        if span:
            spans.append(span)
            furthest = span if span.end > furthest.end else furthest
    return spans


def _field_at(body: bytes, cue: int) -> bytes:
    """The name of the JSON field that a cue may be in; nothing if it surely is in none."""
    end = body.find(b'"', cue, cue + LONGEST_NAME)
    if end < 0 or body[end + 1 : end + 2] != b":":
        return b""
    start = body.rfind(b'"', cue - LONGEST_NAME if cue > LONGEST_NAME else 0, cue)
    return body[start + 1 : end].rstrip(b"\\") if start >= 0 else b""


def _is_lookup_key(body: bytes, cue: int) -> bool:
    """A short cut for the commonest cue in code and data, as in `key=len` and `"issue_key"`."""
    before = body[cue - 48 : cue] if cue > 48 else body[:cue]
    return not (
        before.rstrip(b"_-.:/[ 0123456789").lower().endswith(_BEFORE_SECRET_KEY)
        or body.startswith(b"KEY", cue)
        or (before.endswith(b"-") and b"--" in before)
    )


def _may_name_secret(body: bytes, cue: int) -> bool:
    if ending := _STRING_END().match(body, cue):
        key = body[max(0, cue - LONGEST_NAME) : ending.end(1)].rpartition(b'"')[2]
        if is_secret_name(key.decode(errors="replace")):
            return True
    return _is_in_use(body, cue) and secret_name_at(body, cue) is not None


def _is_in_use(data: bytes, cue: int) -> bool:
    """Whether a value may follow the word at `cue`. Most words of prose stop here."""
    return bool(_ASSIGNED().match(data, cue)) or b"--" in data[max(0, cue - 40) : cue]
