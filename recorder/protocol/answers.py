"""An answered call, as much of it as it takes to tell whether a model is getting anywhere.

This is looser than `keys`, which never errs: two answers are alike here if they differ only in
times, durations and fresh ids, and two calls if they differ only in what they say of themselves.
Times and ids do count where they are what was asked for.
"""

import re
import zlib
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal

from msgspec import Raw, Struct
from msgspec.structs import replace

from recorder.protocol import volatile, wire
from recorder.protocol.keys import call_key, key_of, substance
from recorder.protocol.revisions import without
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json, Message, as_object

Nature = Literal["data", "failure", "nothing", "idle"]
"""`nothing` says that nothing was found. `idle` is an empty answer to a mere remark."""
Moment = tuple[int, int]
"""An event's time and `seq`."""

KEPT_BYTES = 32 * 1024
"""In a longer answer, times and ids are looked for only at the edges."""
LONG_BYTES = 1000
"""A shorter answer may be a mere acknowledgement."""
_QUERY_BYTES = 100
"""With longer arguments, "no results" more likely acknowledges a write than ends a search."""
_ERROR_CHARACTERS = 2000

_REMARKS = frozenset(
    {"description", "explanation", "intent", "justification", "rationale", "reasoning", "thought"}
)
_SENTENCE = re.compile(r"[A-Z][a-z']*(?:,? [^\s/=]+){3}")
_SQL_WRITE = re.compile(r'"\s*(?:insert into|update \S+ set|delete from|(?:create|alter|drop) \w)')
_FAILURE = re.compile(
    r'\W*(?:error|failed|fatal|invalid|unknown)\b(?!\W*(?:null|false|none|0)\b|":\s*(?:""|\[\]|{}))'
    r'|{\s*"(?:(?:ok|success)":\s*false|status":\s*"error")'
)
_FAILURE_PHRASES = (
    *("cannot ", "can't ", "could not ", "unable to "),
    *("denied", "not found", "not exist", "no such "),
)
_NOTHING = re.compile(
    r"\W*(?:no|nothing)\b|0 (?:result|match|hits|rows|items|files)"
    r'|(?:{\s*"\w+":\s*)?\[\s*\](?:,\s*"\w+":\s*(?:\[\s*\]|0))*\s*}?\Z'
    r'|{[^[]*"(?:results|matches|hits|items)":\s*\[\][^[]*\Z'
)
_NOTHING_PHRASES = ("no result", "no match", "no hits", "no rows", " 0 result", " 0 match")
_ALL_IS_WELL = re.compile(
    r"\W*(?:no (?:output|content|error|warning|problem|diagnostic|violation|vulnerab|conflict)"
    r'|(?:errors?|failed|failures|warnings|diagnostics)")'
)

_ESCAPE = re.compile(r"\\.")
_WORD = re.compile(r"(\w+)")
_BLANKS = re.compile(r"\*(?:\W*\*)+")


class AnsweredCall(Struct, array_like=True, gc=False):
    tool: str
    key: bytes
    """The loose `CallKey`."""
    asked: Moment
    answered: Moment
    may_write: bool
    bare_key: bytes | None = None
    """The key without the arguments in which a model describes its call, if others remain."""
    nature: Nature = "data"
    shape: bytes | tuple[str, bytes] | None = None
    """Unless it is data: the answer's words, and the call's, which they may echo. Few are ever
    compared, so only `compact` puts a digest in their place."""
    size: int = 0
    text: bytes = b""
    digest: bytes | None = None
    """Stands in for a `text` that is long, whose times or ids are the data, or once `compact`."""
    checksum: int = 0
    """Of the answer as it was, times and ids included."""

    def has_answer_of(self, other: "AnsweredCall") -> bool:
        if self.text == other.text and self.digest == other.digest:
            return True
        return self._steady_digest() == other._steady_digest()

    def has_shape_of(self, other: "AnsweredCall") -> bool:
        return other.shape is not None and _shape_digest(self.shape) == _shape_digest(other.shape)

    def compact(self) -> "AnsweredCall":
        """The same for any comparison, but with no text."""
        return replace(
            self, text=b"", digest=self._steady_digest(), shape=_shape_digest(self.shape)
        )

    def again(self, later: "AnsweredCall") -> "AnsweredCall":
        """A later call, as if it had had this answer."""
        return replace(self, asked=later.asked, answered=later.answered)

    def _steady_digest(self) -> bytes:
        return self.digest or volatile.steady_digest(self.text)


def asked_call(request: Message, tool: Tool, may_write: bool, asked: Moment) -> AnsweredCall:
    """A logged call that has no answer yet."""
    key = key_of(request, tool.name, tool.required).loose
    call, given = AnsweredCall(tool.name, key, asked, asked, may_write), request.arguments
    if not (_REMARKS.isdisjoint(given) or _REMARKS.issuperset(given)):
        bare = without(given, *_REMARKS)
        call.bare_key = call_key(tool.name, bare, tool.required).loose
    return call


def with_answer(
    asked: AnsweredCall, arguments: Any, answer: Message, at: Moment, rule: str | None
) -> AnsweredCall:
    """`answer` is as logged. If a `rule` gave it in the server's place, the log has it only with
    any warning added, so all of that rule's refusals count as one answer, and so does the rest."""
    if rule is not None:
        call = replace(asked, answered=at, text=b"!" * answer.failed + rule.encode())
        return replace(call, nature="failure", shape=call.text) if answer.failed else call
    if answer.summary is None or answer.summary[:2] != (asked, at):
        answer.summary = asked, at, _read(replace(asked, answered=at), as_object(arguments), answer)
    summary: AnsweredCall = answer.summary[2]
    return summary


def _read(call: AnsweredCall, arguments: Json, answer: Message) -> AnsweredCall:
    if answer.said and any(answer.said):  # not decoded, since it may be long
        parts: list[bytes | Raw] = [b"!" * answer.failed, *answer.said]
    else:
        parts = [wire.canonical(substance(answer.read()))]
    text = b"".join(parts)
    call.size, call.checksum = len(text), zlib.crc32(text)
    if call.size > KEPT_BYTES:
        call.digest = volatile.long_digest(map(memoryview, parts))
    else:
        call.text = text
    if answer.failed or call.size < LONG_BYTES:
        _read_words(call, arguments, answer)
    return call


def _read_words(call: AnsweredCall, arguments: Json, answer: Message) -> None:
    """Fill in what only a short answer or an error can tell."""
    words, has_media = error_text(answer), False
    if not words:
        result = as_object(answer.read().get("result"))
        if structured := result.get("structuredContent"):
            words = wire.dump(structured).decode(errors="replace")
        else:
            has_media = len(wire.texts(result)) < len(wire.as_list(result.get("content")))
    if answer.failed:
        call.nature = "failure"
    elif not has_media:
        call.nature = _nature(words.strip()[:200].lower(), arguments, call.may_write)
    if call.nature != "data":
        call.shape = words[:_ERROR_CHARACTERS], _values(arguments)
    elif volatile.is_the_data(call.tool, words):
        call.digest = sha256(call.text).digest()[:16]
    if call.bare_key and call.may_write and call.nature == "data" and volatile.holds_id(call.text):
        call.bare_key = None  # it made something, and the description is that thing's


def _nature(opening: str, arguments: Json, may_write: bool) -> Nature:
    """What a success says, going by how its text opens."""
    if arguments.keys() == {"thought"} or (not opening and _is_a_remark(arguments)):
        return "idle"
    if not opening:
        return "data" if may_write else "nothing"
    if _FAILURE.match(opening):
        return "failure"
    for phrase in filter(opening.__contains__, _FAILURE_PHRASES):
        if phrase not in _lower_json(arguments):
            return "failure"
    finds_nothing = _NOTHING.match(opening) or any(map(opening.__contains__, _NOTHING_PHRASES))
    if not finds_nothing or _ALL_IS_WELL.match(opening):
        return "data"
    asked = _lower_json(arguments)
    is_a_write = may_write and (len(asked) >= _QUERY_BYTES or _SQL_WRITE.search(asked))
    return "data" if is_a_write else "nothing"


def _lower_json(arguments: Json) -> str:
    return wire.dump(arguments).decode(errors="replace").lower()


def _is_a_remark(arguments: Json) -> bool:
    """Whether a call only has the model's words in it."""
    return bool(arguments) and all(
        type(value) is str and (name in _REMARKS or _SENTENCE.match(value))
        for name, value in arguments.items()
    )


def error_text(answer: Message) -> str:
    """The text of a result, or the message of an error."""
    document = answer.read()
    text = " ".join(wire.texts(as_object(document.get("result"))))
    return text or str(as_object(document.get("error")).get("message", ""))


def without_echoes(text: str, arguments: Any) -> str:
    """An error's text, with `*` for each run of words that come from the call's arguments."""
    return _blanked(text[:_ERROR_CHARACTERS], _values(as_object(arguments)))


def _values(arguments: Json) -> bytes:
    return wire.dump(list(arguments.values()))[: 10 * _ERROR_CHARACTERS]


@lru_cache(maxsize=64)
def _shape_digest(shape: bytes | tuple[str, bytes] | None) -> bytes | None:
    if isinstance(shape, tuple):
        return volatile.steady_digest(_blanked(*shape).encode(errors="replace"))
    return shape


def _blanked(text: str, values: bytes) -> str:
    echoed = set(_WORD.findall(_ESCAPE.sub(" ", values.decode(errors="replace"))))
    parts = _WORD.split(text)
    parts[1::2] = ["*" if word in echoed else word for word in parts[1::2]]
    return _BLANKS.sub("*", "".join(parts))
