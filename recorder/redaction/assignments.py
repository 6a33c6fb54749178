"""Values given to secret names in free text: `.env` lines, YAML, headers, queries, commands.

The same characters can be source code (`token = next(tokens)`) or prose, and recordings become
mocks, so an unquoted value is hidden only where its look or its place says that it is a literal.
"""

import re
from contextlib import suppress

from recorder.protocol import wire
from recorder.redaction.lazy import lazy
from recorder.redaction.names import (
    LONGEST_NAME,
    is_password_name,
    is_secret_name,
    is_vague_name,
)
from recorder.redaction.values import (
    PLACEHOLDER_BYTES,
    RANDOM,
    SCHEME,
    SecretSpan,
    looks_random,
    secret_in,
    to_bytes,
)

QUERY_CUES = (b"sig=", b"signature=")

_NAME_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
_NAME_END = lazy(rb"[\w-]{0,30}+")
_ESCAPE = lazy(rb"u[0-9a-fA-F]{4}|[nrtbf]")
_QUERY_SECRET = lazy(rb"(?i)(?<=[?&])(?:key|sig|[a-z-]{0,10}signature)=[\w%+/.-]{12}")
# What joins a name to its value: a `value:` field of the same pair, a sign (after any type
# annotation), the end of an XML tag, or the blank after an option.
_LINK = lazy(
    rb"""(?x)
    (?P<closed>\\{0,7}["']\]?)?
    (?: (?P<pair> ,?(?:\s|\\[nr]){1,80}+|, ) \\{0,7}["']?[Vv]alue\\{0,7}["']?\ ?[:=]\ ?
      | (?: :\ ?(?:str|string|&str) (?=\ ?=) )?
        (?P<sign> [ \t]{0,40}+ (?: => | :?=(?!=) | :(?!:) ) [ \t]{0,40}+ )
      | (?P<tag> > ) (?=[^<\n]{1,500}+</)
      | (?P<blank> \ | (?<=["']),\ ?(?=\\{0,7}["']) )
    )
    (?: [bru]? (?P<quote> \\{0,7}["'] ) )?"""
)
_QUOTED = {
    b'"': lazy(rb'(?:[^"\\\n]++|\\.)*+'),
    b"'": lazy(rb"(?:[^'\\\n]++|\\.)*+"),
}
_ESCAPED_QUOTED = lazy(rb"""(?:[^"\\\n]++|\\++[^"'\n])*+""")
_BETWEEN_STRINGS = lazy(rb"[\s,);]|\+.*\+$|\.\w+\(")
_TOKEN_LIKE = lazy(rb"(?:\w+ )?(?=.*\d|.*-.*-|.{20})(?=.*[A-Za-z])[A-Za-z0-9][\w+/=.:|~-]{7,}")
_DOTTED = lazy(rb"[a-z-]++(?:[._]++[a-z-]++)++|[A-Z]++(?:_[A-Z]++)++")
_SCHEME = lazy(SCHEME)
_DIGITS = lazy(rb"\d{4,}+")
_ELEMENT = lazy(rb"[^<\n]*+")
_LINE = lazy(rb"""(?:[^\r\n"'\\]|(?<==)"[^\s"]*+"|\\(?![nr"'\\]))*+""")
_PARAMETER = lazy(rb"""[^\s"'\\&#<>`)]*+""")
_SETTING = lazy(rb"""[^\s"'\\;]*+""")
_WORD = lazy(rb"""(?:[^\s"'`\\\x1b]++|["'`](?=\w)|\\(?![nrt"'\\]))*+""")
_LINE_END = lazy(rb"""[ \t]{0,40}+(?:$|[\r\n#"']|\\+[nr"])""")
# A variable, attribute, call, generic type, path or the start of some other syntax.
_EXPRESSION = lazy(
    rb"""(?x) [-!&*@$]{0,2} [A-Za-z_][\w$]*+
        (?: (?:\??\.|::|->) [A-Za-z_$\#][\w$]*+ )*+ (?: [(\[<{] | (?<=\w)[?!]?[,;:)\]}] | $ )
    | ![01]\b | [(\[{<|>/\\$%] (?![\w/+@!#$%^&*=-]{8,}$)"""
)
# Code even after `NAME=`: a call, an index, minified code, a substitution or a bracket.
_CALL = lazy(
    rb"""(?x) [A-Za-z_][\w.]*+ [(\[] (?: $ | (?:[a-z_][a-z_.\d]*+)?(?:[,)\](="']|$) )
    | \w{1,2} (?: \}\) | \]= | ,[A-Za-z_.]{4,}+[:=] )
    | \$[({] | [(\[{<] (?![^\s)\]}>]{8,}$)"""
)
_TEST_NAME = lazy(rb"[Tt]est(?:s?[_/]|[A-Z][a-z])|_test|::|\w/\w|\.(?:sh|py|[jt]sx?|c|t|test)$")
_VERDICT = lazy(rb"(?i:fail)|SKIP|PASS:|--- $")
_TYPE = lazy(
    rb"(?i:str|string|bytes|int|integer|number|bool|boolean|any|unknown|object|text|varchar|char"
    rb"|required|optional|password|token|await|new)|(?:[A-Z]?[a-z]+)(?:[A-Z][a-z]+)+|[A-Z]+_[A-Z_]+"
)
# How much of a value is read to judge it. The bound keeps the scan linear.
_GLANCE = 200


def secret_name_at(data: bytes, cue: int) -> tuple[int, int] | None:
    """The bounds of the name around a cue, if it is a secret one."""
    before = data[max(0, cue - LONGEST_NAME) : cue]
    start = cue - len(before) + len(before.rstrip(_NAME_BYTES))
    if data[start - 1 : start] == b"\\" and (escape := _ESCAPE().match(data, start, cue)):
        start = escape.end()
    end = cue + len(_read(_NAME_END(), data, cue))
    if is_secret_name(data[start:end].decode()) or _QUERY_SECRET().match(data, start):
        return start, end
    # ODBC spells a password like the shell's working directory.
    return (start, end) if data[start - 1 : end] == b";PWD" else None


def assigned_value(data: bytes, start: int, end: int) -> SecretSpan | None:
    """The secret that the text gives to the name at `start:end`, if it gives one."""
    link = _LINK().match(data, end)
    if link is None:
        return None
    name, at = data[start:end].decode(), link.end()
    is_option = name.startswith("--")
    if link["blank"] and not (is_option or (name == "PASSWORD" and link["quote"] == b"'")):
        return None
    if (link["blank"] and data.startswith(b"-", at)) or (link["tag"] and link["closed"]):
        return None  # the next option, or the end of `<td class="pass">`
    if name.lower() == "pass" and not link["quote"] and _is_verdict(data, start, at):
        return None
    if link["quote"]:
        return _quoted(data, name, at, link["quote"], is_data=bool(link["closed"]))
    if link["tag"]:
        return _span(name, at, _read(_ELEMENT(), data, at))
    if link["closed"] and not link["pair"]:
        return _span(name, at, _read(_DIGITS(), data, at)) if is_password_name(name) else None
    return _unquoted(data, name, at, data[start - 1 : start], link["sign"] or b" ")


def _is_verdict(data: bytes, start: int, at: int) -> bool:
    """Whether the `PASS` at `start` is a test runner's, with a test or a count after it."""
    word = _read(_WORD(), data, at, _GLANCE).rstrip(b",;}")
    is_report = any(
        _VERDICT().search(data, *near) for near in ((max(0, start - 80), start), (at, at + 160))
    )
    if word.isdigit():
        return is_report and len(word) < 6
    if not data.startswith(b"PASS:", start):
        return False
    return bool(is_report or _TEST_NAME().search(word)) and not looks_random(word)


def _quoted(data: bytes, name: str, at: int, quote: bytes, is_data: bool) -> SecretSpan | None:
    value = _read(_QUOTED.get(quote, _ESCAPED_QUOTED)(), data, at)
    if not is_data:
        # In `input("Password: ")` the quote ends a string; in a lexer, `token = "("` is no secret.
        if _BETWEEN_STRINGS().match(value):
            return None
        if is_vague_name(name) and (
            _DOTTED().fullmatch(value) or not _TOKEN_LIKE().fullmatch(value)
        ):
            return None
    span = _span(name, at, value)
    if span is None or b"\\" not in span.secret:
        return span
    secret = span.secret
    with suppress(ValueError):
        for _ in range(len(quote).bit_length()):
            secret = to_bytes(wire.load(b'"%b"' % secret))
    return span._replace(secret=secret)


def _unquoted(data: bytes, name: str, at: int, before: bytes, sign: bytes) -> SecretSpan | None:
    lowered = name.lower()
    if sign == b"=" and before in (b"?", b"&"):
        return _span(name, at, _read(_PARAMETER(), data, at))
    if sign == b"=" and before == b";":
        return _span(name, at, _read(_SETTING(), data, at))
    if scheme := _SCHEME().match(data, at):
        at = scheme.end()
    glance = _read(_WORD(), data, at, _GLANCE)
    word = glance.rstrip(b",;")
    if not word or _CALL().match(word):
        return None
    if lowered.endswith("cookie") and b"=" in word and b":" in sign:
        return _span(name, at, _read(_LINE(), data, at))
    if name.startswith("--"):
        # Help text reads `--token TOKEN`, and prose reads `--token is required`.
        is_literal = sign == b"=" or not word.replace(b"_", b"").rstrip(b".]").isalpha()
        is_literal = is_literal and not word.startswith(b"-")
    elif sign == b"=" and name.isupper():
        is_literal = True
    else:
        ends_line = word == glance and _LINE_END().match(data, at + len(word)) is not None
        is_literal = _is_literal(name, sign, word, ends_line, is_listed=word != glance)
    if not is_literal or PLACEHOLDER_BYTES().search(glance):
        return None
    whole = _LINE() if lowered.endswith("passphrase") else _WORD()
    return _span(name, at, _read(whole, data, at).rstrip(b",;"))


def _is_literal(name: str, sign: bytes, word: bytes, ends_line: bool, is_listed: bool) -> bool:
    """Whether the unquoted `word` is a value, and not a variable, a type or a word of prose."""
    is_password = is_password_name(name)
    if not _EXPRESSION().match(word):
        has_digit = any(digit in word for digit in b"0123456789")
        if is_password:
            return has_digit or (len(word) > 3 and (ends_line or sign == b"="))
        return len(word) >= 8 and (has_digit or (ends_line and name.lower() != "token"))
    if len(word) >= 8 and RANDOM().search(word) and not word.endswith(b"PrivateKey"):
        return True
    # What is left could be a variable or a type, so only its place can tell.
    if is_listed or not word.replace(b"_", b"").isalnum() or _TYPE().fullmatch(word):
        return False
    if word.lower().strip(b"_") == name.lower().encode().strip(b"_"):
        return False
    if word[-1:].isdigit() and (is_password or len(word) >= 8):
        return True
    if not is_password and (len(word) < 16 or b"_" in word):
        return False
    return sign == b"=" or (ends_line and b"=" not in sign and sign != b":")


def _read(pattern: re.Pattern[bytes], data: bytes, at: int, limit: int | None = None) -> bytes:
    match = pattern.match(data, at, at + limit if limit else len(data))
    return match[0] if match else b""


def _span(name: str, at: int, value: bytes) -> SecretSpan | None:
    span = secret_in(name, value)
    if span is None:
        return None
    return SecretSpan(at + span.start, at + span.end, span.secret)
