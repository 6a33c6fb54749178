"""An answered call, as much of it as it takes to tell whether a model is getting anywhere.

This is looser than `keys`, which never errs: two answers are alike here if they differ only in
times, durations and fresh ids, and two calls if they differ only in what they say of themselves.
"""

import re
import zlib
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from recorder.protocol import wire
from recorder.protocol.keys import call_key, key_of, substance
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Message, as_object

Nature = Literal["data", "failure", "nothing", "idle"]
"""`nothing` says that nothing was found. `idle` is an empty answer to a mere remark."""
Moment = tuple[int, int]
"""An event's time and `seq`."""

KEPT_BYTES = 32 * 1024
"""Longer answers are compared byte for byte."""
LONG_BYTES = 1000
"""A shorter answer may be a mere acknowledgement."""
_QUERY_BYTES = 100
"""With longer arguments, "no results" more likely acknowledges a write than ends a search."""
_ERROR_CHARACTERS = 2000

_REMARKS = frozenset(
    {"description", "explanation", "intent", "justification", "rationale", "reasoning", "thought"}
)
_SENTENCE = re.compile(r"[A-Z][a-z']*(?:,? [^\s/=]+){3}")
_OPENS_FAILURE = re.compile(
    r"\W*(?:error|failed|fatal|invalid|unknown)\b(?!\W*(?:null|false|none|0)\b)"
)
_FAILURES = (
    *("cannot ", "can't ", "could not ", "unable to "),
    *("denied", "not found", "not exist", "no such "),
)
_OPENS_NOTHING = re.compile(
    r"\W*(?:no|nothing)\b|0 (?:result|match|hits|rows|items|files)"
    r"|(?:\{\s*\"\w+\":\s*)?\[\s*\](?:,\s*\"\w+\":\s*(?:\[\s*\]|0))*\s*\}?\Z"
)
_NOTHINGS = ("no result", "no match", "no hits", "no rows", " 0 result", " 0 match")
_VOLATILE = re.compile(
    rb"(?:\d{4}-\d\d-\d\d[t ]|\b)\d?\d:\d\d:\d\d(?:[.,]\d+)?"  # a time of day
    rb"|\b1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?\b"  # seconds since 1970, or finer
    rb"|(?<![\d.])\d+(?:\.\d+)? ?(?:ns|us|\xc2\xb5s|ms|s|secs?|(?:milli)?seconds?|mins?|minutes?)\b"
    rb"|(?<![\da-f])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=\d{0,63}[a-f])[\da-f]{16,})"
    rb"|(?:duration|elapsed|took|latency|uptime|time(?:stamp|_?ms|_?taken)|\bp?pid\b"
    rb"|(?:request|trace|span|correlation|process)[_ -]?id)"
    rb"\w{0,12}[\\\"':= ]{1,8}[\w.-]{0,64}\d[\w.-]*",
    re.IGNORECASE,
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
    """The key without the arguments in which a model describes its call, if it has any."""
    nature: Nature = "data"
    shape: bytes | None = None
    """Unless it is data: a digest of the answer without the words that it echoes from the call."""
    size: int = 0
    text: bytes = b""
    digest: bytes | None = None
    """Stands in for `text` in a long answer, and in a call that is `compact`."""

    def has_answer_of(self, other: "AnsweredCall") -> bool:
        if self.text == other.text and self.digest == other.digest:
            return True
        return self._steady_digest() == other._steady_digest()

    def compact(self) -> "AnsweredCall":
        """The same for any comparison, but with no text."""
        return replace(self, text=b"", digest=self._steady_digest())

    def again(self, later: "AnsweredCall") -> "AnsweredCall":
        """A later call, as if it had had this answer."""
        return replace(self, asked=later.asked, answered=later.answered)

    def _steady_digest(self) -> bytes:
        return self.digest or _steady_digest(self.text)


@lru_cache(maxsize=64)
def _steady_digest(text: bytes) -> bytes:
    return sha256(_VOLATILE.sub(b"*", text)).digest()[:16]


def asked_call(request: Message, tool: Tool, may_write: bool, asked: Moment) -> AnsweredCall:
    """A logged call that has no answer yet."""
    key = key_of(request, tool.name, tool.required).loose
    call, given = AnsweredCall(tool.name, key, asked, asked, may_write), request.arguments
    if not _REMARKS.isdisjoint(given):
        bare = {name: value for name, value in given.items() if name not in _REMARKS}
        call.bare_key = call_key(tool.name, bare, tool.required).loose
    return call


def with_answer(
    asked: AnsweredCall, arguments: Any, answer: Message | str, at: Moment
) -> AnsweredCall:
    """`answer` is the server's, as logged; or the name of the rule that answered in its place."""
    call = AnsweredCall(asked.tool, asked.key, asked.asked, at, asked.may_write, asked.bare_key)
    if isinstance(answer, str):
        call.nature, call.text, call.shape = "failure", answer.encode(), answer.encode()
        return call
    text = _said(answer)
    call.size = len(text)
    if len(text) <= KEPT_BYTES:
        call.text = text
    else:
        call.digest = b"%d %d" % (len(text), zlib.crc32(text))
    if answer.failed or len(text) < LONG_BYTES:
        words = error_text(answer)
        call.nature = "failure" if answer.failed else _nature(words, arguments, answer)
        if call.nature != "data":
            shape = without_echoes(words, arguments).encode(errors="replace")
            call.shape = _steady_digest(shape)
    return call


def _nature(words: str, arguments: Any, answer: Message) -> Nature:
    opening = words.strip()[:200].lower()
    if not opening:
        content = wire.as_list(as_object(answer.read().get("result")).get("content"))
        is_text = all(as_object(block).get("type") == "text" for block in content)
        return "idle" if is_text and _is_a_remark(as_object(arguments)) else "data"
    if _OPENS_FAILURE.match(opening) or any(map(opening.__contains__, _FAILURES)):
        return "failure"
    finds_nothing = _OPENS_NOTHING.match(opening) or any(map(opening.__contains__, _NOTHINGS))
    if finds_nothing and len(wire.dump(arguments)) < _QUERY_BYTES:
        return "nothing"
    return "data"


def _is_a_remark(arguments: wire.Json) -> bool:
    """Whether a call only has the model's words in it."""
    return bool(arguments) and all(
        type(value) is str and (name in _REMARKS or _SENTENCE.match(value))
        for name, value in arguments.items()
    )


class _Result(Struct, gc=False, rename="camel"):
    content: Raw = Raw()
    structured_content: Raw = Raw()


class _Response(Struct, gc=False):
    result: _Result


_decode_response = msgspec.json.Decoder(_Response).decode


def _said(answer: Message) -> bytes:
    """What a model may read of an answer. A good one is not decoded, since it may be long."""
    try:
        result = _decode_response(answer.raw).result
    except (ValueError, RecursionError):
        return wire.canonical(substance(answer.read()))
    return b"".join((b"!" if answer.failed else b"", result.content, result.structured_content))


def error_text(answer: Message) -> str:
    """The text of a result, or the message of an error."""
    document = answer.read()
    text = " ".join(wire.texts(as_object(document.get("result"))))
    return text or str(as_object(document.get("error")).get("message", ""))


def without_echoes(text: str, arguments: Any) -> str:
    """An error's text, with `*` for each run of words that come from the call's arguments."""
    values = wire.dump(list(as_object(arguments).values()))[: 10 * _ERROR_CHARACTERS]
    spelled = _ESCAPE.sub(" ", values.decode(errors="replace"))
    echoed = set(_WORD.findall(spelled))
    parts = _WORD.split(text[:_ERROR_CHARACTERS])
    parts[1::2] = ["*" if word in echoed else word for word in parts[1::2]]
    return _BLANKS.sub("*", "".join(parts))
