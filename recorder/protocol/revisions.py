"""What differs between the revisions of MCP.

The legacy revisions open with `initialize`, keep a session, and let the server send requests. The
modern one has none of that: each request carries its revision and the client's capabilities in
`_meta`, and a server that needs input says so in a result. No other module compares revisions.
"""

from recorder.protocol import methods, wire
from recorder.protocol.wire import Json

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
"""The revisions that open with `initialize`, oldest first."""
MODERN = "2026-07-28"

SERVER_KEY = "io.modelcontextprotocol/serverInfo"
HANDSHAKES = (methods.INITIALIZE, methods.DISCOVER)
SUBSCRIBING = (methods.SUBSCRIBE, methods.UNSUBSCRIBE)
TASK_WRITES = ("tasks/cancel", "tasks/update")
INCIDENTAL = (methods.PING, "roots/list")
"""Servers ask these at any time, so a call that one falls into seldom depends on it."""
CACHING = ("ttlMs", "cacheScope")
"""Fields of a result that only 2026-07-28 has."""
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
"""Their values in a result that no client may keep."""
URL_ELICITATION_REQUIRED = -32042
"""A legacy error, which the modern revision replaces with an `input_required` result."""

_ONLY_LEGACY = (methods.INITIALIZE, methods.PING, methods.SET_LOG_LEVEL, *SUBSCRIBING)
_ONLY_MODERN = (methods.DISCOVER, methods.LISTEN)
_MODERN_STATUS = {
    wire.HEADER_MISMATCH: 400,
    wire.MISSING_CAPABILITY: 400,
    wire.UNSUPPORTED_VERSION: 400,
    wire.METHOD_NOT_FOUND: 404,
}


def is_modern(revision: str | None) -> bool:
    return (revision or "") >= MODERN


def has_elicitation(revision: str | None) -> bool:
    return (revision or "") >= "2025-06-18"


def has_method(method: str | None, modern: bool) -> bool:
    """False for a method that only the other era has."""
    return method not in (_ONLY_LEGACY if modern else _ONLY_MODERN)


def missing_resource_code(modern: bool) -> int:
    return wire.INVALID_PARAMS if modern else -32002


def http_status(error_code: object, modern: bool) -> int:
    """The status of an HTTP response whose body is this JSON-RPC error.

    A legacy client would take 404 to mean that its session is over, so it gets 200 for any
    request that could be read.
    """
    if error_code == wire.PARSE_ERROR:
        return 400
    if modern and isinstance(error_code, int):
        return _MODERN_STATUS.get(error_code, 200)
    return 200


def completed(result: Json, modern: bool) -> Json:
    """A final result, with the `resultType` that the modern revision requires."""
    return {"resultType": "complete", **result} if modern else result


def is_cacheable(method: str) -> bool:
    """Whether a modern result of this method must have the `CACHING` fields."""
    return method.endswith("/list") or method in (methods.READ_RESOURCE, methods.DISCOVER)


def needs_input(result: Json) -> bool:
    """Whether a modern server asks for the request again, with the client's input."""
    return result.get("resultType") == "input_required"


def without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}
