"""Say to a client of one era what was recorded in the other, and what was not recorded at all.

The legacy revisions have a handshake and requests from the server. 2026-07-28 has neither.
"""

from typing import Any

from recorder.protocol import wire
from recorder.protocol.revisions import (
    CACHING,
    HANDSHAKES,
    LEGACY,
    SERVER_KEY,
    SUBSCRIBING,
    without,
)
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json, as_object
from replay.mock.meaning import Manner
from replay.mock.recording import Index, Recording

_ONLY_LEGACY = ("initialize", "ping", "logging/setLevel", *SUBSCRIBING)
_ONLY_MODERN = ("server/discover", "subscriptions/listen")
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
_MISSING_RESOURCE = -32002
_URL_ELICITATION = -32042


def needs_client(response: Json) -> bool:
    """Whether this is one step of an exchange that has no form in the other era."""
    result = as_object(response.get("result"))
    if as_object(response.get("error")).get("code") == _URL_ELICITATION:
        return True
    return result.get("resultType", "complete") != "complete" or "task" in result


def translated(method: str, response: Json, modern: bool) -> Json:
    """A plain response in the form that the client's era requires."""
    if type(result := response.get("result")) is dict:
        return response | {"result": (_modern if modern else _legacy)(method, result)}
    error = as_object(response.get("error"))
    if method == "resources/read" and error.get("code") == _missing_resource(not modern):
        return response | {"error": error | {"code": _missing_resource(modern)}}
    return response


def _missing_resource(modern: bool) -> int:
    return wire.INVALID_PARAMS if modern else _MISSING_RESOURCE


def _modern(method: str, result: Json) -> Json:
    is_cacheable = method.endswith("/list") or method in ("resources/read", "server/discover")
    return (_UNCACHED if is_cacheable else {}) | result | {"resultType": "complete"}


def _legacy(method: str, result: Json) -> Json:
    result = without(result, "resultType", *CACHING)
    if meta := without(as_object(result.pop("_meta", None)), SERVER_KEY):
        result["_meta"] = meta
    if type(result.get("structuredContent", {})) is not dict:
        del result["structuredContent"]  # the text blocks say the same
    for tool in entries(result) if method == "tools/list" else ():
        if as_object(tool.get("outputSchema")).get("type") != "object":
            tool.pop("outputSchema", None)
        for schema in tool.get("inputSchema"), tool.get("outputSchema"):
            properties = as_object(as_object(schema).get("properties"))
            for name, value in properties.items():
                if type(value) is bool:
                    properties[name] = {} if value else {"not": {}}
    return result


def agreed_version(asked: Any, offered: Any) -> Any:
    """An older client keeps its own revision, as it would with the server itself."""
    return min(asked, offered) if asked in LEGACY and offered in LEGACY else offered


def objection(request: wire.Message, manner: Manner) -> Json | None:
    """The error for a revision that the mock does not know, or a method that it does not have."""
    if request.kind != "request":
        return None
    if manner.modern and manner.version != wire.MODERN:
        data = {"supported": [wire.MODERN], "requested": manner.version}
        return {"code": wire.UNSUPPORTED_VERSION, "message": "Unsupported revision", "data": data}
    if request.method in (_ONLY_LEGACY if manner.modern else _ONLY_MODERN):
        return {"code": wire.METHOD_NOT_FOUND, "message": "This revision has no such method"}
    return None


def stand_in(recording: Recording, request: wire.Message) -> Json | None:
    """A result for what clients ask of their own accord, which a recording may well lack."""
    method, modern = request.method, request.modern
    if method == "initialize":
        version = agreed_version(request.params.get("protocolVersion"), LEGACY[-1])
        return {"protocolVersion": version, **_introduction(recording, "extensions")}
    if method == "server/discover":
        known = _introduction(recording, "tasks")
        meta = {SERVER_KEY: known.pop("serverInfo")}
        return _modern(method, {"supportedVersions": [wire.MODERN], **known, "_meta": meta})
    if method == "tools/list" and request.params.get("cursor") is None:
        called = dict.fromkeys(take.request.tool for take in recording.whole.takes)
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in called if name]
        return _modern(method, {"tools": tools}) if modern else {"tools": tools}
    if method in SUBSCRIBING:
        return {} if any(take.manner.modern for take in recording.whole.takes) else None
    return {} if method in ("ping", "logging/setLevel") else None


def _introduction(recording: Recording, foreign: str) -> Json:
    """What the server said of itself in either era's handshake, or else what it was asked for."""
    said = _handshake(recording.opening) or _handshake(recording.whole)
    if said is None:
        asked = {(take.request.method or "").split("/")[0] for take in recording.whole.takes}
        offered = [name for name in ("prompts", "resources") if name in asked]
        said = {"capabilities": {name: {} for name in ("tools", *offered)}}
    nameless = {"name": recording.sessions[0].start.name, "version": "0"}
    server = said.get("serverInfo") or as_object(said.get("_meta")).get(SERVER_KEY) or nameless
    instructions = {"instructions": said["instructions"]} if said.get("instructions") else {}
    capabilities = without(as_object(said.get("capabilities")), foreign)
    return {"capabilities": capabilities, "serverInfo": server, **instructions}


def _handshake(index: Index) -> Json | None:
    return next((result for method in HANDSHAKES for result in index.results(method)), None)
