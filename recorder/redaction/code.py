"""Whether what follows a secret name is clearly code or prose. If in doubt, it is not."""

from recorder.redaction.lazy import lazy, read
from recorder.redaction.randomness import is_generated, is_odd, surprise

_NAME = rb"\$?[A-Za-z_]\w*+"
# An attribute, a call, an index, a generic type, or something in brackets or behind a sigil.
_EXPRESSION = lazy(
    rb"""(?x) [-!&*@$]{0,2} %b (?: (?:\??\.|::|->)\#?%b )*+
        (?: (?P<call>(?:!\(|[(\[<{]).*) | [?!]?[,;:)\]}]*$ )"""
    % (_NAME, _NAME)
)
_OPENING = lazy(rb"[(\[{<]|\$[({]|![01]\b|[/\\][\^\[(]")
_SIGIL = lazy(rb"[-!&*@$\\%]{1,2}(?:[A-Z_]++|[a-z_]++(?:[A-Z][a-z]{2,}+)*+)[,;:)\]}]*+|\W{1,4}")
# A short cut for the commonest cues in source code: from a name to the end of a plain statement.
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
_LETTERS = lazy(rb"[A-Za-z][a-z]{2,}+|[A-Z]{3,}+(?![a-z])")
_TERSE = lazy(
    rb"""(?:self|this)\..*|[$@]?[a-z_](?:[a-z\d_.\[\]():,;+-]|\*\*|->|(["']).*?\1(?=[)\],]))++"""
)
_CLEAR_CODE = lazy(rb"[a-z]{4}\(\)|[a-z]{3}[A-Z][a-z]{5}|[a-z]{7}[._(]|self\.|\*{4}")
_TYPO = lazy(
    rb"[a-z][A-Z](?![a-z]{2}|[A-Z]{2}|d\b)|[A-Z]{2}[a-z](?![a-z]{2})|[A-Z]\d|\d[A-Z]|[`~^]|[<@?],|<>"
)
_MEMBER = lazy(rb"\w(?:\??\.|::|->)")
_NO_SYNTAX = lazy(
    rb"[)\]}]\w|[^-\w.,:;=()\[\]{}<>&|!?*+/$@%](?<!s\.#)(?<![.(]\\)|\w[@$!%]\w|\b\d++[A-Za-z]|[.,;][.,;]"
)
_BEFORE_STRING = lazy(rb"""[^"'`]*+""")
_QUOTES = lazy(rb"""(?:[^"'`]++|(?:"[^"]*+"|'[^']*+'|`[^`]*+`)(?![\w$#@^~]))*+""")
_MINIFIED = lazy(rb"[\w$]{1,3}(?:[,;:)\]}|&?=]|$)|(?:null|void|this)\b")
_IDENTIFIER = lazy(rb"([A-Za-z_]\w*+)[,;:)\]}]*+")
_TYPE = lazy(
    rb"(?i:str|string|bytes|int|integer|number|bool|boolean|any|unknown|object|text|varchar|char"
    rb"|never|buffer|required|optional|password|token|cookie|await|new|float|tuple|dict|list|pattern|credentials)"
    rb"|[A-Z]++\d?(?:_[A-Z]++\d*+)++"
    rb"|(?=\w+[A-Z][a-z])\w*?(?:Str|Key|Token|Pass|Pwd|Secret|Cookie|Auth|Cred|Type|Array|Bytes|Buffer"
    rb"|Value|Data|Name|Input|Field|Option|Config|Info|Param|Builder|Provider|Source)(?:[A-Za-z][a-z]++)*+[sT]?"
)
_SECRET_WORDS = rb"pass|pwd|secret|token|key|auth|cred|value|cookie"
_SECRET_WORD = lazy(b"(?i)" + _SECRET_WORDS)
_OF_PROGRAMS = lazy(
    rb"(?i:%b)|^_?(?:[A-Z]?[a-z]+|[A-Z]+)(?:_(?:[A-Z]?[a-z]+|[A-Z]+))+$" % _SECRET_WORDS
)
_SPOKEN = lazy(
    rb"_*+(?:[a-z]{1,9}+|[A-Z][a-z]{2,9}+|[A-Z]{1,9}+)(?:_\w++|[A-Z][a-z]{2,9}+|Id)*+\d?"
)
DOTTED = lazy(rb"(?i)(?!self|this|str|.*(?:%b))([a-z]{3,}+)(?:\.[a-z\d]++)++$" % _SECRET_WORDS)
_PHRASE = lazy(rb"[A-Za-z][a-z]++(?: [A-Za-z][a-z]*+){2,}\d*+")
_PROSE = lazy(
    rb"(?i)(?<![\w-])(?:the|an?|to|of|for|if|or|and|in|on|is|be|not|with|from|as|by|when|that|this|your"
    rb"|must|pass\w+|secrets?|keys?|string|str|optional|required|await|new)(?![\w-])"
)


def is_expression(word: bytes, line: bytes, in_code: bool, is_setting: bool = False) -> bool:
    """Whether the value that starts with `word`, and goes on as `line`, has a language's syntax."""
    if in_code and _MINIFIED().match(word) and (len(word) > 40 or not is_odd(word)):
        return True
    head = read(_BEFORE_STRING(), word, 0)
    if not head or _NO_SYNTAX().search(head):
        return False
    found = _EXPRESSION().match(head)
    is_call = bool(found and found["call"])
    has_more = line != word and word.endswith(b",") and line.endswith((b")", b");"))
    is_spelt = _in_words(head) >= max(10, len(head) / 3) or head.endswith((b"Key(", b"();"))
    if is_call and (has_more or is_spelt):
        return True
    is_doubtful = len(word) >= 8 and (word == line or not in_code)
    if _is_noise(head) or (is_doubtful and not _is_spelt_as_code(word if word == line else head)):
        return False
    if head != word and not _QUOTES().fullmatch(line):  # a string that goes on
        return is_call and head.endswith(b"(") and len(head) > 4
    if _SIGIL().fullmatch(word):
        return len(word) < 10 or not is_odd(word)
    if is_call or _OPENING().match(head):
        return (in_code or _is_closed(line)) and not (word == line and _is_noise(word))
    return bool(found and _MEMBER().search(head)) and not is_setting


def _is_spelt_as_code(word: bytes) -> bool:
    """A generated password can have a language's syntax by chance, but hardly its spelling too."""
    in_words = _in_words(word)
    return bool(
        in_words >= 10 or _TERSE().fullmatch(word) or (in_words > 3 and not _TYPO().search(word))
    )


def _in_words(text: bytes) -> int:
    """How many of its letters are in real words."""
    return sum(len(each) for each in _LETTERS().findall(text) if _is_word(each))


def _is_word(letters: bytes) -> bool:
    return surprise(letters) < -1 or (
        len(letters) > 4 and _SECRET_WORD().match(letters) is not None
    )


def _is_noise(word: bytes) -> bool:
    return len(word) > 8 and is_generated(word) and not _CLEAR_CODE().search(word)


def _is_closed(line: bytes) -> bool:
    """Whether each bracket is closed, or the line plainly goes on in the next."""
    pairs = (b"()", b"[]", b"{}", b"<>") if b"->" not in line else (b"()",)
    is_balanced = all(line.count(pair[0]) == line.count(pair[1]) for pair in pairs)
    left_open = sum(line.count(pair[0]) - line.count(pair[1]) for pair in pairs)
    goes_on = line.endswith((b"(", b"[", b"{", b",")) and left_open <= 1
    return is_balanced or b" " in line or goes_on


def is_variable(word: bytes, in_code: bool, nearby: bytes = b"", is_typed: bool = False) -> bool:
    """Whether a lone word names a variable or a type. `nearby` is given if it may be assigned."""
    if (found := _IDENTIFIER().fullmatch(word)) is None:
        return False
    name = found[1]
    is_one_run = len(name) >= 10 and name.isalpha() and name.islower()
    is_noise = is_generated(name) or (is_one_run and surprise(name) > 0)
    is_ours = _OF_PROGRAMS().search(name) is not None and not is_noise
    is_type = _TYPE().fullmatch(name) and not is_generated(name)
    if is_type or nearby.count(name) > nearby.count(b"= " + name):
        return True
    if in_code:
        is_spoken = _SPOKEN().fullmatch(name) and not (name[-1:].isdigit() or is_odd(name))
        return is_ours or len(name) < 6 or bool(is_spoken)
    if nearby:
        return is_ours or len(name) < 5
    return is_ours and b"_" in name and not is_typed


def is_prose(line: bytes) -> bool:
    return _PROSE().search(line) is not None


def is_phrase(line: bytes) -> bool:
    """Whether this is a passphrase: several words that make no sentence."""
    return bool(_PHRASE().fullmatch(line)) and not is_prose(line)
