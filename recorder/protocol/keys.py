"""When two calls are the same call, and when two answers are the same answer."""

from collections.abc import Container
from hashlib import sha256
from typing import Any

from msgspec import Struct

from recorder.protocol import methods, wire
from recorder.protocol.wire import Json, Message

PLACEHOLDER_START = b"[redacted:"
CONFIRM_KEY = "recorder-confirm"
ROUND = frozenset({"inputResponses", "requestState"})
"""The params with which a client continues an `input_required` round."""
_PLAIN_CALL = frozenset({"name", "arguments", "_meta"})


class CallKey(Struct, frozen=True, gc=False):
    tool: str
    exact: bytes
    """A digest that ignores key order and JSON spelling."""
    loose: bytes
    """A digest that also ignores optional arguments that are null or blank."""


def digest(value: Any) -> bytes:
    return sha256(wire.canonical(value)).digest()[:16]


def given_fields(fields: Json) -> Json:
    """An object less its `_meta` and its nulls, which say nothing about what is asked."""
    return {name: value for name, value in fields.items() if name != "_meta" and value is not None}


def asked_params(method: str | None, params: Json) -> Json:
    """What a request of any method asks, less what tells only which client asked.

    Absent, null and empty arguments are equal: `{}` for a tool call, and absent otherwise.
    """
    if method in (methods.INITIALIZE, methods.DISCOVER):
        return {}
    asked = given_fields(params)
    if method == methods.CALL_TOOL:
        asked.setdefault("arguments", {})
    elif asked.get("arguments") == {}:
        del asked["arguments"]
    return asked


def request_key(method: str | None, params: Json) -> bytes:
    """Canonical JSON that is equal for requests that ask the same.

    For plain tool calls it is equal exactly when `CallKey.exact` is.
    """
    return wire.canonical([method, asked_params(method, params)])


def holds_placeholder(value: Any) -> bool:
    return PLACEHOLDER_START in wire.dump(value)


def call_key(tool: str, arguments: Any, required: Container[str] = ()) -> CallKey:
    exact = loose = digest([tool, {} if arguments is None else arguments])
    given = wire.as_object(arguments)
    blank = [
        name
        for name, value in given.items()
        if (value is None or (type(value) is str and not value.strip())) and name not in required
    ]
    if blank:
        loose = digest([tool, {name: given[name] for name in given.keys() - blank}])
    return CallKey(tool, exact, loose)


def key_of(call: Message, tool: str, required: frozenset[str]) -> CallKey:
    """The `call_key` of a message, worked out once."""
    if call.key is None or call.key[0] != required:
        call.key = required, call_key(tool, call.params.get("arguments"), required)
    key: CallKey = call.key[1]
    return key


def is_plain_call(message: Message) -> bool:
    """False for a call that asks for a task or continues an `input_required` round of the
    server's. The reply to the proxy's own confirmation is the call itself."""
    keys = message.params.keys()
    if message.kind == "request" and keys <= _PLAIN_CALL:
        return True
    is_confirmed = str(message.params.get("requestState")).startswith(CONFIRM_KEY)
    return is_confirmed and keys - ROUND <= _PLAIN_CALL


def substance(response: Json) -> Json:
    """`{"result": ...}` or `{"error": ...}`, less what two equal answers may differ in: the id,
    `_meta`, and fields that only spell out their default."""
    if response.get("error") is not None:
        return {"error": response["error"]}
    result = response.get("result")
    if type(result) is dict:
        result = result.copy()
        result.pop("_meta", None)
        if result.get("isError") is None or result["isError"] is False:
            result.pop("isError", None)
        if result.get("resultType") in (None, "complete"):
            result.pop("resultType", None)
    return {"result": result}


def answer_digest(answer: Message) -> bytes:
    """Equal for answers with the same `substance`."""
    if answer.digest is None:
        document = answer.read()
        answer.digest = digest(substance(document) if document else answer.raw)
    return answer.digest


class AnswerDigest(Struct, array_like=True, gc=False):
    """As much of a logged answer as it takes to judge whether its tool is deterministic."""

    digest: bytes
    request: int
    """The `seq` of the call."""
    secrets: int

    @classmethod
    def of(cls, answer: Message, request: int) -> "AnswerDigest":
        return cls(answer_digest(answer), request, answer.raw.count(PLACEHOLDER_START))

    def contradicts(self, earlier: "AnswerDigest") -> bool:
        """Whether this and an earlier answer to the same call show that the tool varies.

        They do not if this one has more placeholders: a secret that was learned in between makes
        one answer look like two in the log.
        """
        return self.digest != earlier.digest and self.secrets <= earlier.secrets
