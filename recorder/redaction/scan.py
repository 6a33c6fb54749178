"""The scan: one pass of an automaton over the text for cues, and a closer look only at those.

A cue is a pattern for RE2, which never backtracks. It fits the text both as it is and escaped in
JSON, so `may_hold_secret` reads a message as it came. That may be wrong only one way: when it says
no, parsing would find nothing.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from functools import cache
from heapq import heappop, heappush
from itertools import islice, takewhile
from typing import Any

import re2

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction import assignments, blocks, commands, private_keys, shapes
from recorder.redaction.code import STATEMENT
from recorder.redaction.lazy import lazy, read
from recorder.redaction.names import LONGEST_NAME, is_secret_name
from recorder.redaction.values import SecretSpan
from recorder.redaction.views import following, line_at, preceding

# A search reads one window, so that no text can make each of many searches read all the rest.
_WINDOW = 32 * 1024
_OVERLAP = 512
_SMALL = 2048
_MAX_HARMLESS = 8
# An escaped ASCII character or a colour can hide a cue or a known secret. The rest are for the
# walk: a file in base64, a JSON Web Key and a browser's form field.
_DISGUISE = rb'\\u00(?:[2-7]|1[bB])|\x1b|"blob\\*"|"base64\\*"|"kty\\*"|textbox \\"'
_WORD = lazy(rb"\w{0,60}+")
_FIELD = lazy(rb'"[A-Za-z_]++\\*+":')
_BASE64_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/"
_BASE64 = lazy(rb"[A-Za-z0-9+/]*+=*+")


def decoded_text(encoded: bytes) -> bytes | None:
    """The text that this base64 stands for, if it stands for any."""
    try:
        text = b64decode(encoded + b"==")
        text.decode()
    except ValueError:
        return None
    return None if b"\0" in text else text


def _base64_cue() -> bytes:
    """Halves of secret words, so that a line break leaves one whole, at each of three offsets."""
    halves = (b"pass", b"word", b"secr", b"cret", b"toke", b"oken", b"_key", b"te k")
    spellings = (
        b64encode(bytes(offset) + half)[(0, 2, 3)[offset] : (5, 6, 8)[offset]]
        for half in (*halves, *map(bytes.upper, halves))
        for offset in range(3)
    )
    return b"|".join(map(re2.escape, spellings))


def _in_base64(data: bytes, cue: int) -> Iterator[SecretSpan]:
    """Base64 that holds a secret, a line at a time, then where it ends."""
    line = line_at(data, cue)
    start = line.text + len(data[line.text : cue].rstrip(_BASE64_BYTES))
    runs = [(start, start + len(read(_BASE64(), data, start)))]
    if runs[0] == (line.text, line.end):
        for lines in (islice(preceding(data, line), 1), following(data, line)):
            whole = takewhile(lambda line: _BASE64().fullmatch(data, line.text, line.end), lines)
            runs += ((each.text, each.end) for each in whole if each.text < each.end)
    runs.sort()
    text = decoded_text(b"".join(data[start:end] for start, end in runs))
    if text and find_secrets(text):
        yield from (SecretSpan(start, end, data[start:end]) for start, end in runs)
    yield SecretSpan(runs[-1][1], runs[-1][1], b"")


_FINDERS: dict[bytes, shapes.Finder] = {
    blocks.COLUMN_CUE: blocks.in_column,
    assignments.CUE: assignments.assigned,
    blocks.CALL_CUE: blocks.after_call,
    blocks.KUBERNETES_CUE: blocks.in_kubernetes_secret,
    commands.CUE: commands.in_command,
    private_keys.CUE: private_keys.in_key,
    shapes.URL_CUE: shapes.in_userinfo,
    **shapes.FINDERS,
    _base64_cue(): _in_base64,
}
_IN_ORDER = list(_FINDERS.values())
_ANY_CUE = b"|".join(_FINDERS)

RE2_OPTIONS = re2.Options()
RE2_OPTIONS.encoding = re2.Options.Encoding.LATIN1
RE2_OPTIONS.max_mem = 64 * 1024 * 1024
RE2_OPTIONS.log_errors = False


@cache
def _matcher(is_anchored: bool) -> Any:
    """Which cues start a text, or whether any is in it: the quickest call that RE2 has."""
    cues = (re2.Set.MatchSet if is_anchored else re2.Set.SearchSet)(RE2_OPTIONS)
    for cue in _FINDERS if is_anchored else [_ANY_CUE + b"|" + _DISGUISE]:
        cues.Add(cue)
    cues.Compile()
    return cues.Match


@cache
def _search() -> Any:
    return re2.compile(_ANY_CUE + b"|" + _DISGUISE, RE2_OPTIONS).search


def _next_cue(data: bytes, at: int) -> int | None:
    search = _search()
    while at < len(data):
        if found := search(data, at, at + _WINDOW):
            return int(found.start())
        at += _WINDOW - _OVERLAP
    return None


def may_hold_secret(body: bytes) -> bool:
    if len(body) < _SMALL and not _matcher(False)(body.replace(b'"progressToken"', b"")):
        return False
    cue: int | None = 0
    for _ in range(_MAX_HARMLESS):
        cue = _next_cue(body, cue or 0)
        if cue is None:
            return False
        # A table has the same harmless names, such as `input_tokens`, in every row.
        start = body.rfind(b'"', max(0, cue - LONGEST_NAME), cue)
        field = read(_FIELD(), body, start) if start >= 0 else b""
        if start + len(field) <= cue or is_secret_name(field.decode().strip('"\\:')):
            return True
        body, cue = body[start:].replace(field, b'"":'), 0
    return True


def find_secrets(data: bytes, only_in_urls: bool = False) -> list[SecretSpan]:
    """The secrets in some text that show by their shape or by the name they are given to."""
    spans: list[SecretSpan] = []
    ahead: list[SecretSpan] = []  # a heap of those that the scan has not passed
    read_to: dict[shapes.Finder, int] = {}
    at = 0
    while (cue := _next_cue(data, at)) is not None:
        at = cue + 1
        while ahead and ahead[0].end <= cue:
            heappop(ahead)
        if ahead and ahead[0].start <= cue:
            at = ahead[0].end
            continue
        if STATEMENT().match(data, cue):
            continue
        for index in _matcher(True)(data[cue : cue + _OVERLAP]) or ():
            find = _IN_ORDER[index]
            if cue < read_to.get(find, 0) or (only_in_urls and not _is_in_url(find, data, cue)):
                continue
            read_to[find] = cue + len(read(_WORD(), data, cue))  # a name may have several cues
            for span in filter(None, find(data, cue)):
                if find is not assignments.assigned:  # a block may have other names within it
                    read_to[find] = span.end
                if span.secret and PLACEHOLDER_START not in span.secret:
                    spans.append(span)
                    heappush(ahead, span)
    return spans


def _is_in_url(find: shapes.Finder, data: bytes, cue: int) -> bool:
    before = data[max(0, cue - LONGEST_NAME) : cue + 1].rstrip(_BASE64_BYTES + b"_-")
    is_parameter = find is assignments.assigned and before.endswith((b"?", b"&"))
    return is_parameter or find is shapes.in_userinfo
