"""A recorded call as a candidate answer to a live request: what it asks, and who asked it.

Two requests match when they ask the same. The client's profile (revision, capabilities, HTTP
headers) never causes a miss: it chooses among the candidates for one request, since a server may
answer two clients differently.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from hashlib import sha256
from typing import Any

from msgspec import Struct

from recorder.core.events import Head
from recorder.core.state import exit_reason
from recorder.log.calls import RecordedCall
from recorder.policy import Policy, matches
from recorder.protocol import methods, wire
from recorder.protocol.keys import given_fields
from recorder.protocol.paths import Ignored, Path, members
from recorder.protocol.revisions import INCIDENTAL, TASK_WRITES, without
from recorder.protocol.wire import Json, Message, as_object
from recorder.redaction import PLACEHOLDER, Redactor
from recorder.transports.framing.headers import PARAM

SESSION_SPAN = 2**40
"""A call's position is its session's index times this, plus the `seq` at which it was sent."""


class ClientProfile(Struct, frozen=True, gc=False):
    modern: bool = False
    version: str | None = None
    capabilities: bytes = b"null"
    samples: bytes = b""
    """What the client's model said in an `input_required` round."""
    headers: tuple[tuple[str, str], ...] = ()
    """Those that a server checks against the body."""

    @staticmethod
    def of(request: Message, headers: Mapping[str, str] | None) -> "ClientProfile":
        """What a request itself says of its client."""
        params, meta = request.params, request.meta
        checked = _checked_headers(headers) if headers else ()
        if wire.VERSION_KEY in meta:
            replies = as_object(params.get("inputResponses")).values()
            samples = b"".join(wire.canonical(reply) for reply in replies if _is_sample(reply))
            capabilities = wire.canonical(meta.get(wire.CAPABILITIES_KEY))
            return ClientProfile(True, str(meta[wire.VERSION_KEY]), capabilities, samples, checked)
        if request.method == methods.INITIALIZE:
            version = str(params.get("protocolVersion"))
            capabilities = wire.canonical(params.get("capabilities"))
            return ClientProfile(False, version, capabilities, b"", checked)
        return ClientProfile(headers=checked)

    def on(self, connection: "ClientProfile") -> "ClientProfile":
        """A request that names no revision has what the connection's `initialize` declared."""
        if self.version is not None:
            return self
        if self.headers == connection.headers:
            return connection
        return ClientProfile(False, connection.version, connection.capabilities, b"", self.headers)

    def offers(self, capability: str) -> bool:
        return capability in as_object(wire.load(self.capabilities))


class Candidate(Struct, eq=False, gc=False):
    """Its fields say all that a pass over every call needs, so that such a pass reads none."""

    session: int
    position: int
    key: bytes
    profile: ClientProfile
    method: str | None
    tool: str | None
    succeeded: bool
    """It reached the server, and did not fail."""
    is_revoked: bool
    is_plain: bool
    """The server answered it, with no fault and no doubt."""
    trail: bytes
    """A digest of the steps that its session had made before."""
    source: RecordedCall | bytes
    unpack: Callable[[bytes], RecordedCall] | None = None
    """Reads a call that a stored index has packed."""

    @property
    def call(self) -> RecordedCall:
        if isinstance(self.source, bytes):
            assert self.unpack
            self.source = self.unpack(self.source)
        return self.source

    @property
    def request(self) -> Message:
        return self.call.last_request.message

    @property
    def params(self) -> Json:
        """What it asks, as far as that counts in matching."""
        return as_object(wire.load(self.key)[1])

    @property
    def is_step(self) -> bool:
        """Whether it is the agent's doing. Clients shake hands, list and ping as they see fit."""
        return self.method in (methods.CALL_TOOL, methods.READ_RESOURCE, "tasks/get", *TASK_WRITES)

    def extending(self, trail: bytes) -> bytes:
        return sha256(trail + self.key).digest()[:8]

    @property
    def involves_client(self) -> bool:
        """Whether the server asked the client something, or left the call open for it."""
        asked = (each.event for each in self.call.during if each.event.message.kind == "request")
        if self.profile.samples or any(event.method not in INCIDENTAL for event in asked):
            return True
        result = as_object(self.response().get("result"))
        return result.get("resultType") not in (None, "complete")

    @property
    def http_head(self) -> Head:
        event = self.call.http_response
        return Head.of(event) if event else Head()

    @property
    def is_broken(self) -> bool:
        """Whether the server or the connection failed before the answer."""
        failure = self.call.failure
        return bool(failure and failure.kind != "timeout" and self.method != methods.LISTEN)

    @property
    def is_cancelled(self) -> bool:
        """Whether the client gave up on it. A closed stream counts only for a tool call."""
        end = self.call.ended_by
        if end is None or self.call.ending != "cancelled" or self.call.server_answer:
            return False
        if end.kind == "closed":
            return self.call.is_tool_call
        return end.source == "client" and self.method != methods.LISTEN

    @property
    def failed(self) -> bool:
        return self.is_broken or self.call.server_failed

    def response(self) -> Json:
        """The server's whole response, decoded afresh. Empty if there was none."""
        answer, failure = self.call.server_answer, self.call.failure
        if answer:
            return self.call.read(answer).document()
        if failure and self.is_broken:
            cause = exit_reason(failure) if failure.kind == "exit" else failure.text
            return {"error": {"code": wire.INTERNAL_ERROR, "message": cause}}
        return {}


def matched_params(request: Message, ignored: Ignored, policy: Policy) -> Json:
    """A request's parameters, less what the user or that policy's rules leave out of matching."""
    params = request.params
    for tools, body in policy.arguments_as_body.items():
        if request.tool is not None and matches(request.tool, [tools]):
            # It only repeats the others, in the client's key order and past any ignored path.
            params = params | {"arguments": without(request.arguments, body)}
            break
    if "inputResponses" in params:
        replies = as_object(params["inputResponses"]).items()
        params = params | {"inputResponses": {name: matched_reply(each) for name, each in replies}}
    if not ignored:
        return params
    kept: Json = ignored.without(params)
    if "name" in params:  # of the tool or prompt, which `**.name` must not take for an argument
        kept["name"] = params["name"]
    return kept


def matched_reply(reply: Any) -> Any:
    """The part of a client's reply to the server on which the rest of a call depends."""
    if _is_sample(reply):
        return "a sample"
    return given_fields(reply) if type(reply) is dict else reply


def leaves(value: Any) -> Iterator[tuple[Path, Any]]:
    """Each string, number, boolean and null in a value, with its path."""
    todo: list[tuple[Path, Any]] = [((), value)]
    while todo:
        path, item = todo.pop()
        if isinstance(item, dict | list):
            todo += [((*path, step), member) for step, member in members(item)]
        else:
            yield path, item


def _checked_headers(headers: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple(
        (name, _as_compared(name, value))
        for name, value in sorted(headers.items())
        if name.startswith("mcp-") or name in ("accept", "content-type")
    )


@lru_cache(maxsize=1024)
def _as_compared(name: str, value: str) -> str:
    """The mock makes its own session ids, and a log may have a placeholder for part of a value."""
    if name == "mcp-session-id":
        return ""
    if name.startswith(PARAM):  # a redactor is cheap to make, and a shared one would learn secrets
        return PLACEHOLDER.sub("", Redactor(b"").headers({name: value})[name])
    return value


def _is_sample(reply: Any) -> bool:
    """Whether this is a model's answer to a sampling request, which no two runs share."""
    return type(reply) is dict and "model" in reply and "role" in reply
