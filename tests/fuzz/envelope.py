"""Any lines, from either side, are relayed as they are, can be stored, and replay."""

import json

from recorder.protocol import wire
from tests.support.playbook import Playbook

SEEDS = [
    b'{"id":1,"method":"tools/call","params":{"name":"a","arguments":{"token":"abcd1234efgh"},'
    b'"_meta":{"threadId":"t"}}}\n{"id":1,"result":{"content":[{"text":"\\ud83d"}],"x":NaN}}',
    b'[{"id":"a","method":"tools/list"}]\n[{"id":"a","result":{"tools":[{"name":"a"}]}}]',
    b'{"method":"notifications/cancelled","params":{"requestId":1.0e1}}\nbanner\xff',
]


def one_input(data):
    proxy = Playbook()
    for number, line in enumerate(data.split(b"\n")):
        json.loads(wire.strict(line), parse_int=str)
        for sent in proxy.receive(("client", "server")[number % 2], line):
            assert sent.source == "proxy" or sent.body == line or sent.batch
    assert proxy.timeline().rerun.differences == []
