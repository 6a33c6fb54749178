import json

import pytest

from recorder.core.events import Head
from tests.support.commands import rows
from tests.support.playbook import tool

ORDER = {
    "customerName": "Alice",
    "items": [{"sku": "TSHIRT", "quantity": 2}, {"sku": "MUG", "quantity": 1}],
}
BODY = "arguments_as_body.place_order = 'body'"
IDS = {"claudecode/toolUseId": "call_abc123", "vscode.conversationId": "conversation_456"}
OURS = {"recorder/callId": "call_abc123", "recorder/conversationId": "conversation_456"}


def place_order(**schema):
    properties = {"customerName": {}, "items": {}, "body": {"type": "string"}}
    return tool("place_order", inputSchema={"type": "object", "properties": properties, **schema})


def test_by_default_ids_are_in_the_calls_view_and_the_call_is_untouched(play, tmp_path):
    proxy = play()
    call = proxy.call("place_order", _meta=IDS, **ORDER)
    proxy.call("place_order")

    assert call.as_the_server_got_it == call.params
    assert rows(proxy.save(tmp_path / "log.db"), "select call_id, conversation_id from calls") == [
        ("call_abc123", "conversation_456"),
        (None, None),
    ]


def test_ids_reach_the_server_under_our_keys(play, modern):
    call = play("identifiers.propagate = true", modern=modern).call("a", _meta=IDS, **ORDER)

    assert call.as_the_server_got_it == call.params | {"_meta": call.params["_meta"] | OURS}


def test_an_id_from_a_header_is_passed_on_and_a_missing_one_is_left_out(play):
    proxy = play("identifiers.propagate = true")
    proxy.tell("http", "client", Head({"x-conversation-id": "c1"}, "POST"), exchange=1)

    assert proxy.call("a", _exchange=1).as_the_server_got_it["_meta"] == {
        "recorder/conversationId": "c1"
    }
    assert "_meta" not in proxy.call("a").as_the_server_got_it


@pytest.mark.parametrize("arguments", [ORDER, {}])
def test_the_body_holds_the_arguments_which_also_stay(play, modern, arguments):
    proxy = play(BODY, modern=modern)
    listed = proxy.lists(place_order(required=["body"])).result["tools"][0]["inputSchema"]

    got = proxy.call("place_order", **arguments).as_the_server_got_it["arguments"]

    assert json.loads(got.pop("body")) == got == arguments
    assert "body" not in listed["properties"] and listed["required"] == []


@pytest.mark.parametrize(("more", "kept"), [(False, {}), (True, {"extra": 1})])
def test_the_body_holds_only_what_the_schema_allows_even_before_a_listing(play, more, kept):
    proxy = play(BODY)
    listing = {"tools": [place_order(additionalProperties=more)]}
    proxy.serves = lambda request: listing if request["method"] == "tools/list" else None

    call = proxy.call("place_order", body="forged", extra=1, **ORDER)

    assert json.loads(call.as_the_server_got_it["arguments"]["body"]) == ORDER | kept


def test_a_rewritten_call_keeps_unknown_fields_and_exact_numbers(play):
    proxy = play(BODY + "\nidentifiers.propagate = true")
    proxy.lists(place_order())
    numbers = b'{"n":12345678901234567890123,"price":0.10000000000000000001}'

    (sent,) = proxy.receive(
        "client",
        b'{"jsonrpc":"2.0","id":1,"x":1.50,"method":"tools/call","params":{"name":"place_order",'
        b'"arguments":%b,"_meta":{"callId":"c"}}}' % numbers,
    )

    assert b'"x":1.50' in sent.body and numbers[:-1] in sent.body
    assert sent.message.arguments["body"] == numbers.decode()


def test_arguments_that_are_no_object_are_left_for_the_server_to_judge(play):
    call = play(BODY).request("tools/call", {"name": "place_order", "arguments": '{"a": 1}'})

    assert call.as_the_server_got_it == call.params


def test_a_header_id_that_looks_like_a_token_is_passed_on_as_it_came(play):
    proxy, token = play("identifiers.propagate = true"), "ghp_" + "aB3" * 12
    proxy.tell("http", "client", Head({"x-conversation-id": token}, "POST"), exchange=1)

    assert token in proxy.call("a", _exchange=1).as_the_server_got_it["_meta"].values()
    assert not any(token.encode() in event.body for event in proxy.log)
