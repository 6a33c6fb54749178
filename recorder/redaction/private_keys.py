"""Private keys: whole, cut, behind a margin, or a line at a time, as they arrive on stderr."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile

from recorder.redaction.lazy import lazy, read
from recorder.redaction.randomness import is_generated
from recorder.redaction.values import SecretSpan
from recorder.redaction.views import MARGIN, ShownLine, following, line_at, preceding

CUE = rb"-----(?:BEGIN|END)[A-Z0-9 ]*PRIVATE KEY|Private-Lines: "
BARE_CUE = (
    rb"MII[\w+/]{3}IBA[AD]|MIG[\w+/]AgE[AB]|MHcCAQEE|MC4CAQAw|b3BlbnNzaC1rZXkt"
    rb"|(?:priv|privateExponent|prime[12]|exponent[12]|coefficient):(?:[\r\n]|\\+[rn])"
)
"""How the base64 of an RSA, EC, Ed25519 or OpenSSH key starts, and `openssl -text`'s headings."""

# An 8192-bit RSA key has about 100 lines. The bound ends a key whose last line never comes.
_MAX_LINES = 200
_ARMOUR = rb"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_BEGIN = lazy(b"-----BEGIN" + _ARMOUR)
_END = lazy(b"-----END" + _ARMOUR)
_WHOLE = lazy(
    rb"-----BEGIN%b(?:\\+[nr]|\r?\n[ \t]*+(?!\d+[\t:]|\+.*\n\+)|[A-Z][\w-]{5,9}: [\w,. -]++"
    rb"|(?<![\n]) |[A-Za-z0-9+/=]++|\\/)++-----END%b" % (_ARMOUR, _ARMOUR)
)
# Long base64 anywhere, since a logger may wrap each line; or the short line that ends a key.
_BASE64 = lazy(
    rb"""(?x) (?<![A-Za-z0-9+/]) (?:(?<=\\)[nr])?+
    ( [A-Za-z0-9+/]{16,}+=*+
    | (?=.[a-z]*+[A-Z0-9+/=]) (?:[A-Za-z0-9+/=]{4}){1,4} (?=\s*+$|\\n) )"""
)
_MATERIAL = lazy(rb"[A-Za-z0-9+/]{16}")
_KEY_LINE = lazy(rb"[A-Za-z0-9+/]{40}")
_BARE_LINE = lazy(rb"(?:[\da-f]{2}:){2,}+[\da-f]*+|(?![A-Z]?[a-z]++$)[A-Za-z0-9+/]{4,}+=*+")
# PEM wraps at 64 characters, and OpenSSH at 70. A tool may put a few lines of its own first.
_EXCERPT = lazy(
    rb"(?:(?![^\n]{0,200}(?:-----|MII))[^\n]{0,200}+\n){0,6}?"
    rb"%b(?!MII|[\dA-Fa-f]{64})((?:[A-Za-z0-9+/]{6})?[A-Za-z0-9+/]{64})\r?\n" % MARGIN
)


def in_key(data: bytes, cue: int) -> Iterator[SecretSpan]:
    """A key that stands bare is one secret. Otherwise each line is, and its margin is kept."""
    whole = _WHOLE().match(data, cue)
    if whole and _MATERIAL().search(whole[0]):
        yield SecretSpan(*whole.span(), whole[0])
        return
    line = line_at(data, cue)
    if not _KEY_LINE().search(data, max(0, cue - 400), cue + 400):
        return
    if data.startswith(b"-----END", cue):
        yield from _material(data, line._replace(end=cue), preceding(data, line))
    else:
        yield from _material(data, line._replace(text=cue + 5), following(data, line))


def in_bare_key(data: bytes, cue: int) -> Iterator[SecretSpan]:
    """A key with no BEGIN line: its first run, and the lines below that hold nothing else."""
    line = line_at(data, cue + 1)
    if _KEY_LINE().match(data, cue):
        first = read(_BARE_LINE(), data, cue)
        yield SecretSpan(cue, cue + len(first), first)
    below = islice(following(data, line), _MAX_LINES)
    for each in takewhile(lambda each: _BARE_LINE().fullmatch(data, each.text, each.end), below):
        yield SecretSpan(each.text, each.end, data[each.text : each.end])


def in_excerpt(data: bytes) -> list[SecretSpan]:
    """Text that starts within a key, as a file does that is read a page at a time.

    It could as well be a certificate, unless its END line shows.
    """
    first = _EXCERPT().match(data)
    if not first or not is_generated(first[1]):
        return []
    line = line_at(data, first.start(1))
    spans = [SecretSpan(*first.span(1), first[1])]
    for each in islice(following(data, line), _MAX_LINES):
        if data.startswith(b"---", each.text):
            return []
        if not _BARE_LINE().fullmatch(data, each.text, each.end):
            break
        spans.append(SecretSpan(each.text, each.end, data[each.text : each.end]))
    return spans if len(spans) > 1 else []


def _material(data: bytes, first: ShownLine, others: Iterable[ShownLine]) -> Iterator[SecretSpan]:
    spans: list[SecretSpan] = []
    misses = 0
    for line in chain([first], islice(others, _MAX_LINES)):
        if line is not first and data.find(b"----", line.text, line.end) >= 0:
            break
        found = _runs(data, line.text, line.end)
        misses = 0 if found else misses + 1
        if misses > 4:  # an encrypted key starts with two headers and an empty line
            break
        spans += found
    return iter(spans if any(_KEY_LINE().match(span.secret) for span in spans) else ())


def _runs(data: bytes, start: int, end: int) -> list[SecretSpan]:
    runs = _BASE64().finditer(data[start:end])
    return [SecretSpan(start + run.start(1), start + run.end(1), run[1]) for run in runs]


class KeyLines:
    """Follows a stream of lines from a key's BEGIN line to its END line."""

    def __init__(self) -> None:
        self.lines_left = 0

    def feed(self, line: bytes) -> list[SecretSpan]:
        """The key material in the next line."""
        spans = _runs(line, 0, len(line)) if self.lines_left else []
        self.lines_left = max(0, self.lines_left - 1)
        if b"-----" in line and _END().search(line):
            self.lines_left = 0
        elif b"-----" in line and _BEGIN().search(line):
            self.lines_left = _MAX_LINES
        return spans
