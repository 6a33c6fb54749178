"""A string further on in the statement that gives a secret name its value.

Languages put types, conversions and fallbacks between the two, in too many ways to list:
`secret: Bytes = encode(env("SECRET") ?? "X")`. So the statement is read to its end, and a string in
it is the secret if it is made up and is not what the statement looks up.
"""

from collections.abc import Iterator

from recorder.redaction.lazy import lazy
from recorder.redaction.names import Suspicion, is_password_name, suspicion
from recorder.redaction.values import SecretSpan, is_made_up, secret_in
from recorder.redaction.views import MARGIN

_REACH = 300
_QUOTE = lazy(rb"[\"'`]")
# From the name to where its value starts. `{password, "X"}` is a pair.
_GIVES = lazy(
    rb"""(?x) (?: \\*+["'`]\]? )? (?: [ \t]*+[:=] | [({] | ;s:\d | ,\ (?=<<|\\*+"[^"]*+"\})
    | [ \[](?:[\w ()\]]|\{[\w ;]*+\}){1,40}?\ :?=\ | \ (?=-\w++\ ["']) )"""
)
_PIECE = lazy(
    rb"""(?x) (?<![&\d]) (?P<quote>\\{0,7}["'`]) (?P<text>[^\n]*?) (?P=quote)
    | (?P<opens>[(\[{]) | (?P<closes>[)\]}]) | (?P<separates>,|;(?!\ ?(?:set|init|\}|s:)))
    | (?<=[=>(,])\r?\n%b(?=["'`]|string\() | (?P<ends>\n|\\n|\ \#|\ //|["'`])"""
    % MARGIN
)
_IS_NO_VALUE = lazy(
    rb"""(?xi) (?: [\w)\]]\[ | [=!]=\ ? | \b(?!default|value|s\b|str)\w++(?:=|:\ |\ =\ )
    | (?: get(?!bytes) | fetch | find | read | load | lookup | open | env | require | select | query
        | locat | match | split | replace | delete ) \w*+!?\( ) [rbf]?\Z"""
)


def in_statement(data: bytes, name: str, name_end: int) -> Iterator[SecretSpan | None]:
    has_string = _QUOTE().search(data, name_end, name_end + _REACH)
    gives = _GIVES().match(data, name_end) if has_string else None
    if gives is None or suspicion(name) < Suspicion.VAGUE:
        return
    depth, start = int(gives[0].endswith((b"(", b"{"))), gives.end()
    first = name_end - len(name) if depth else start  # as in `read_secret("X")`
    is_sure = suspicion(name) != Suspicion.VARIABLE  # `TAG_KEY = "some-long-label"`
    is_password = is_password_name(name) or name.lower().endswith(("auth", "credential"))
    for piece in _PIECE().finditer(data, start, start + _REACH):
        depth += bool(piece["opens"]) - bool(piece["closes"])
        if piece["ends"] or depth < 0 or (piece["separates"] and not depth):
            break
        text = piece["text"] or b""
        if b"\\u" not in text and is_made_up(text, is_password):
            before = data[max(first, piece.start() - 40) : piece.start()]
            if not _IS_NO_VALUE().search(before) or (not depth and before.endswith(b" = ")):
                yield secret_in("secret" if is_sure else "--key", text, piece.start("text"))
