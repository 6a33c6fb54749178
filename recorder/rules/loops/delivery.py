"""Put the proxy's words where the model will see them, and leave the answer's own data alone.

Some apps show only `structuredContent`, so the words go there too, and a listed `outputSchema` is
widened to allow them. Others cut a long answer short, so there the words also come first.
"""

from typing import Any

from recorder.core.state import State
from recorder.protocol import wire
from recorder.protocol.revisions import without
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json, Message, as_list, as_object

NOTE_KEY = "recorder/note"
_LONG_CHARACTERS = 20_000
_LONG_LINES = 1000
_NOTE_SCHEMA = {"type": "string", "pattern": "recorder proxy"}
_DEMANDS = ("required", "minProperties")
_CONSTRAINS_KEYS = frozenset(
    {"$ref", "allOf", "anyOf", "oneOf", "not", "if", "const", "enum"}
    | {"maxProperties", "propertyNames", "patternProperties", "dependentSchemas"}
)


def has_room(answer: Message) -> bool:
    """False for an answer of a shape that MCP does not have. Words would displace its data."""
    document = answer.read()
    if document.get("error") is not None:
        return isinstance(document["error"], dict)
    result = document.get("result")
    return isinstance(result, dict) and isinstance(result.get("content"), list | None)


def with_words(answer: Message, text: str, meta: Json | None = None) -> Json:
    """The `result` or the `error` of the whole answer, with the text added."""
    document = answer.document()
    if isinstance(error := document.get("error"), dict):
        return {"error": error | {"message": f"{error.get('message', '')}\n{text}"}}
    result, block = as_object(document.get("result")), wire.text_block(text)
    content, structured = as_list(result.get("content")), result.get("structuredContent")
    if not content and structured is not None:  # some apps show that only if there is no content
        content = [wire.text_block(wire.dump(structured).decode(errors="replace"))]
    said = "".join(wire.texts({"content": content}))
    is_long = len(said) > _LONG_CHARACTERS or said.count("\n") > _LONG_LINES
    result["content"] = [block] * is_long + content + [block]
    if isinstance(structured, dict):
        result["structuredContent"] = {NOTE_KEY: text} | structured
    if meta:
        result["_meta"] = as_object(result.get("_meta")) | meta
    return {"result": result}


def in_place_of(state: State, tool: str, answer: Message, text: str, meta: Json) -> Json | None:
    """A result with the text alone. None if a client might hold it against the tool's schema."""
    result = {"content": [wire.text_block(text)], "_meta": meta}
    structured = as_object(answer.read().get("result")).get("structuredContent")
    listed = state.catalog.tools.get(tool)
    if structured is None and not (listed and listed.structured):
        return result
    if listed and isinstance(structured, dict):
        return result | {"structuredContent": {NOTE_KEY: text}}
    return None


def widened(state: State, tool: Tool, schema: Json) -> Json:
    """A tool's `outputSchema`, as it must be for whatever the proxy may do to its answers."""
    policy = state.start.policy.repeats
    may_replace = policy.notes and state.is_claimed(tool)
    if not (tool.is_for_model and (may_replace or policy.warns)):
        return schema
    if schema.get("type", "object") != "object":
        return schema
    if not _CONSTRAINS_KEYS.isdisjoint(schema):
        return _or_note(schema)
    # As little as will do: typed clients build the class of every answer from the schema.
    changes: Json = {}
    rest = schema.get("additionalProperties", True)
    if isinstance(rest, dict) and rest:  # a mapping, which must not turn into a record
        changes["additionalProperties"] = {"anyOf": [rest, _NOTE_SCHEMA]}
    elif rest is False or schema.get("unevaluatedProperties", True) not in (True, {}):
        changes["properties"] = as_object(schema.get("properties")) | {NOTE_KEY: _NOTE_SCHEMA}
    demands = {key: schema[key] for key in _DEMANDS if key in schema and may_replace}
    if demands:
        changes["anyOf"] = [demands, {"required": [NOTE_KEY]}]
    if not changes:
        return schema
    return without(schema, *demands) | changes


def _or_note(schema: Json) -> Json:
    """A schema that cannot be opened up becomes one of two alternatives."""
    head = {key: schema[key] for key in ("$schema", "$id") if key in schema}
    own = _moved(without(schema, *head))
    return head | {"type": "object", "anyOf": [own, {"required": [NOTE_KEY]}]}


def _moved(schema: Json) -> Json:
    """Make its references to its own parts point into the first alternative."""
    todo: list[Any] = [schema]
    while todo:
        part = todo.pop()
        if isinstance(part, list):
            todo += part
        elif isinstance(part, dict):
            ref = part.get("$ref")
            if isinstance(ref, str) and (ref == "#" or ref.startswith("#/")):
                part["$ref"] = f"#/anyOf/0{ref[1:]}"
            todo += part.values()
    return schema
