import json
from functools import partial
from unittest.mock import Mock

import pytest

from recorder.transports.framing.lines import Lines
from recorder.transports.framing.oversize import in_place_of

BULK = {"rows": [{"text": "x" * 5000, "id": 9}], "id": 8}


def fed(message, size):
    listener, data = Mock(), json.dumps(message).encode() + b"\nnext\n"
    stream = Lines(limit=2000, in_its_place=partial(in_place_of, listener))
    parts = (data[at : at + size] for at in range(0, len(data), size))
    *lines, following = (line for part in parts for line in stream.feed(part))
    assert following == b"next"
    return list(map(json.loads, lines)), listener


@pytest.mark.parametrize("size", [1, 1500])
@pytest.mark.parametrize(
    "answer",
    [
        {"jsonrpc": "2.0", "id": 7, "result": BULK},
        {"result": BULK, "jsonrpc": "2.0", "id": "a-7"},
        {"error": BULK, "id": 7, "jsonrpc": "2.0"},
    ],
)
def test_an_answer_past_the_limit_fails_its_own_request_alone(answer, size):
    [error], listener = fed(answer, size)

    assert error["id"] == answer["id"] and "over 128 MiB" in error["error"]["message"]
    assert not listener.method_calls


@pytest.mark.parametrize(
    ("message", "told"),
    [
        ({"jsonrpc": "2.0", "method": "notifications/message", "params": BULK}, "tell"),
        ({"jsonrpc": "2.0", "id": 7, "method": "sampling/createMessage", "params": BULK}, "failed"),
        ({"result": BULK, "id": 7, "more": BULK}, "failed"),
    ],
)
def test_any_other_message_is_reported_and_leaves_no_request_waiting_for_it(message, told):
    lines, listener = fed(message, 1500)

    assert (lines, [call[0] for call in listener.method_calls]) == ([], [told])
