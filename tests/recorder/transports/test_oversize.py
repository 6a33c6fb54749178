import json
from functools import partial
from unittest.mock import Mock

import pytest

from recorder.transports.framing.lines import Lines
from recorder.transports.framing.oversize import Outline

TRICKY = '}]"id": 6, \\" é\\' * 200
BULK = {"rows": [{"text": TRICKY, "id": 9}, [[], {}]], "id": 8}


def fed(message, size):
    listener, data = Mock(), json.dumps(message).encode() + b"\nnext\n"
    stream = Lines(partial(Outline, listener), limit=2000)
    parts = (data[at : at + size] for at in range(0, len(data), size))
    *lines, following = (line for part in parts for line in stream.feed(part))
    assert following == b"next"
    return list(map(json.loads, lines)), listener


@pytest.mark.parametrize("size", [1, 7, 1500])
@pytest.mark.parametrize(
    "answer",
    [
        {"jsonrpc": "2.0", "id": 7, "result": BULK},
        {"result": BULK, "jsonrpc": "2.0", "id": 'a\\"{7'},
        {"error": BULK, "id": 7, "jsonrpc": "2.0"},
        {"error": None, "result": BULK, "id": 7, "more": BULK},
        {"result": TRICKY, "id": "7", "more": [TRICKY]},
    ],
)
def test_an_answer_past_the_limit_fails_its_own_request_alone(answer, size):
    [error], listener = fed(answer, size)

    assert error["id"] == answer["id"] and "over 128 MiB" in error["error"]["message"]
    assert not listener.method_calls


def test_each_answer_in_a_batch_past_the_limit_fails_its_request():
    errors, _ = fed([{"result": BULK, "id": 1}, {"id": 2, "result": {}}], 1500)

    assert [error["id"] for error in errors] == [1, 2]


@pytest.mark.parametrize(
    ("message", "told"),
    [
        ({"jsonrpc": "2.0", "method": "notifications/message", "params": BULK}, "stderr"),
        (
            {"jsonrpc": "2.0", "id": 7, "method": "sampling/createMessage", "params": BULK},
            "failure",
        ),
        ({"result": BULK}, "failure"),
        (TRICKY, "failure"),
    ],
    ids=["notification", "request", "no id", "no message"],
)
def test_any_other_message_is_reported_and_leaves_no_request_waiting_for_it(message, told):
    lines, listener = fed(message, 1500)

    assert (lines, [call.args[0] for call in listener.method_calls]) == ([], [told])
