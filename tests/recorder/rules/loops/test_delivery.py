"""A note in `structuredContent` must fit the schema that the client was given."""

import jsonschema
import pytest

from tests.support.playbook import tool

TEXT = {"type": "string"}
OPEN = {"type": "object", "properties": {"text": TEXT}, "required": ["text"]}
CLOSED = OPEN | {"additionalProperties": False}
SCHEMAS = {
    "open": OPEN,
    "closed": CLOSED,
    "typed rest": OPEN | {"additionalProperties": {"type": "integer"}},
    "unevaluated": OPEN | {"unevaluatedProperties": False},
    "sized": OPEN | {"minProperties": 1, "maxProperties": 1},
    "union": {"type": "object", "oneOf": [CLOSED, {"required": ["other"]}]},
    "reference": {"type": "object", "$ref": "#/$defs/Page", "$defs": {"Page": CLOSED}},
    "recursive": {
        "type": "object",
        "allOf": [CLOSED | {"properties": {"text": TEXT, "up": {"$ref": "#"}}}],
    },
}
DATA = {"text": "m" * 2000}


@pytest.mark.parametrize("name", SCHEMAS)
@pytest.mark.parametrize(
    ("toml", "keeps_data"),
    [
        ("repeats.warn_loops = true", True),
        ("repeats.deterministic = ['doc']", True),
        ("repeats = { deterministic = ['doc'], single_client = true }", False),
    ],
)
def test_the_model_finds_it_in_the_structured_part(play, modern, name, toml, keeps_data):
    proxy = play(toml, modern=modern)
    schema = proxy.lists(tool("doc", outputSchema=SCHEMAS[name])).result["tools"][0]["outputSchema"]

    calls = [proxy.call("doc").answered(DATA["text"], structuredContent=DATA) for _ in range(3)]

    for call in calls:
        jsonschema.validate(call.result["structuredContent"], schema)
    structured = calls[2].result["structuredContent"]
    assert "recorder proxy" in structured.pop("recorder/note") and "isError" not in calls[2].result
    assert structured == (DATA if keeps_data else {})
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"text": 5}, schema)


def test_a_structured_part_that_is_no_object_is_kept_whole(play):
    proxy = play("repeats = { deterministic = ['doc'], single_client = true }", modern=True)
    listed = tool("doc", outputSchema={"type": "array"})
    assert proxy.lists(listed).result["tools"][0]["outputSchema"] == {"type": "array"}

    third = [proxy.call("doc").answered("m" * 2000, structuredContent=[1]) for _ in range(3)][-1]

    assert third.result["structuredContent"] == [1] and "recorder proxy" in third.text


def test_with_no_option_the_schema_of_an_unmarked_tool_is_left_alone(play):
    assert play().lists(tool("doc", outputSchema=CLOSED)).event.source == "server"


@pytest.mark.parametrize("toml", ["repeats.warn_loops = true", "repeats.deterministic = ['doc']"])
@pytest.mark.parametrize("values", [True, {"type": "integer"}])
def test_a_mapping_gets_no_properties(play, toml, values):
    """With one, fastmcp's client makes an object of every answer, where it made a dict."""
    listed = tool("doc", outputSchema={"type": "object", "additionalProperties": values})

    schema = play(toml).lists(listed).result["tools"][0]["outputSchema"]

    assert "properties" not in schema


def test_a_warning_is_never_the_only_content(play):
    proxy = play("repeats.warn_loops = true")
    answer = {"content": [], "structuredContent": {"price": 4.25}}

    third = [proxy.call("price").server_returns(answer) for _ in range(3)][-1]

    assert third.text.startswith('{"price":4.25}\nWarning')


@pytest.mark.parametrize("toml", ["repeats.warn_loops = true", "repeats.deterministic = ['doc']"])
@pytest.mark.parametrize("odd", [{"result": [1]}, {"result": {"content": "text"}}, {"error": "no"}])
def test_an_answer_of_an_odd_shape_is_relayed_as_it_is(play, toml, odd):
    proxy = play(toml)
    proxy.lists(tool("doc"))

    for _ in range(4):
        call = proxy.call("doc")
        proxy.server_sends(id=call.id, **odd)

        assert call.event.source == "server"
