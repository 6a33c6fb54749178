"""Values given to secret names in free text: `.env` lines, YAML, XML, headers, queries, logs.

The same characters can be source code (`token = next(tokens)`) or prose, and recordings become
mocks. So a value is hidden unless its look or its place shows that it is one of those.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from recorder.protocol import wire
from recorder.redaction import blocks
from recorder.redaction.code import DOTTED, is_expression, is_phrase, is_prose, is_variable
from recorder.redaction.lazy import lazy, read
from recorder.redaction.literals import in_statement
from recorder.redaction.names import (
    FOREIGN_CUE,
    NAME_BYTES,
    Suspicion,
    is_password_name,
    is_secret_name,
    name_at,
    suspicion,
)
from recorder.redaction.randomness import is_generated, is_odd, surprise
from recorder.redaction.values import (
    SCHEME,
    SecretSpan,
    is_made_up,
    looks_random,
    secret_in,
    to_bytes,
)
from recorder.redaction.views import MARGIN, line_at

_BLANK, _BREAK = rb"(?: |\t|\\+t)", rb"(?:[\r\n]|\\+[rn])"
_AFTER_NAME = (
    rb"""\\*["'`]|(?:[ (\[]+\w+){0,3}[\])*:? ]*\\*"(?:[:,]|\}[^\]])""",
    rb"\*\*|[<>]|\[\d*\]| <-| \[\w+=|%(?:5D|3D|22)",
    rb"""(?: [\w{};()]+)+ :?= N?\\*["']|\{\\*"|, (?:<<|\\*"[^"]*"\})""",
    rb"""(?: [\w:-]+=|\(|,? +| (?:\|\||\?\?|===?) )[bruNf@]?\\*["']| ?\}?\)\.fill| \{""",
    rb" --value | /[td] | +REG_SZ|/[\w-]{20}",
    rb"(?: string|\])?%b*(?::|=[^=]|==\S|\?=|\| [^\d]|\| \d+[^x]|\xe2\x94\x82|\\u2502)" % _BLANK,
    rb"""%b+(?:[^\n\\]|\\+[t"])*?(?:[Vv]alue|default|[Tt]ype|scope)\\*"? *[:=]""" % _BREAK,
    rb"""%b+(?:[0-7] )?\S{6,} *(?:$|#|\\*"|//|%b)""" % (_BLANK, _BREAK),
)
AFTER_NAME = b"|".join(_AFTER_NAME)
OTHER_CUES = b"|".join(
    (
        rb"-[a-z]*(?i:token|secret|pass|pw|key|pat|auth|cred|psk)[\w-]* +[^\s-]",
        rb"""(?:%b)\\*["']? *[:=]""" % FOREIGN_CUE,
        rb"""(?i:key)[12]?\\*["']? *[:=] *\\*["']?[\w+/-]*\d[\w+/-]*[A-Za-z][\w+/-]{4}""",
        rb"(?i:password)(?: [^\s\\]+)*(?::| is| to| ->?|\.\.)(?: |%b)+\\*[^\s\\]{8}" % _BREAK,
        rb"""SecureString -S|sensitive\\*": ?true""",
        rb"""tokens\\*"?: *(?:[\[\n\r]|\\)""",
        rb"[?&](?i:sig|code|appid|[a-z-]*signature)=[\w%+/.-]{12}",
    )
)

# What joins a name to its value. Only `pair`, `sign` and `tag` are sure to be a link.
_LINK = lazy(
    rb"""(?x)
    (?P<closed> \\{0,7}["'`]\]? )? (?: \*\* | \[\d*+\] | \](?=\ =>) )?
    (?: (?P<pair>
          (?: (?:,|</\w++>)?+ (?:\ [\w:-]++="[^"\n]{0,80}+")*? >? (?:\s|\\[nr]){0,80}?
              (?: \r?\n %(margin)b "?(?i:type|scope|description)"?:[^\n]{0,200}+ ){0,2}
            | \ \{ (?:\r?\n[^\n}]{0,200}+){0,4}? )
          (?: \r?\n %(margin)b )?
          (?: \\{0,7}["']? (?:(?:android:)?[Vv]alue|default|with) \\{0,7}["']? \ {0,40}+[:=]\ ?
            | (?P<element> <(?:[Vv]alue|string|td|dd)> ) )
        | (?:\ [-/][a-z-]++\ \w++){0,2} \ (?:--value|/d)\ | \ ++REG_SZ\ ++  # a command
        | (?<=") (?:\r?\n%(margin)b){2} (?=[^\n]++\n%(margin)b-)  # a part of a form
        | \ ?\}?\)\.(?:fill|type|send_?[Kk]eys)\( | (?<=\])["'],\ (?=["'])  # a browser test
        | (?:\ \[[\w=]++\]){1,4}:\ )
      | (?P<encoded> (?:%%5D|%%22)++(?:=|%%3[AD])(?:\+|%%2[02])*+ | %%3D | \]=(?![=>]) )
      | (?: :\ ?(?:&(?:'static\ )?)?(?i:str|string) | \ string )?
        (?P<sign> [ \t]{0,40}+ (?: => | <-(?=\ ) | [:?]?=(?!=+\ )
                                 | ::(?=\ ) | :(?!:)(?:\*\*)? ) [ \t]{0,40}+ )
      | (?P<tag> (?:\ [\w:]++="[^"\n]{0,200}+"){0,4}> (?:<!\[CDATA\[|\r?\n%(margin)b)? )
        (?=[^<\n]{1,500}+(?:\n%(margin)b)?</)
      | (?P<path> /(?=[\w-]{20}) )
      | (?P<cell> (?<!["'])\ {1,80}+(?:\||\xe2\x94\x82)\ (?!["']) )
      | (?P<comma> (?<=["'A-Z]),(?:\ {1,40}+|\r?\n%(margin)b)?(?=\\{0,7}["']) | \((?=\\{0,7}["'])
        | \ (?:\|\||\?\?|===?)\ )
      | (?P<told> (?: (?:\ [a-z]++){0,3}?\ (?:for|of)\ [^\n]{1,100}? | \ \([^()\n]{1,60}+\) )?
          (?: : | \ is:? | (?:\ [a-z]++){0,2}?\ (?:(?:re)?set|changed)\ to:? | \ ->? | \ ?\.{3,}+ )
          (?: \ {1,40}+ | (?<=:)\r?\n%(margin)b ) (?=\S{8}) )
      | (?P<blank> [ \t]{1,80}+ (?:[0-7]\ )? )
    )
    (?: (?:[bruNf@]|\(\s*+%(margin)b)? (?P<quote> \\{0,7}(?:'{3}|"{3}|["'`]) )
        (?: (?<="{3}|'{3}) \r?\n %(margin)b )? )?"""
    % {b"margin": MARGIN}
)
_QUOTED = {
    b'"': lazy(rb'(?:[^"\\\n]++|\\.)*+'),
    b"'": lazy(rb"(?:[^'\\\n]++|\\.|'')*+"),
    b"`": lazy(rb"[^`\n]*+"),
}
_ESCAPED_QUOTED = lazy(rb"""(?:[^"\\\n]++|\\++[^"'\n])*+""")
_BETWEEN_STRINGS = lazy(
    rb"\s|[,);\]]+(?:\s|$)|\+[\w. ]+\+$|\.\w+\($|,\w+[:=]$|.*\$\{[A-Za-z_][\w.]{2}"
)
# A word that is all of a quoted string, or has only punctuation after it.
_WHOLLY_QUOTED = lazy(
    rb"""(?x) [bruf@]? (\\*+["'`]) (?: \1\1 | (?!\1)\\?. )*+ \1
    (?: [,;)\]}]*+ | (?: \.[a-z]\w\w++\( | [,;]["']?[a-z]\w++["']?[=:] | \+[a-z]{3} ).* )"""
)
_OWNS_LINE = lazy(rb"(?:(?:[-#;*<>|]|//|export|set|ENV|ARG|declare -x)[ \t]++){0,3}(?::|\*\*|#)?")
_IN_CODE = lazy(rb"(?:[({,]|\b(?:const|let|var|my|if|return|param)|->)[ \t]*\Z|[$@&|!)\]]\Z")
_LAST_WORD = lazy(rb"\S{8,198}+(?= *+(?:[\r\n#]|//|$))")
_NUMBER = lazy(rb"\d{4,}+(?=[,)\]}\\]*+(?:\s|$)|,\\*+[\"'])")
_ITEM = lazy(rb"[\w.]++,")
_ELEMENT = lazy(rb"(?:[^<\n\]]++|\](?!\]>))*+")
_ATTRIBUTE = lazy(rb'(?i:name|key|id)="[\w.:-]*+\Z')
_ENCODED = lazy(rb"""(?:[^\s"'\\&%<>]++|%(?!2[26]))*+""")
_FORM_VALUE = lazy(rb"""[^\s"'\\&<>]*+""")
_SEGMENT = lazy(rb"[\w-]*+")
# The branches of `a ? "OAuth" : "OpenID"`, or a type such as "AWS::IAM::AccessKey".
_NO_SETTING = lazy(rb"""(?:(?<=\? ["'])|(?<=::)[A-Z])\w++["']""")
_COOKIES = lazy(rb"""(?:[^\r\n"'\\]|(?<==)"[^\s"]*+"|\\(?![nr"'\\]))*+""")
_ENCLOSED = {
    b"?": lazy(rb"""[^\s"'\\&#<>`)]*+"""),
    b"&": lazy(rb"""[^\s"'\\&#<>`)]*+"""),
    b";": lazy(rb"""[^\s"'\\;]*+"""),
}
_CONNECTION = lazy(rb"(?i)(?:server|host|source|database|user|id|name)=[^;(]*+;\Z")
_NEXT_FIELD = lazy(rb"(?<!,) \w++=")
_DEFAULT = lazy(rb"(?![?+=$]|\d+[:}])[^\s{}]*+(?=\})")
_PREAMBLE = lazy(SCHEME + rb"(?=\S)|(?:&|!!?)[a-z_-]++ (?=\S)")
_WORD = lazy(rb"""(?:[^\s"'`\\\x1b]++|["'`](?=\w)|\\(?![nrt"'\\]))*+""")
_WHOLE_WORD = lazy(rb"[^\s\x1b]*+")
_REST = lazy(rb"(?:[^\r\n \t\\]++|\\(?![nr])|[ \t]++(?!\#|//|\|(?:\s|$)|\xe2\x94\x82)(?=\S))*+")
_IN_PATH = lazy(rb"(?:(?<! )/|:\d{12}:)\Z")
_LINE_NUMBER = lazy(rb"\d++:")
_OPTION = lazy(rb"--?[A-Za-z](?:[a-z-]{2,}+=|[a-z-]*+,?$)")
_WORDS = lazy(rb"\W?(?:[A-Za-z][a-z]{0,13}+\W?|[A-Z_]++|[a-z]++(?:[_./-][a-z]++)++)\W?|.{0,5}")
_ENDING = lazy(
    rb"(?i)(?:ion|ity|ing|e[dr]|or|[ae]nt|ble|al|ive|ure|ce|ry|ate|ly|ic|ect|ord)s?\W?$"
    rb"|[a-z]{4}[_./-][a-z]{3}"
)
_DIRECTIVE = lazy(r"[a-z_-]{4,}pass(?:word)?")
_TEST_NAME = lazy(rb"[Tt]est(?:s?[_/]|[A-Z][a-z])|_test|::|\w/\w|\.(?:sh|py|[jt]sx?|c|t|test)$")
_VERDICT = lazy(rb"(?i:fail)|SKIP|PASS:|--- $")
# How much of a value is read to judge it. The bound keeps the scan linear.
_GLANCE = 200


def assigned(data: bytes, cue: int) -> Iterator[SecretSpan | None]:
    """The secrets that the text gives to the name at `cue`."""
    name, start, end = name_at(data, cue)
    if suspicion(name) and not _NO_SETTING().match(data, start):
        spans = list(filter(None, _linked(data, name, start, end)))
        yield from spans
        if not spans or b"(" in data[end : spans[0].start]:  # `credentials = ("bob", "X")`
            yield from in_statement(data, name, end)


def _linked(data: bytes, name: str, start: int, end: int) -> Iterator[SecretSpan | None]:
    link = _LINK().match(data, end)
    if link is None or (name.lower() == "pass" and _is_verdict(data, start, link.end())):
        return
    at, quote = link.end(), link["quote"]
    if link["element"] or link["tag"]:
        is_attribute = _ATTRIBUTE().search(data, max(0, start - 60), start)
        if link["element"] or is_attribute or not link["closed"]:
            yield secret_in(name, read(_ELEMENT(), data, at), at)
    elif link["encoded"] and not quote:
        reader = _FORM_VALUE() if b"=" in link["encoded"] else _ENCODED()
        yield secret_in(name, read(reader, data, at), at, Suspicion.VAGUE)
    elif link["path"]:  # a link that resets a password, but not `/secrets/ID`
        part = read(_SEGMENT(), data, at)
        if name[-1] != "s" and is_generated(part) and b"://" in data[max(0, at - 100) : at]:
            yield secret_in(name, part, at)
    elif link["told"]:
        yield _told(data, name, link) if is_password_name(name) else None
    elif quote and not _is_unquoted(data, link):
        yield _quoted(data, name, link)
    elif link["sign"] and (block := blocks.opening_at(data, link.end("sign"))):
        if block[0] or _owns_line(data, start - 1 if link["closed"] else end):  # not `if token:`
            yield from blocks.under_name(data, name, block)
    elif link["closed"] and not link["pair"]:
        yield _bare(data, name, start, link) if is_password_name(name) else None
    elif not link["comma"]:
        yield _unquoted(data, name, start, link)


def _told(data: bytes, name: str, link: re.Match[bytes]) -> SecretSpan | None:
    """As in "the password for bob is X". After a colon, a word with a digit may be a user."""
    word = read(_WHOLE_WORD(), data, link.end(), _GLANCE).rstrip(b".,")
    word = word.removesuffix(link["quote"] or b"")
    is_secret = is_made_up(word, b":" not in link["told"]) and not is_expression(word, word, False)
    return secret_in(name, word, link.end()) if is_secret else None


def _bare(data: bytes, name: str, start: int, link: re.Match[bytes]) -> SecretSpan | None:
    """Under a quoted name, a number; or in YAML, a last word that no language has as a value."""
    at = link.end("sign") if link["sign"] else link.end()
    if number := read(_NUMBER(), data, at, _GLANCE):
        return secret_in(name, number, at)
    word = read(_LAST_WORD(), data, at, _GLANCE) if link["sign"] == b": " else b""
    in_code = not _owns_line(data, start - 1)
    is_code = is_expression(word, word, in_code) or is_variable(word, word.endswith(b","))
    is_code |= _ITEM().fullmatch(word) is not None and not is_odd(word)
    return secret_in(name, word, at) if _is_no_word(word) and not is_code else None


def _is_verdict(data: bytes, start: int, at: int) -> bool:
    """Whether the `PASS` at `start` is a test runner's, with a test or a count after it."""
    word = read(_WORD(), data, at, _GLANCE).rstrip(b",;}")
    before, after = data[max(0, start - 80) : start], data[at : at + 160]
    is_report = bool(_VERDICT().search(before) or _VERDICT().search(after))
    if word.isdigit():
        return is_report and len(word) < 6
    if not data.startswith((b"PASS:", b"PASS "), start):
        return False
    return bool(is_report or _TEST_NAME().search(word)) and not looks_random(word)


def _is_unquoted(data: bytes, link: re.Match[bytes]) -> bool:
    """Whether the quote is only a character of a generated password, which ends its line."""
    if not (link["sign"] or link["blank"]) or (link["closed"] and link["sign"] != b": "):
        return False
    word = read(_LAST_WORD(), data, max(link.end("sign"), link.end("blank")), _GLANCE)
    if not word or _WHOLLY_QUOTED().fullmatch(word):
        return False
    return is_odd(word) if link["closed"] else _owns_line(data, link.start())


def _owns_line(data: bytes, name_end: int) -> bool:
    if name_end > 300 and data.find(b"\n", name_end - 300, name_end) < 0:
        return False
    before = data[line_at(data, name_end).text : name_end].rstrip(NAME_BYTES)
    return _OWNS_LINE().fullmatch(before) is not None


def _quoted(data: bytes, name: str, link: re.Match[bytes]) -> SecretSpan | None:
    at, quote = link.end(), link["quote"]
    value = read(_QUOTED.get(quote.strip(b"'\"`") or quote[:1], _ESCAPED_QUOTED)(), data, at)
    level = Suspicion.SURE
    is_listed = link["closed"] and (link["comma"] or link["blank"]) and name[0] != "-"
    is_item = is_listed and (b"\n" in link[0] or is_secret_name(value.decode("latin-1")))
    if is_item and not is_generated(value):
        return None  # a list of names
    if link["comma"] or link["blank"]:
        is_sql = link["blank"] and not link["closed"] and name.lower().endswith("password")
        is_option = name.startswith("--") and not value.startswith(b"-")
        is_given = name.lower().endswith(("password", "securestring")) and len(value) >= 8
        is_given &= value != b"password"
        is_given &= data[link.start()] == ord(" ") or name.startswith("set")  # `password == "X"`
        level = Suspicion.SURE if is_sql or is_option or is_given else Suspicion.VAGUE
    elif not link["closed"] and suspicion(name) == Suspicion.VARIABLE:
        level = Suspicion.VAGUE
    # In `input("Password: ")` the quote ends a string.
    if not (link["closed"] and link["sign"]) and _BETWEEN_STRINGS().match(value[:_GLANCE]):
        return None
    if data.endswith(b"f", 0, link.start("quote")) and b"{" in value:
        return None
    is_loose = (link["comma"] or link["blank"]) and level < Suspicion.SURE
    if is_loose and data.startswith(b"(", link.start()):
        return None  # a call, which is read as a statement
    if is_loose and (
        len(value) < 8 or quote == b"`" or value[:1] == b"-" or is_variable(value, True)
    ):
        return None
    span = secret_in(name, value, at, level)
    if span is None or b"\\" not in span.secret:
        return span
    secret = span.secret
    with suppress(ValueError):
        for _ in range(len(quote).bit_length()):
            secret = to_bytes(wire.load(b'"%b"' % secret))
    return span._replace(secret=secret)


def _unquoted(data: bytes, name: str, start: int, link: re.Match[bytes]) -> SecretSpan | None:
    sign = link["sign"] or b" "
    at = max(link.end("sign"), link.end("blank"), 0) or link.end()
    before = data[max(0, start - 40) : start]
    if sign == b"=" and before[-1:] in _ENCLOSED:
        value = read(_ENCLOSED[before[-1:]](), data, at)
        word = value[:_GLANCE].strip(b"{}")
        may_be_code = before[-1:] == b";" and not _CONNECTION().search(before)
        is_code = may_be_code and is_expression(word, word, True)
        return None if is_code else secret_in(name, value, at)
    if before.endswith(b"${"):
        at += data.startswith(b"-", at)
        return secret_in(name, read(_DEFAULT(), data, at), at) if sign in (b":", b":=") else None
    if sign == b":" and (_IN_PATH().search(before) or read(_LINE_NUMBER(), data, at)):
        return None  # a file's name, as grep prints it, or a part of an ARN
    at += len(read(_PREAMBLE(), data, at))
    is_setting = sign == b"=" and (name.isupper() or name.startswith("-"))
    word, rest = read(_WHOLE_WORD(), data, at, _GLANCE), read(_REST(), data, at, _GLANCE)
    if sign == b"=" and _NEXT_FIELD().match(rest, len(word)):
        rest = word
    if is_expression(word, max(rest, word, key=len), False, is_setting):
        # `password = john.doe` is a setting, if nothing nearby is called `john`.
        dotted = word == rest and "pass" in name.lower() and link["sign"] and DOTTED().match(word)
        if not dotted or data.count(dotted[1], max(0, at - 2000), at + 2000) > 1:
            return None
        is_flush = b":" in sign or line_at(data, start).indent <= 1
        return secret_in(name, word, at) if is_flush and _owns_line(data, start) else None
    owns_line = bool(link["pair"]) or _owns_line(data, link.start())
    reader = _WHOLE_WORD() if owns_line else _WORD()
    word = read(reader, data, at, _GLANCE)
    rest = max(rest, word, key=len)
    if name.lower().endswith("cookie") and b"=" in word and b":" in sign:
        return secret_in(name, read(_COOKIES(), data, at), at)
    if owns_line and link["sign"] and is_password_name(name) and is_phrase(rest):
        return secret_in(name, rest, at)
    if not word:
        return None
    is_argument = link["pair"] and data.startswith(b",", link.end("closed"))
    is_member = data.startswith((b"self.", b"this."), start)
    in_code = not is_setting and bool(is_argument or is_member or _IN_CODE().search(before))
    if (in_code or not owns_line) and is_expression(word, rest, in_code, is_setting):
        return None
    level = _level(name, link, word, rest, owns_line and not in_code)
    if not is_setting:
        is_assignment = b"=" in sign and sign != b"=" and line_at(data, link.start()).indent > 1
        nearby = data[max(0, at - 2000) : at + 2000] if is_assignment else b""
        if is_variable(word, in_code or word[-1:] in b",;", nearby, is_typed=b":" in sign):
            return None
    if owns_line and word == rest and name == "token" and _is_no_word(word):
        name = "api_token"  # a setting, and no lexer's
    closers = b",;)}" if in_code else b",;)" if before.count(b"(") > before.count(b")") else b",;"
    value = read(reader, data, at).rstrip(closers if link["sign"] else closers + b".")
    return secret_in(name, value, at, level)


def _is_no_word(word: bytes) -> bool:
    """Ten random letters can have no rare pair, so a long word must be made of common ones."""
    if len(word) >= 10 and not (_ENDING().search(word) and surprise(word) <= -len(word) / 3):
        return True
    return is_odd(word) or not _WORDS().fullmatch(word)


def _level(
    name: str, link: re.Match[bytes], word: bytes, rest: bytes, owns_line: bool
) -> Suspicion:
    """How sure it is that the word after a name is its value, and not the sentence going on."""
    if link["sign"] == b"=" or link["pair"] or (link["sign"] and word == rest):
        return Suspicion.SURE
    if name.startswith("--") or (name[0] == "-" and "pass" in name and not owns_line):
        # Help text reads `--token TOKEN`, and prose `--token is required`.
        if _OPTION().match(word):
            return Suspicion.NONE
        is_text = len(word) < 8 or word.isupper() or is_prose(rest) or not is_password_name(name)
        return Suspicion.VAGUE if is_text else Suspicion.SURE
    is_typed = (link["blank"] or b"").strip()  # a router's `password 0 X`
    if word != rest or not (owns_line or is_typed):
        # Within a line, as in `{User:bob Password:X Port:1}` and `setenv DB_PASSWORD X`.
        is_given = link["sign"] or (word == rest and is_password_name(name))
        is_secret = is_given and is_made_up(word.rstrip(b".,;"), is_password_name(name))
        return Suspicion.SURE if is_secret and suspicion(name) > Suspicion.VAGUE else Suspicion.NONE
    is_login = link.string.rfind(b"login ", max(0, link.start() - 200), link.start()) >= 0
    is_sure = is_login or is_typed or _DIRECTIVE().fullmatch(name) or _is_no_word(word)
    is_directive = is_password_name(name) and is_sure
    return Suspicion.SURE if is_directive else Suspicion.DOUBTFUL
