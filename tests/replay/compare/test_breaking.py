"""Which changes to a tool's schemas are called breaking."""

import pytest

from replay.compare.checks import changes


def called_out(key, old, new):
    listings = [{"result": {"tools": {"find": {key: schema}}}} for schema in (old, new)]
    found = changes(*listings)
    assert found
    return found[0].breaks


def test_the_order_of_a_schema_s_sets_is_no_change():
    def listing(names):
        return {"result": {"tools": {"find": {"inputSchema": field(required=names, enum=names)}}}}

    assert not changes(listing(["a", "b"]), listing(["b", "a"]))


def field(**schema):
    return {"properties": {"size": schema}}


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ({}, {"required": ["a"]}, 'new required argument "a"'),
        ({"required": ["a"]}, {"required": ["b"]}, 'new required argument "b"'),
        (field(), {"properties": {}}, 'the argument "size" is gone'),
        (field(type="string"), field(type="integer"), "the argument's type changed"),
        (field(enum=["s", "m"]), field(enum=["s"]), "the argument's enum changed"),
        (field(), field(enum=["s"]), "the argument's enum changed"),
        (field(maximum=9), field(maximum=5), "the argument's maximum is tighter"),
        ({}, {"additionalProperties": False}, "other arguments are now refused"),
        (field(), field(pattern="^a"), "the argument's pattern changed"),
        (field(anyOf=[{}, {"type": "null"}]), field(anyOf=[{}]), "the argument's type changed"),
        ({"required": ["a"]}, {}, None),
        ({"properties": {}}, {"properties": {"type": {"type": "string"}}}, None),
        (field(type="integer"), field(type=["number", "null"]), None),
        (field(enum=["s"]), field(enum=["s", "m"]), None),
        (field(maximum=5), field(maximum=9), None),
        (field(description="Big"), field(description="Large"), None),
    ],
)
def test_an_input_breaks_if_it_takes_less(old, new, text):
    assert called_out("inputSchema", old, new) == text


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        (field(), {"properties": {}}, 'the field "size" is gone'),
        ({"required": ["a"]}, {}, '"a" may now be missing'),
        (field(type="string"), field(type=["string", "null"]), "the field's type changed"),
        ({}, {"required": ["a"]}, None),
    ],
)
def test_an_output_breaks_if_it_promises_less(old, new, text):
    assert called_out("outputSchema", old, new) == text
