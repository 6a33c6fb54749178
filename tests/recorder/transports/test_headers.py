import json

from hypothesis import given
from hypothesis import strategies as st
from mcp.shared.inbound import decode_header_value

from recorder.core.events import Head
from recorder.policy import Policy
from recorder.protocol import wire
from recorder.protocol.revisions import MODERN
from recorder.session import Session, Setup
from recorder.transports.framing.headers import Mirror, logged
from tests.support.network import call, modern, request

PROPERTIES = {
    "region": {"type": "string", "x-mcp-header": "Region"},
    "options": {"properties": {"dry": {"type": "boolean", "x-mcp-header": "Dry-Run"}}},
    "odd": {"type": "string", "x-mcp-header": "No\r\nName"},
}


def parsed(message):
    return wire.parse(json.dumps(message).encode())


def mirror():
    learned = Mirror()
    tools = [{"name": "query", "inputSchema": {"properties": PROPERTIES}}]
    learned.learn(parsed({"id": 1, "result": {"tools": tools}}))
    return learned


def test_a_modern_call_is_repeated_in_headers():
    message = parsed(modern(call("query", region="eu", options={"dry": False}, odd="x")))

    assert mirror().headers(message, {"mcp-param-stale": "1", "cookie": "kept"}) == {
        "cookie": "kept",
        "mcp-protocol-version": MODERN,
        "mcp-method": "tools/call",
        "mcp-name": "query",
        "mcp-param-region": "eu",
        "mcp-param-dry-run": "false",
    }


def test_a_legacy_request_gets_none():
    assert mirror().headers(parsed(call("query", region="eu")), {}) == {}


@given(st.text() | st.sampled_from([" edge ", "=?base64?eA==?=", "a\r\nb: c"]))
def test_any_text_survives_as_a_header_that_the_sdk_can_read(uri):
    message = parsed(modern(request("resources/read", uri=uri)))

    headers = mirror().headers(message, {})

    assert headers["mcp-name"].isascii() and headers["mcp-name"].isprintable()
    assert decode_header_value(headers["mcp-name"]) == uri
    assert mirror().mismatch(message, headers) is None


def test_a_header_that_is_wrong_missing_or_needless_is_named():
    message = parsed(modern(call("query", region="eu")))
    right = mirror().headers(message, {})

    assert mirror().mismatch(message, right | {"mcp-name": "other"}) == "mcp-name"
    assert mirror().mismatch(message, right | {"mcp-param-dry-run": "true"}) == "mcp-param-dry-run"
    del right["mcp-param-region"]
    assert mirror().mismatch(message, right) == "mcp-param-region"


def test_neither_credentials_nor_repeated_arguments_are_logged():
    body = json.dumps(call("query", password="hunter2 ")).encode()
    headers = {
        "authorization": "Basic abc",
        "cookie": "a=b",
        "mcp-name": "query",
        "mcp-param-word": "=?base64?aHVudGVyMiA=?=",
        "x-conversation-id": "c1",
    }

    assert logged(headers, body) == {
        "mcp-name": "query",
        "mcp-param-word": "<arguments.password>",
        "x-conversation-id": "c1",
    }


def test_a_head_is_written_with_its_message_and_redacted_each_time_it_comes():
    writes, token = [], "ghp_" + "a1B2c3" * 6
    session = Session(Setup("docs", Policy(), lambda _, events: writes.append(events), b"key"))
    head = Head({"x-conversation-id": token}, "POST")

    for exchange in 1, 2:
        session.receive("client", [wire.request(exchange, "ping", {})], exchange, head)

    _, first, second = writes
    assert [event.kind for event in first + second] == ["http", "message"] * 2
    assert first[0].body == second[0].body and token.encode() not in second[0].body
