"""What a request asks, and the manner in which it asks.

Two requests match when they ask the same. The manner (revision, capabilities, HTTP headers) never
causes a miss: it chooses among the recorded answers to one question, since a server may answer
two clients differently.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from recorder.policy import Policy, matches
from recorder.protocol import wire
from recorder.protocol.paths import Ignored, Path, members
from recorder.protocol.revisions import without
from recorder.protocol.wire import Json, Message, as_object


class Manner(Struct, frozen=True, gc=False):
    modern: bool = False
    version: str | None = None
    capabilities: bytes = b"null"
    samples: bytes = b""
    """What the client's model said in an `input_required` round."""
    headers: tuple[tuple[str, str], ...] = ()
    """Those that a server checks against the body."""

    @classmethod
    def of(cls, request: Message, settled: "Manner", headers: Mapping[str, str] | None) -> "Manner":
        """`settled` is the manner of the connection's `initialize`, which later requests keep."""
        params, meta = request.params, request.meta
        checked = _checked(headers) if headers else ()
        if wire.VERSION_KEY in meta:
            replies = as_object(params.get("inputResponses")).values()
            samples = b"".join(wire.canonical(reply) for reply in replies if is_sample(reply))
            capabilities = wire.canonical(meta.get(wire.CAPABILITIES_KEY))
            return cls(True, str(meta[wire.VERSION_KEY]), capabilities, samples, checked)
        if request.method == "initialize":
            capabilities = wire.canonical(params.get("capabilities"))
            return cls(False, str(params.get("protocolVersion")), capabilities, b"", checked)
        if checked == settled.headers:
            return settled
        return cls(False, settled.version, settled.capabilities, b"", checked)

    def offers(self, capability: str) -> bool:
        return capability in as_object(wire.load(self.capabilities))


def _checked(headers: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple(
        (name, "" if name == "mcp-session-id" else value)  # the mock makes its own session ids
        for name, value in sorted(headers.items())
        if name.startswith("mcp-") or name in ("accept", "content-type")
    )


def is_sample(reply: Any) -> bool:
    """Whether this is a model's answer to a sampling request, which no two runs share."""
    return type(reply) is dict and "model" in reply and "role" in reply


def asked(request: Message, ignored: Ignored, policy: Policy) -> Json:
    """The parameters that say what a request asks, once it has passed that policy's rules."""
    if request.method == "initialize":
        return {}
    params = _given(request.params)
    for tools, body in policy.arguments_as_body.items():
        if request.tool is not None and matches(request.tool, [tools]):
            # It only repeats the others, in the client's key order and past any ignored path.
            params["arguments"] = without(request.arguments, body)
            break
    if replies := as_object(params.get("inputResponses")):
        params["inputResponses"] = {name: gist(reply) for name, reply in replies.items()}
    if ignored:
        params = ignored.without(params)
    if params.get("arguments") == {}:
        del params["arguments"]
    return params


def gist(reply: Any) -> Any:
    """The part of a client's reply to the server on which the rest of a call depends."""
    if is_sample(reply):
        return "a sample"
    return _given(reply) if type(reply) is dict else reply


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if name != "_meta" and value is not None}


def key_of(method: str | None, params: Json) -> bytes:
    """Equal for requests that ask the same, whatever their key order and spelling."""
    return wire.canonical([method, params])


def leaves(value: Any) -> Iterator[tuple[Path, Any]]:
    """Each string, number, boolean and null in a value, with its path."""
    todo: list[tuple[Path, Any]] = [((), value)]
    while todo:
        path, item = todo.pop()
        if isinstance(item, dict | list):
            todo += [((*path, step), member) for step, member in members(item)]
        else:
            yield path, item
