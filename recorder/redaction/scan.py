"""The scan: one pass of an automaton over the text for cues, and a closer look only at those.

A cue is a pattern for RE2, which never backtracks. It fits the text both as it is and escaped in
JSON, so `may_hold_secret` reads a message as it came. That may be wrong only one way: when it says
no, parsing would find nothing.
"""

from base64 import b64decode, b64encode
from binascii import hexlify, unhexlify
from collections.abc import Iterator
from heapq import merge
from itertools import islice, takewhile

import re2

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction import (
    assignments,
    blocks,
    commands,
    disguises,
    private_keys,
    shapes,
    sketches,
    unnamed,
)
from recorder.redaction.assignments import STATEMENT
from recorder.redaction.identifiers import without_identifiers
from recorder.redaction.lazy import LONGEST_CUE, Cues, lazy, read
from recorder.redaction.names import LONGEST_NAME, NAME_CUE, is_noise, is_secret_name, name_at
from recorder.redaction.values import SecretSpan
from recorder.redaction.views import following, line_at, preceding

_SMALL = 2048
_MAX_HARMLESS = 8
# The rest are for the walk: media or a file in base64, a JSON Web Key and a form field.
_DISGUISE = disguises.CUE + rb'|"blob\\*"|"base64\\*"|"data": ?"\w{4}|"kty\\*"|textbox \\"'
_WORD = lazy(rb"\w{0,60}+")
_LINE_BREAK = lazy(rb"\n|\\n")
_FIELD = lazy(rb'"[A-Za-z_]++\\*+":')
_BASE64_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/"
_BASE64 = lazy(rb"[A-Za-z0-9+/]*+=*+")
_HEX = lazy(rb"(?:0?x)?((?:[\dA-Fa-f]{2}){12,}+)")


def decoded_text(encoded: bytes) -> bytes | None:
    """The text that this base64 stands for, if it stands for any."""
    try:
        text = b64decode(encoded + b"==")
        text.decode()
    except ValueError:
        return None
    return None if b"\0" in text else text


def _encoded_cue() -> bytes:
    """Halves of secret words, so that a line break leaves one whole. Base64 has three offsets."""
    halves = [b"pass", b"word", b"secr", b"cret", b"toke", b"oken", b"_key", b"te k"]
    halves += [b"auth", b"ikey", b"-key"]
    halves += [*map(bytes.upper, halves), b"Pass", b"Secr", b"Toke", b"Auth", b"iKey", b"-Key"]
    in_base64 = (
        b64encode(bytes(offset) + half)[(0, 2, 3)[offset] : (5, 6, 8)[offset]]
        for half in halves
        for offset in range(3)
    )
    return b"|".join([*map(re2.escape, in_base64), b"(?i:%b)" % b"|".join(map(hexlify, halves))])


def _in_encoded(data: bytes, cue: int) -> Iterator[SecretSpan]:
    """Base64 or hex that holds a secret, a line at a time, then where it ends."""
    line = line_at(data, cue)
    start = line.text + len(data[line.text : cue].rstrip(_BASE64_BYTES))
    runs = [(start, start + len(read(_BASE64(), data, start)))]
    if runs[0] == (line.text, line.end):
        for lines in (islice(preceding(data, line), 1), following(data, line)):
            whole = takewhile(lambda line: _BASE64().fullmatch(data, line.text, line.end), lines)
            runs += ((each.text, each.end) for each in whole if each.text < each.end)
    runs.sort()
    encoded = b"".join(data[start:end] for start, end in runs)
    in_hex = _HEX().match(encoded)
    text = unhexlify(in_hex[1]) if in_hex else decoded_text(encoded)
    if text and find_secrets(text):
        yield from (SecretSpan(start, end, data[start:end]) for start, end in runs)
    yield SecretSpan(runs[-1][1], runs[-1][1], b"")


_BY_NAME: dict[bytes, shapes.Finder] = {
    NAME_CUE + blocks.AFTER_HEADING: blocks.in_column,
    b"%b(?:%b)|%b"
    % (NAME_CUE, assignments.AFTER_NAME, assignments.OTHER_CUES): assignments.assigned,
}
_FINDERS: dict[bytes, shapes.Finder] = {
    blocks.KUBERNETES_CUE: blocks.in_kubernetes_secret,
    commands.CUE: commands.in_command,
    private_keys.CUE: private_keys.in_key,
    private_keys.BARE_CUE: private_keys.in_bare_key,
    shapes.URL_CUE: shapes.in_userinfo,
    unnamed.PHRASE_CUE: unnamed.in_phrase,
    **shapes.FINDERS,
    _encoded_cue(): _in_encoded,
}
_IN_ORDER = [*_BY_NAME.values(), *_FINDERS.values()]
_EACH_CUE = Cues(*_BY_NAME, *_FINDERS)
# RE2 builds an automaton's states as it meets them, and each costs more the more patterns it has.
# On varied text, these two cost half of what one for both would. The first spells the names once.
_NAMED = b"%b(?:%b|%b)" % (NAME_CUE, blocks.AFTER_HEADING, assignments.AFTER_NAME)
_NAMES, _SHAPES = Cues(_NAMED, assignments.OTHER_CUES), Cues(*_FINDERS, _DISGUISE)
_SKETCHES = Cues(*sketches.SKETCHES)
# Rows of JSON repeat themselves, so one automaton reads them in one pass with few states.
_ANYTHING = Cues(_NAMED, assignments.OTHER_CUES, *_FINDERS, _DISGUISE, *sketches.LED_SKETCHES)


def may_hold_secret(body: bytes) -> bool:
    if len(body) >= _SMALL:
        if not _LINE_BREAK().search(body, 0, _SMALL) and _ANYTHING.next(body, 0) is None:
            return False
        return _has_real_name(body) or bool(_SHAPES.next(body, 0)) or unnamed.may_have_secret(body)
    return (
        (_NAMES.occur_in(body.replace(b'"progressToken"', b"")) and _has_real_name(body))
        or _SHAPES.occur_in(body)
        or (_SKETCHES.occur_in(body) and unnamed.may_have_secret(body))
    )


def _has_real_name(body: bytes) -> bool:
    at = 0
    for _ in range(_MAX_HARMLESS):
        if (cue := next(_starts(_NAMES, body, at), None)) is None:
            return False
        # A table has the same harmless names, such as `input_tokens`, in every row.
        start = body.rfind(b'"', max(0, cue - LONGEST_NAME), cue)
        field = read(_FIELD(), body, start) if start >= 0 else b""
        if start + len(field) > cue and _is_harmless(field.decode().strip('"\\:')):
            body, at = body[start:].replace(field, b'"":'), 0
        elif STATEMENT().match(body, cue) or is_noise(name_at(body, cue)[0]):
            at = cue + 1
        else:
            break
    return True


def _starts(cues: Cues, data: bytes | bytearray, at: int = 0) -> Iterator[int]:
    while found := cues.next(data, at):
        yield found[0]
        at = found[0] + 1


def _is_harmless(field: str) -> bool:
    return field != "key" and not is_secret_name(field)


def find_secrets(data: bytes, only_in_urls: bool = False) -> list[SecretSpan]:
    """The secrets in some text that show by their shape or by the name they are given to."""
    spans: list[SecretSpan] = []
    unread = bytearray(data)  # what is found is blanked, so that it has no cues
    read_to: dict[shapes.Finder, int] = {}
    present = (each for each in (_NAMES, _SHAPES) if len(data) >= _SMALL or each.occur_in(data))
    for cue in merge(*(_starts(each, unread) for each in present)):
        if not unread[cue] or STATEMENT().match(data, cue):
            continue
        for index in sorted(_EACH_CUE.starting(data[cue : cue + LONGEST_CUE]) or ()):
            find = _IN_ORDER[index]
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
    if only_in_urls:
        return spans
    spans += private_keys.in_excerpt(data)
    return without_identifiers(data, spans, unnamed.find(bytes(unread)))


def _is_in_url(find: shapes.Finder, data: bytes, cue: int) -> bool:
    before = data[max(0, cue - LONGEST_NAME) : cue + 1].rstrip(_BASE64_BYTES + b"_-")
    is_parameter = find is assignments.assigned and before.endswith((b"?", b"&"))
    return is_parameter or find is shapes.in_userinfo
