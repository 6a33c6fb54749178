"""The scan: one pass of an automaton over the text for cues, and a closer look only at those.

A cue is a pattern for RE2, which never backtracks. It fits the text both as it is and escaped in
JSON, so `may_hold_secret` reads a message as it came. That may be wrong only one way: when it says
no, parsing would find nothing.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from functools import cache
from itertools import islice, takewhile
from typing import Any

import re2

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction import assignments, blocks, commands, nearby, private_keys, shapes
from recorder.redaction.code import STATEMENT
from recorder.redaction.lazy import lazy, read
from recorder.redaction.names import LONGEST_NAME, is_secret_name
from recorder.redaction.values import SecretSpan
from recorder.redaction.views import following, line_at, preceding

_OVERLAP = 512
_SMALL = 2048
_MAX_HARMLESS = 8
# An escaped ASCII character or a colour can hide a cue or a known secret. The rest are for the
# walk: a file in base64, a JSON Web Key and a browser's form field.
_DISGUISE = rb'\\u00(?:[2-7]|1[bB])|\x1b|"blob\\*"|"base64\\*"|"kty\\*"|textbox \\"'
_WORD = lazy(rb"\w{0,60}+")
_HALF = lazy(rb'A[KS]IA|[^"\n]{0,200}+" -> ')  # the id of an AWS key; a plan's old value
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
    blocks.KUBERNETES_CUE: blocks.in_kubernetes_secret,
    commands.CUE: commands.in_command,
    private_keys.CUE: private_keys.in_key,
    shapes.URL_CUE: shapes.in_userinfo,
    **shapes.FINDERS,
    _base64_cue(): _in_base64,
    nearby.CUE: nearby.after_hint,
}
_IN_ORDER = list(_FINDERS.values())
_ANY_CUE = b"|".join([*list(_FINDERS)[:-1], nearby.SOUGHT])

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


def _next_cue(data: bytes | bytearray, at: int) -> int | None:
    """Windows start small, so that no text can make each of many searches read all the rest."""
    search, end = _search(), at + 4 * _SMALL
    while at < len(data):
        found = search(data, at, end + _OVERLAP)
        if found and (cue := int(found.span()[0])) < end:
            return cue
        at, end = end, end + 4 * (end - at)
    return None


def may_hold_secret(body: bytes) -> bool:
    if len(body) < _SMALL and not _matcher(False)(body.replace(b'"progressToken"', b"")):
        return False
    for _ in range(_MAX_HARMLESS):
        if (cue := _next_cue(body, 0)) is None:
            return False
        # A table has the same harmless names, such as `input_tokens`, in every row.
        start = body.rfind(b'"', max(0, cue - LONGEST_NAME), cue)
        field = read(_FIELD(), body, start) if start >= 0 else b""
        if start + len(field) <= cue or is_secret_name(field.decode().strip('"\\:')):
            return True
        body = body[start:].replace(field, b'"":')
    return True


def find_secrets(data: bytes, only_in_urls: bool = False) -> list[SecretSpan]:
    """The secrets in some text that show by their shape or by the name they are given to."""
    spans: list[SecretSpan] = []
    unread = bytearray(data)  # what is found is blanked, so that it has no cues
    read_to: dict[shapes.Finder, int] = {}
    at = 0
    while (cue := _next_cue(unread, at)) is not None:
        at = cue + 1
        if STATEMENT().match(data, cue):
            continue
        count = len(spans)
        for index in sorted(_matcher(True)(data[cue : cue + _OVERLAP]) or ()):
            find = _IN_ORDER[index]
            if find is nearby.after_hint:  # only if the name has no value yet, or half of one
                is_done = len(spans) > count and not _HALF().match(data, spans[-1].start)
                read_to[find] = cue + is_done
            if cue < read_to.get(find, 0) or (only_in_urls and not _is_in_url(find, data, cue)):
                continue
            read_to[find] = cue + len(read(_WORD(), data, cue))  # a name may have several cues
            for span in filter(None, find(data, cue)):
                start, end, secret = span
                if find is not assignments.assigned:  # a block may have other names within it
                    read_to[find] = end
                if secret and secret.find(PLACEHOLDER_START) < 0:
                    spans.append(span)
                    unread[start:end] = bytes(end - start)
    return spans


def _is_in_url(find: shapes.Finder, data: bytes, cue: int) -> bool:
    before = data[max(0, cue - LONGEST_NAME) : cue + 1].rstrip(_BASE64_BYTES + b"_-")
    is_parameter = find is assignments.assigned and before.endswith((b"?", b"&"))
    return is_parameter or find is shapes.in_userinfo
