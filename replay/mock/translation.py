"""Give a legacy client what a modern one recorded, or the reverse, and make up what is lacking.

The legacy revisions have a handshake and requests from the server. The modern one has neither.
"""

from typing import Any

from recorder.protocol import methods, revisions, wire
from recorder.protocol.revisions import LEGACY, MODERN, SERVER_KEY, missing_resource_code, without
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json, as_object
from replay.mock.candidates import ClientProfile
from replay.mock.index import CallIndex
from replay.mock.recording import Recording


def needs_client(response: Json) -> bool:
    """Whether this is one step of an exchange that has no form in the other revision."""
    result = as_object(response.get("result"))
    if as_object(response.get("error")).get("code") == revisions.URL_ELICITATION_REQUIRED:
        return True
    return result.get("resultType", "complete") != "complete" or "task" in result


def translated(method: str, response: Json, modern: bool) -> Json:
    """A plain response in the form that the client's revision requires."""
    if type(result := response.get("result")) is dict:
        translate = _modern if modern else _legacy
        return response | {"result": translate(method, result)}
    error = as_object(response.get("error"))
    if method == methods.READ_RESOURCE and error.get("code") == missing_resource_code(not modern):
        return response | {"error": error | {"code": missing_resource_code(modern)}}
    return response


def _modern(method: str, result: Json) -> Json:
    caching = revisions.UNCACHED if revisions.is_cacheable(method) else {}
    return caching | result | {"resultType": "complete"}


def _legacy(method: str, result: Json) -> Json:
    result = without(result, "resultType", *revisions.CACHING)
    if meta := without(as_object(result.pop("_meta", None)), SERVER_KEY):
        result["_meta"] = meta
    if type(result.get("structuredContent", {})) is not dict:
        del result["structuredContent"]  # the text blocks say the same
    for tool in entries(result) if method == methods.LIST_TOOLS else ():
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


def revision_error(request: wire.Message, profile: ClientProfile) -> Json | None:
    """The error for a revision that the mock does not know, or a method that it does not have."""
    if request.kind != "request":
        return None
    if profile.modern and profile.version != MODERN:
        data = {"supported": [MODERN], "requested": profile.version}
        return {"code": wire.UNSUPPORTED_VERSION, "message": "Unsupported revision", "data": data}
    if not revisions.has_method(request.method, profile.modern):
        return {"code": wire.METHOD_NOT_FOUND, "message": "This revision has no such method"}
    return None


def made_up_result(recording: Recording, request: wire.Message) -> Json | None:
    """A result for what clients ask of their own accord, which a recording may well lack."""
    method, modern = request.method, request.modern
    if method == methods.INITIALIZE:
        version = agreed_version(request.params.get("protocolVersion"), LEGACY[-1])
        return {"protocolVersion": version, **_introduction(recording, "extensions")}
    if method == methods.DISCOVER:
        known = _introduction(recording, "tasks")
        meta = {SERVER_KEY: known.pop("serverInfo")}
        return _modern(method, {"supportedVersions": [MODERN], **known, "_meta": meta})
    if method == methods.LIST_TOOLS and request.params.get("cursor") is None:
        called = dict.fromkeys(each.tool for each in recording.whole.candidates)
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in called if name]
        return _modern(method, {"tools": tools}) if modern else {"tools": tools}
    if method in revisions.SUBSCRIBING:
        if any(each.profile.modern for each in recording.whole.candidates):
            return {}
    elif method in (methods.PING, methods.SET_LOG_LEVEL):
        return {}
    return None


def _introduction(recording: Recording, foreign: str) -> Json:
    """What the server said of itself in either handshake, or else what it was asked for."""
    said = _handshake(recording.opening) or _handshake(recording.whole)
    if said is None:
        asked = {(each.method or "").split("/")[0] for each in recording.whole.candidates}
        offered = [name for name in ("prompts", "resources") if name in asked]
        said = {"capabilities": {name: {} for name in ("tools", *offered)}}
    nameless = {"name": recording.sessions[0].start.name, "version": "0"}
    server = said.get("serverInfo") or as_object(said.get("_meta")).get(SERVER_KEY) or nameless
    instructions = {"instructions": said["instructions"]} if said.get("instructions") else {}
    capabilities = without(as_object(said.get("capabilities")), foreign)
    return {"capabilities": capabilities, "serverInfo": server, **instructions}


def _handshake(index: CallIndex) -> Json | None:
    results = (result for method in revisions.HANDSHAKES for result in index.results(method))
    return next(results, None)
