"""Values given to secret names in free text: `.env` lines, YAML, XML, headers, queries, logs.

Some syntax leaves no doubt, as in `password = "X"` and `PASSWORD=X`. Other text may as well be
source code (`token = next(tokens)`) or prose, so `evidence` judges its value.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from recorder.protocol import wire
from recorder.redaction import blocks, evidence
from recorder.redaction.clues import odd_signs
from recorder.redaction.lazy import lazy, read
from recorder.redaction.names import (
    FOREIGN_CUE,
    NAME_BYTES,
    Suspicion,
    is_password_name,
    is_pin_name,
    name_at,
    suspicion,
)
from recorder.redaction.randomness import is_generated, is_odd, surprise
from recorder.redaction.values import SCHEME, SecretSpan, is_phrase, secret_in, to_bytes
from recorder.redaction.views import MARGIN, line_at

_BLANK, _BREAK = rb"(?: |\t|\\+t)", rb"(?:[\r\n]|\\+[rn])"
_CELL = rb"\| [^\d]|\| \d+[^x]|\xe2\x94\x82|\\u2502"
AFTER_NAME = b"|".join(
    (
        rb"""\\*["'`]|\*\*|[<>]|\[\d*\]| <-| \[\w+=|%(?:5D|3D|22)|&quot;|&#(?:3[49]|x27);""",
        rb"""(?: [\w:-]+=|\(|,? +|, <<| ===? )[bruNf@]?\\*["']""",
        rb" ?\}?\)\.fill| \{| --value | /[td] | +REG_SZ",
        rb"(?: string| As String|\])?%b*(?::|=[^=]|==\S|\?=|%b)" % (_BLANK, _CELL),
        rb"""%b+(?:[^\n\\]|\\+[t"])*?(?:[Vv]alue|default|[Tt]ype|scope)\\*"? *[:=]""" % _BREAK,
        rb"""%b+(?:[0-7] )?\S{6,} *(?:$|[#;]|\\*"|//|%b)""" % (_BLANK, _BREAK),
    )
)
"""Each link of `_LINK` in outline, for the scan."""
OTHER_CUES = b"|".join(
    (
        rb"-[a-z]*(?i:token|secret|pass|pw|key|pat|auth|cred|psk)[\w-]* +[^\s-]",
        rb"""(?:%b)\\*["']? *[:=]""" % FOREIGN_CUE,
        rb"""(?i:key)[12]?\\*["']? *[:=] *\\*["']?[\w+/-]*\d[\w+/-]*[A-Za-z][\w+/-]{4}""",
        rb"""sensitive\\*": ?true|tokens\\*"?: *(?:[\[\n\r]|\\)""",
        rb"""(?i:(?:pin|otp|cv[cv]2?)(?:.?code)?)\\*["']? *[:=] *\\*["']?\d{3}""",
        rb"[?&](?i:sig|code|appid|[a-z-]*signature)=[\w%+/.-]{12}",
    )
)
STATEMENT = lazy(
    rb"""(?x) (?<=[\ :]\ )pass(?:\n|\\n|\ \ ?\#)
    | (?:(?<=if\ )|(?<=not\ )|(?<=\ in\ ))[a-z_]++:(?:\n|\\n)
    | \w{1,80}+ \ ?={1,2}\ ? (?:None|True|False|''|'\W')(?:[,):]\s|\n|\\n|[,):]\\n|\)[,:)])
    | (?<=[{,])token:"[a-z@.$-]{0,40}+\d?"[,}]
    | \w{1,80}+ (?: (?:\ =\ |:\ |=(?=[a-z_.]++,\\?[\nn]))
             (?: (?:await|new|async|str|string|bool)[ ,;)]
               | (?=[A-Za-z_][a-z_.]{3})(?:[A-Z]?[a-z_.]{3,}+)++
                 (?:[(\[]|[,;)](?=[\s\\):;])|\ [|=]) )
             | ,\ (?![^\n]{0,200}(?:VALUES|values)) | \ ===?\ )
      [^\n"'`\d\\^~\#$%]{0,200}+ (?<=[,;:()\]{]) (?:\n|\\n)"""
)
"""A short cut for the commonest cues in source: from a name to the end of a plain statement."""

# What joins a name to its value.
_LINK = lazy(
    rb"""(?x)
    (?P<closed> \\{0,7}["'`]\]? )? (?: \*\* | \[\d*+\] | \](?=\ =>) )?
    (?: (?P<pair>  # `name: X`, and then `value: Y`
          (?: (?:,|</\w++>)?+ (?:\ [\w:-]++="[^"\n]{0,80}+")*? >? (?:\s|\\[nr]){0,80}?
              (?: \r?\n %(margin)b ["<]?(?i:type|scope|description)"?[:>][^\n]{0,200}+ ){0,2}
            | \ \{ (?:\r?\n[^\n}]{0,200}+){0,4}? )
          (?: \r?\n %(margin)b )?
          (?: \\{0,7}["']? (?:(?:android:)?[Vv]alue|default|with) \\{0,7}["']? \ {0,40}+[:=]\ ?
            | (?P<element> <(?:[Vv]alue|string|td|dd)> ) )
        | (?:\ [-/][a-z-]++\ \w++){0,2} \ (?:--value|/d)\ | \ ++REG_SZ\ ++  # a command
        | (?<=") (?:\r?\n%(margin)b){2} (?=[^\n]++\n%(margin)b-)  # a part of a form
        | \ ?\}?\)\.(?:fill|type|send_?[Kk]eys)\( | (?<=\])["'],\ (?=["'])  # a browser test
        | (?<="); s:\d++:  # PHP's `serialize`
        | (?:\ \[[\w=]++\]){1,4}:\ )  # a browser's snapshot
      | (?P<encoded> (?:%%5D|%%22)++(?:=|%%3[AD])(?:\+|%%2[02])*+ | %%3D | \]=(?![=>])
                    | (?:&quot;|&\#\w++;)?+ [:=]\ ?(?:&quot;|&\#\w++;) )  # in HTML
      | (?: :\ ?(?:&(?:'static\ )?)?(?i:str|string) | \ string | \ As\ String )?
        (?P<sign> [ \t]{0,40}+ (?: => | <-(?=\ ) | [:?]?=(?!=++\s|=\d++\.\d)
                                 | ::(?=\ ) | :(?!:)(?:\*\*)? ) [ \t]{0,40}+ )
      | (?P<tag> (?:\ [\w:]++="[^"\n]{0,200}+"){0,4}> (?:<!\[CDATA\[|\r?\n%(margin)b)? )
        (?=[^<\n]{1,500}+(?:\n%(margin)b)?</)
      | (?P<loose> (?<!["'])\ {1,80}+(?:\|\ (?!["'])|\xe2\x94\x82\ )  # a cell, an argument, a word
        | (?:,\ {0,40}+(?:<<)?|\(|\ ===?\ )(?=\\{0,7}["']) | [ \t]{1,80}+ (?:[0-7]\ )? )
    )
    (?P<opening> (?:[bruNf@]|\(\s*+%(margin)b)? (?P<quote> \\{0,7}(?:'{3}|"{3}|["'`]) )
        (?: (?<="{3}|'{3}) \r?\n %(margin)b )? )?"""
    % {b"margin": MARGIN}
)

# How far a value goes.
_QUOTED = {
    b'"': lazy(rb'(?:[^"\\\n]++|\\.)*+'),
    b"'": lazy(rb"(?:[^'\\\n]++|\\.|'')*+"),
    b"`": lazy(rb"[^`\n]*+"),
}
_ESCAPED_QUOTED = lazy(rb"""(?:[^"\\\n]++|\\++[^"'\n])*+""")
_ELEMENT = lazy(rb"(?:[^<\n\]]++|\](?!\]>))*+")
_ENCODED = lazy(rb"""(?:[^\s"'\\&%<>]++|%(?!2[26]))*+""")
_PARAMETER = lazy(rb"""[^\s"'\\&#<>`)]*+""")
_IN_CONNECTION = lazy(rb"""[^\s"'\\;]*+""")
_DEFAULT = lazy(rb"(?![?+=$]|\d+[:}])[^\s{}]*+(?=\})")
_COOKIES = lazy(rb"""\w[\w.-]*+=(?:[^\r\n"'\\]|(?<==)(["'])[^\s"']*+\1|\\(?![nr"'\\]))*+""")
_PREAMBLE = lazy(SCHEME + rb"(?=\S)|(?:&|!!?)[a-z_-]++ (?=\S)")
_WORD = lazy(rb"""(?:[^\s"'`\\\x1b]++|["'`](?=\w)|\\(?![nrt"'\\]))*+""")
_WHOLE_WORD = lazy(rb"[^\s\x1b]*+")
_WORDS = lazy(rb"[\w ]++(?=\r?\n|\Z)")
_LAST_WORD = lazy(rb"\S{8,198}+(?= *+(?:[\r\n#]|//|$))")
_GLANCE = 200
"""How much of a value is read to judge it. The bound keeps the scan linear."""

# What stands around a name.
_OWNS_LINE = lazy(rb"(?:(?:[-#;*<>|]|//|export|set|ENV|ARG|declare -x)[ \t]++){0,3}(?::|\*\*|#)?")
_ATTRIBUTE = lazy(rb'(?i:name|key|id)="[\w.:-]*+\Z')
_CONNECTION = lazy(rb"(?i)(?:server|host|source|database|user|u?id|name)=[^;(]*+;\Z")
_IN_PATH = lazy(rb"(?:(?<! )/|:\d{12}:)\Z")
_LINE_NUMBER, _TEST_REPORT = lazy(rb"\d++:"), lazy(rb"\d++,? ++[A-Z]++[=:]")
# The branches of `a ? "OAuth" : "OpenID"`, or a type such as "AWS::IAM::AccessKey".
_NO_SETTING = lazy(rb"""(?:(?<=\?["'])|(?<=\? ["'])|(?<=::)[A-Z])\w++["']""")
# In `input("Password: ")` the quote ends a string.
_BETWEEN_STRINGS = lazy(
    rb"\s|[,);\]][,);\]']*(?:\s|$)|\+[\w. ]+\+$|\.\w+\($|,\w+[:=]$|.*\$\{[A-Za-z_][\w.]{2}"
)
# A word that is all of a quoted string, or has only punctuation after it.
_WHOLLY_QUOTED = lazy(
    rb"""(?x) [bruf@(]? (\\*+["'`]) (?: \1\1 | (?!\1)\\?. )*+ \1
    (?: [,;)\]}]*+ | (?: \.[a-z]\w\w++\( | [,;]["']?[a-z]\w++["']?[=:] | \+[a-z]{3} ).* )"""
)
# Snake case, or long words in camel case, as a variable or at the start of a call.
_NAMED = lazy(rb"(?:[a-z\d]++[_.][a-z\d_.]++|[A-Z\d]++_[A-Z\d_]++|\w*[A-Z][a-z]{5}[\w.]*+)[,;(]?")
_CLEARLY_CODE = -45
"""A line's whole value that `_is_strange` must weigh less than this to be kept."""
_UNCLOSED = lazy(rb"(?:\([^)]*|\[[^\]]*|\{[^}]*)[^()\[\]{},\\]$")
_PLAIN_SETTING = lazy(rb"[^(\[{$]++")
_TOKEN, _HEX = lazy(rb"[\w+/=-]{10,}+"), lazy(rb"[\da-f-]++")


def assigned(data: bytes, cue: int) -> Iterator[SecretSpan | None]:
    """The secrets that the text gives to the name at `cue`."""
    name, start, end = name_at(data, cue)
    link = _LINK().match(data, end) if suspicion(name) else None
    if link is None or _NO_SETTING().match(data, start):
        return
    at = link.end()
    if link["element"] or link["tag"]:
        is_attribute = _ATTRIBUTE().search(data, max(0, start - 60), start)
        if link["element"] or is_attribute or not link["closed"]:
            yield secret_in(name, read(_ELEMENT(), data, at), at)
    elif link["encoded"] and not link["quote"]:
        reader = _PARAMETER() if b"=" in link["encoded"] else _ENCODED()
        level = Suspicion.SURE if "pass" in name.lower() else Suspicion.VAGUE
        yield secret_in(name, read(reader, data, at), at, level)
    elif link["quote"] and not _is_unquoted(data, link):
        span = _quoted(data, name, link)
        yield _if_evident(data, span) if link["loose"] else span
    elif link["sign"] and (block := blocks.opening_at(data, link.end("sign"))):
        if block[0] or _owns_line(data, start - 1 if link["closed"] else end):  # not `if token:`
            yield from blocks.under_name(data, name, block)
    elif link["sign"] or not (link["closed"] and link["loose"]):
        yield _unquoted(data, name, start, link)


def _if_evident(data: bytes, span: SecretSpan | None, above: int = 0) -> SecretSpan | None:
    is_secret = span and evidence.is_secret(data, span.start, span.end, evidence.Look.VALUE, above)
    return span if is_secret else None


def _is_noise(word: bytes) -> bool:
    """Whether this is no name in any program. Ten random letters can have no rare pair."""
    if not _TOKEN().fullmatch(word):
        return False
    if word.isalpha() and word.islower():
        return surprise(word) > -len(word) / 4 and not suspicion(word.decode())
    return is_generated(word) or _HEX().fullmatch(word) is not None


def _is_strange(word: bytes) -> bool:
    """Whether code is seldom spelt so."""
    if word.isalpha() and word.islower():
        return surprise(word) > -len(word) / 2
    return odd_signs(word) > 0 or (surprise(word) > 0 and not _NAMED().fullmatch(word))


def _is_garbled(word: bytes) -> bool:
    """Whether it leaves a quote or a bracket open, as no line of a program does."""
    has_stray_quote = any(word.count(quote) % 2 and word.count(quote * 3) == 0 for quote in _QUOTED)
    is_wild = is_odd(word) or len(set(word.translate(None, NAME_BYTES))) > 3
    return is_wild and bool(has_stray_quote or _UNCLOSED().search(word))


def _owns_line(data: bytes, name_end: int) -> bool:
    if name_end > 300 and data.find(b"\n", name_end - 300, name_end) < 0:
        return False
    before = data[line_at(data, name_end).text : name_end].rstrip(NAME_BYTES)
    return _OWNS_LINE().fullmatch(before) is not None


def _is_unquoted(data: bytes, link: re.Match[bytes]) -> bool:
    """Whether the quote is only a character of a generated password, which ends its line."""
    word = read(_LAST_WORD(), data, link.start("opening"), _GLANCE)
    if link["pair"] or not word or _WHOLLY_QUOTED().fullmatch(word):
        return False
    if link["closed"]:
        return link["sign"] == b": " and (is_odd(word) or _is_garbled(word))
    return link["loose"] != b"(" and _owns_line(data, link.start())


def _quoted(data: bytes, name: str, link: re.Match[bytes]) -> SecretSpan | None:
    at, quote = link.end(), link["quote"]
    value = read(_QUOTED.get(quote.strip(b"'\"`") or quote[:1], _ESCAPED_QUOTED)(), data, at)
    if not (link["closed"] and link["sign"]) and _BETWEEN_STRINGS().match(value[:_GLANCE]):
        return None
    is_template = link["opening"].startswith(b"f") and b"{" in value
    if is_template or data.startswith((b" % ", b".format(", b" = "), at + len(value) + len(quote)):
        return None  # a template, or a type
    is_constant = not link["closed"] and suspicion(name) == Suspicion.VARIABLE
    span = secret_in(name, value, at, Suspicion.VAGUE if is_constant else Suspicion.SURE)
    if span is None or b"\\" not in span.secret:
        return span
    secret = span.secret
    with suppress(ValueError):
        for _ in range(len(quote).bit_length()):
            secret = to_bytes(wire.load(b'"%b"' % secret))
    return span._replace(secret=secret)


def _unquoted(data: bytes, name: str, start: int, link: re.Match[bytes]) -> SecretSpan | None:
    sign, at = link["sign"] or b"", link.start("opening") if link["opening"] else link.end()
    before = data[max(0, start - 40) : start]
    if sign == b"=" and before.endswith((b"?", b"&")):
        return secret_in(name, read(_PARAMETER(), data, at), at)
    if sign == b"=" and _CONNECTION().search(before):
        return secret_in(name, read(_IN_CONNECTION(), data, at), at)
    if name.lstrip("-") == "PASS" and _TEST_REPORT().match(data, at):
        return None
    if before.endswith(b"${"):
        at += data.startswith(b"-", at)
        return secret_in(name, read(_DEFAULT(), data, at), at) if sign in (b":", b":=") else None
    if sign == b":" and (_IN_PATH().search(before) or read(_LINE_NUMBER(), data, at)):
        return None  # a file's name, as grep prints it, or a part of an ARN
    at += len(read(_PREAMBLE(), data, at))
    if name.lower().endswith("cookie") and b":" in sign and (pairs := read(_COOKIES(), data, at)):
        return secret_in(name, pairs, at)
    name_end = start - 1 if link["closed"] else link.start()
    owns_line = bool(link["pair"]) or _owns_line(data, name_end)
    if owns_line and (sign or link["pair"]) and is_password_name(name):
        words = read(_WORDS(), data, at, _GLANCE)
        if is_phrase(words):
            return secret_in(name, words, at)
    is_enclosed = sum(map(before.count, b"({")) > sum(map(before.count, b")}"))
    stops = b",;" + b")}" * is_enclosed + b"." * (not sign)
    return _next_word(data, name, sign, at, stops, owns_line)


def _next_word(
    data: bytes, name: str, sign: bytes, at: int, stops: bytes, owns_line: bool
) -> SecretSpan | None:
    """The word at `at`, if its syntax or its spelling leaves no doubt, or else by the evidence."""
    reader = _WHOLE_WORD() if owns_line else _WORD()
    word = read(reader, data, at, _GLANCE)
    is_setting = (sign == b"=" and (name.isupper() or name[0] == "-")) or is_pin_name(name)
    fills_line = owns_line and len(word) >= 10 and _LAST_WORD().match(data, at) is not None
    if fills_line and name == "token":
        name = "api_token"  # a setting, and no lexer's
    span = secret_in(name, word.rstrip(stops), at)
    if len(word) == _GLANCE:  # a long key, or minified code
        is_key = span and (is_setting or _is_noise(word) or is_generated(word))
        return secret_in(name, read(reader, data, at), at) if is_key else None
    if is_setting and _PLAIN_SETTING().fullmatch(word):
        return span
    if (sign or fills_line) and suspicion(name) > Suspicion.DOUBTFUL:
        if _is_noise(word) or (fills_line and _is_garbled(word)):
            return span
        if fills_line and _is_strange(word):
            return _if_evident(data, span, above=_CLEARLY_CODE)
    return _if_evident(data, span)
