"""When two calls ask the same question, and when two answers are the same answer."""

from collections.abc import Container
from hashlib import sha256
from typing import Any

from msgspec import Struct

from recorder import wire
from recorder.wire import Json, Message

CONFIRM_KEY = "recorder-confirm"
ROUND = frozenset({"inputResponses", "requestState"})
_PLAIN_CALL = frozenset({"name", "arguments", "_meta"})
_ENVELOPE = ("_meta", "resultType", "isError")


class Question(Struct, frozen=True, gc=False):
    tool: str
    exact: bytes
    """A digest that ignores key order and JSON spelling."""
    loose: bytes
    """A digest that also ignores optional arguments that are null or blank."""


def digest(value: Any) -> bytes:
    return sha256(wire.canonical(value)).digest()[:16]


def _is_blank(value: Any) -> bool:
    return value is None or (type(value) is str and not value.strip())


def question(tool: str, arguments: Any, required: Container[str] = ()) -> Question:
    if arguments is None:
        arguments = {}
    exact = digest([tool, arguments])
    given = wire.as_object(arguments)
    if not any(map(_is_blank, given.values())):
        return Question(tool, exact, exact)
    kept = {key: value for key, value in given.items() if not _is_blank(value) or key in required}
    return Question(tool, exact, exact if len(kept) == len(given) else digest([tool, kept]))


def question_of(call: Message, tool: str, required: frozenset[str]) -> Question:
    """The same for a message, worked out once: a rule, the fold and a timeline all ask."""
    if call.question is None or call.question[0] != required:
        call.question = required, question(tool, call.params.get("arguments"), required)
    asked: Question = call.question[1]
    return asked


def is_plain_call(message: Message) -> bool:
    """False for a call that asks for a task or continues an `input_required` round of the
    server's. The reply to the proxy's own confirmation is the call itself."""
    keys = message.params.keys()
    if message.kind == "request" and keys <= _PLAIN_CALL:
        return True
    is_confirmed = str(message.params.get("requestState")).startswith(CONFIRM_KEY)
    return is_confirmed and keys - ROUND <= _PLAIN_CALL


def substance(result: Json) -> Json:
    """A result without the fields that differ between equal answers."""
    kept = result.copy()
    for key in _ENVELOPE:
        kept.pop(key, None)
    return kept


def answer_digest(answer: Message) -> bytes:
    """Equal for equal answers, whatever their ids and `_meta`."""
    if answer.digest is None:
        document = answer.read()
        result = document.get("result")
        if type(result) is dict:
            answer.digest = digest([answer.failed, substance(result)])
        else:
            answer.digest = digest([result, document.get("error")] if document else answer.raw)
    return answer.digest
