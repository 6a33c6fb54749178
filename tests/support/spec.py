"""Check messages against the JSON schemas of the MCP specification.

The schemas are not ours to ship. Put `schema-REVISION.json` in the folder that MCP_SPEC names, or
in ../shared/spec beside the repository.
"""

import json
import os
from functools import cache
from pathlib import Path

import jsonschema
import pytest

SHARED = Path(__file__).parents[3] / "shared"
SPEC = Path(os.environ.get("MCP_SPEC") or SHARED / "spec")
ABSENT = f"No message was checked against MCP's schemas: {SPEC} is absent. Set MCP_SPEC."
needs_spec = pytest.mark.skipif(not SPEC.is_dir(), reason=ABSENT)


@cache
def _definitions(revision):
    return json.loads((SPEC / f"schema-{revision}.json").read_bytes())["$defs"]


@cache
def _validator(revision, name):
    schema = {"$defs": _definitions(revision), "$ref": f"#/$defs/{name}"}
    return jsonschema.Draft202012Validator(schema)


@cache
def _name(revision, method):
    """The definition of the request or notification with this method."""
    for name, definition in _definitions(revision).items():
        named = definition.get("properties", {}).get("method", {}).get("const")
        if named == method and name != "ClientNotification":
            return name
    raise AssertionError(f"{revision} has no {method}")


def check(message, revision, method=None):
    """Raises unless the message is valid. For a response, `method` is that of its request."""
    _validator(revision, "JSONRPCMessage").validate(message)
    if "method" in message:
        _validator(revision, _name(revision, message["method"])).validate(message)
    elif "result" in message:
        name = _name(revision, method).replace("Request", "Result")
        if message["result"].get("resultType") == "input_required":
            name = "InputRequiredResult"
        name = name if name in _definitions(revision) else "EmptyResult"
        _validator(revision, name).validate(message["result"])
