"""What can be said of a word and its surroundings, in any syntax. `evidence` weighs these clues."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress

from recorder.redaction.lazy import Cues, lazy, read
from recorder.redaction.names import FOREIGN_CUE, is_public_name, suspicion
from recorder.redaction.randomness import is_odd, surprise
from recorder.redaction.views import line_at

REACH = 200
"""How far from a word a hint counts."""
HINTS = {
    "password": FOREIGN_CUE
    + rb"|(?i:pass(?:w|phrase|code)|(?:\b|_)psk|identified by|community|securestring|wi-?fi|wpa"
    rb"|pw[d_]|\bpw\b|\bmdp\b|p/w|sandi|[^\symr]pass\b|\wpw\b|[_-]p(?:ass|w))|Pass|PASS"
    rb"|pass(?:[:=4]| show| is)|(?:and|admin|root) pass",
    "secret": rb"(?i:secret|\bcred(?:s|ential)|bearer|vault|licen[cs]e|private|sensitive"
    rb"|(?:recovery|backup) code)|Crede",
    "token": rb"(?i:token|cookie|jwt|jeton|session)",
    "key": "(?i:key|ssel\\b|chave|sleutel)|clé|키|キー|ключ".encode(),
    "cipher": rb"(?i:hmac|fernet|crypt|salt|pepper|seed|otp|aes|cipher|\bsign|protect)",
    "login": rb"(?i:auth(?:[^o]|ori[sz]|$)|(?:log(?:ging)?|sign) ?[io]n\b"
    rb"|connect|bind|kinit|unlock)",
    "user": rb"(?i:user|admin|root|account)",
    "service": rb"(?i:client|api|sql|ldap|smtp|ftp|ssh|snmp|redis|mongo|sdk|hook|rtmp|jdbc|vpn)",
    "option": rb""" [-/](?:[aPpwkt]|[agrx]p)[ "':]""",
    "id": rb"(?i:(?:\b|_)(?:id|[gu]uid|etag|ref|rev)s?\b|commit|\bgit |sha-?\d|md5|hash|sum\b"
    rb"|digest|integrity|fingerprint|version|request|trace|nonce|cursor|page|cache)|[a-z]I[dD]s?\b",
    "public": rb"(?i:pub(?:lic|key|lishable)|\.pub|certificate|ssh-(?:rsa|ed)|base64|b64)",
    "look-up": rb"(?i:\b(?:get|find|fetch|retrieve|delete|describe|list|parse|assert|expect))",
    "url": rb"://",
    "source": rb"\b(?:def|class|import|return|const|let|var|func|function|if|else|self|this|my)[ .]"
    rb'|\)[;:,]?\s*(?:\{|$|\n)|"""|:param |#(?:include|define)|->|=> ',
}
"""Families of words, so that what is learned of one word holds for the rest."""
_FAMILIES, _HINTS = list(HINTS), Cues(*HINTS.values())

_WORDS = lazy(r"[A-Z]++(?![a-z])|[A-Z]?[a-z]++")
_KINDS = lazy(r"(?P<w>[a-z]++)|(?P<W>[A-Z][a-z]++)|(?P<A>[A-Z]++)|(?P<N>\d++)")
_LABEL_BACKWARDS = lazy(r"(\W*+)([\w-]*+)")
_CALL_BACKWARDS = lazy(r"(?:[^()]++|\)[^()]*+\()*+\([ !]?(\w++)")
# Signs that no language has, or not in that order.
_ODD_SIGNS = lazy(
    r"""(?x) [)\]}]\w | [\\~^|\#] | \w[@$!%?]\w | (?<![\w.])\d++[A-Za-z] | [.,;:=(<][.,;%*/+] | ;.
    | \w["{}]\w | [(\[{<][)\]}>](?<!\(\))(?<!\[\])(?<!\{\}) | \.[^\w\s] | [%&+/@$!?][^\w\s]"""
)
_IN_ORDER = lazy(r"(?i)abcd|bcdef|klmno|vwxy|23456|(.)\1{3}")
_TRAIL = lazy(r"\W{0,3}")
_NOISE = lazy(r"\d[A-Za-z\d+/]{20}")
_RANDOM_ID = lazy(rb"\b(?=\w{16})(?:[A-Za-z]++\d++){2,}+[A-Za-z]*+")
_NAME, _AFTER_NAME = lazy(rb"[A-Za-z_]\w++"), lazy(rb"[(,).\[]|:? ?=|: ")
_SCOPE = 1500
_OF_SOURCE, _COMMENT = (b")\n", b");\n", b"):\n", b"return "), lazy(r"# |// |/\*|^\* ")
_SIZES = ("0", "1", "2", "8", "16", "32", "64", "128", "256", "384", "512", "509")
# One sign for all quotes, for blanks, for a secret that is blanked, and for all that is not ASCII.
_ALIKE = bytes.maketrans(b"'`\t\r\0" + bytes(range(128, 256)), b'""  *' + b"~" * 128)


def in_spelling(data: bytes) -> Iterator[str]:
    word, bits = _plain(data[:100]), surprise(data) / min(len(data), 100)
    shape, parts = _shape(word), _words(word)
    yield from ("any word", f"starts {shape[:3]}", f"ends {shape[-2:]}")
    yield from (f"has {kind}" for kind in shape)
    yield from (
        f"length {n}+" for n in (4, 6, 8, 10, 12, 14, 16, 20, 24, 32, 44, 65) if len(data) >= n
    )
    yield from (f"surprise {n}+" for n in (-1, -0.5, 0, 0.4, 0.8, 1.2, 1.6, 2) if bits >= n)
    yield from (f"{n}+ of {sign}" for sign in "_-./" for n in (2, 4) if word.count(sign) >= n)
    spoken = (
        []
        if bits > 1.2
        else [part for part in parts if len(part) > 3 and surprise(part.encode()) < 0]
    )
    share = 100 * sum(map(len, spoken)) // len(word)
    yield from (f"{n}% in words" for n in (20, 40, 60, 80) if share >= n)
    if bits < 0.8:
        yield from (f"spells {part}" for part in parts if len(part) > 1)
        yield from (f"joins {shape[at : at + 3]}" for at in range(min(len(shape) - 2, 12)))
    yield from (f"{n}+ odd signs" for n in range(1, min(odd_signs(data), 4) + 1))
    yield from (f"{n}% changes" for n in (30, 50, 70) if 100 * len(shape) >= n * len(word) >= n * 9)
    if len(shape) <= 6:
        yield f"like {shape}"
    if word.isalnum() and len(data) in (32, 40, 64):
        yield f"length {len(data)}"
    if digits := word[len(word.rstrip("0123456789")) :]:
        yield f"ends in {min(len(digits), 5)} digits"
        if digits in _SIZES:
            yield f"ends in {digits}"
    if _IN_ORDER().search(word):
        yield "in order"
    with suppress(ValueError):
        text = b64decode(data[:100] + b"==")
        if len(text) > 5 and text.decode("ascii").replace("\n", "").isprintable():
            yield "base64 of noise" if is_odd(text) and b" " not in text else "base64 of words"


def odd_signs(word: bytes) -> int:
    return len(_ODD_SIGNS().findall(_plain(word[:100])))


def in_surroundings(data: bytes, start: int, end: int) -> Iterator[str]:
    line, reach = line_at(data, start + 1), max(0, start - REACH)
    before, after = data[max(line.text, reach) : start], data[end : min(line.end, end + 80)]
    *higher, above = data[reach : max(reach, line.start - 1)].rsplit(b"\n", 3)[-3:]
    left, right = _plain(before), _plain(after)
    lead, label = (part[::-1] for part in _groups(_LABEL_BACKWARDS(), left[::-1]))
    stance = _stance(label, lead, right)
    places = {
        "in label": label.encode(),
        "near": before[-24:],
        "before": before,
        "after": after,
        "above": above,
        "higher": b"\n".join(higher),
        "below": data[line.end : min(line.end + 80, end + REACH)],
    }
    for place, text in places.items():
        for index in _hints_in(text):
            yield from (f"{_FAMILIES[index]} {place}", f"{_FAMILIES[index]} {place}, {stance}")
    level = suspicion(label)
    name = "public" if not level and is_public_name(label) else level.name.lower()
    yield from (stance, f"{name} name, {stance}", f"label like {_shape(label)[:4]}, {stance}")
    yield from _signs_around(lead, right)
    yield from _words_around(left, right, "" if label else _plain(above))
    if line.indent > 1:
        yield f"indented, {stance}"
    if data.startswith(b" " * (line.indent + 2), line.end + 1) and not right:
        yield f"block below <{_shape(_plain(data[end - 1 : end]))}>"
    width = line.end - line.start
    if len(above) == width or data[line.end + 1 : line.end + width + 2].find(b"\n") == width:
        yield f"in a list, {stance}"
    row = left + right
    if "," in row and ", " not in row and row.count(",") == above.count(b","):
        yield "row of a table"
    if _NOISE().search(_plain(above)):
        yield f"noise above, {stance}"


def _hints_in(text: bytes) -> list[int]:
    """A random id has one now and then, by chance."""
    found = text and _HINTS.occurring(text)
    if found and (words := _RANDOM_ID().sub(b"", text)) != text:
        found = _HINTS.occurring(words)
    return found or []


def _stance(label: str, lead: str, right: str) -> str:
    """How a word stands in its line, given the word before it and the signs between the two."""
    if not label:
        return "first" if right.strip('",;) ') else "alone"
    if "=" in lead or ":" in lead:
        return "assigned"
    return {'"': "quoted", " ": "spaced"}.get(lead[-1:], "joined")


def _signs_around(lead: str, right: str) -> Iterator[str]:
    trail = _groups(_TRAIL(), right)[0]
    trail += "$" * (trail == right)
    yield from (f"lead <{lead[-4:]}>", f"lead ends <{lead[-1:]}>", f"trail <{trail}>")
    yield from (f"trail starts <{trail[:1]}>", f"between <{lead[-1:]}{trail[:1]}>")


def _words_around(left: str, right: str, above: str) -> Iterator[str]:
    words = _words(left[-80:])
    yield from (f"word -{n} {word}" for n, word in zip((1, 2), reversed(words), strict=False))
    yield f"words {' '.join(words[-2:])}"
    yield from (f"word before {word}" for word in words[-8:])
    yield from (f"word after {word}" for word in _words(right[:40])[:3])
    yield f"{min(len(left.split()), 4)} before and {min(len(right.split()), 3)} after"
    if len(left) + len(right) > 150:
        yield "long line" if (left + right).count(" ") > 8 else "dense line"
    if call := _CALL_BACKWARDS().match(left[::-1]):
        yield from ("in call", *(f"call {word}" for word in _words(call[1][::-1])))
    if above:
        yield from (f"above ends <{above[-1]}>", *(f"word above {w}" for w in _words(above)[-4:]))


def in_scope(data: bytes, start: int, end: int) -> Iterator[str]:
    """Source code has its data in strings and comments, and uses its names more than once."""
    left = _plain(data[max(line_at(data, start + 1).text, start - REACH) : start])
    around = data[max(0, start - _SCOPE) : start] + data[end : end + _SCOPE]
    is_bare = '"' not in left and not _COMMENT().search(left)
    statements = sum(map(around.count, _OF_SOURCE))
    yield from (
        f"{n}+ statements, {'bare' if is_bare else 'in text'}" for n in (3, 8) if statements >= n
    )
    name = read(_NAME(), data, start, end - start)
    if name and any(map(_AFTER_NAME().match, around.split(name, 8)[1:])):
        yield "used as a name"


def _groups(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    found = pattern.match(text)
    return (found.groups() or (found[0],)) if found else ()


def _plain(text: bytes) -> str:
    return text.translate(_ALIKE).decode()


def _words(text: str) -> list[str]:
    return " ".join(_WORDS().findall(text)).lower().split()


def _shape(word: str) -> str:
    """`Falcon_1992!` is `W_N!`: one sign for each word, run of capitals and number."""
    return _KINDS().sub(lambda run: run.lastgroup or "", word)
