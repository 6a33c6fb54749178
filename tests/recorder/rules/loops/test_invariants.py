"""What holds of notes and warnings under any policy and any traffic."""

import json
import random
from collections import Counter

import pytest

from recorder.policy import Policy, Repeats
from tests.support.playbook import Playbook, text_result, tool

CLOSED = {"type": "object", "properties": {"text": {}}, "additionalProperties": False}
TOOLS = [
    tool("doc", deterministic=True),
    tool("rows", deterministic=True, outputSchema=CLOSED),
    tool("poll", read_only=True, outputSchema=CLOSED),
    tool("write"),
]
CONTEXTS = [{}, {}, {"threadId": "x"}, {"threadId": "x", "windowId": "x:1"}, {"threadId": "y"}]


def random_policy(rng):
    return Repeats(
        notes=rng.random() < 0.9,
        full_answers=rng.choice([1, 2, 2]),
        deterministic=rng.choice([(), ("*",), ("write",)]),
        single_client=rng.random() < 0.5,
        warn_loops=rng.random() < 0.5,
        advice=rng.random() < 0.5,
        stop_after=rng.choice([None, None, 2, 5]),
    )


def traffic(proxy, rng, tools):
    """Yields each call that the client got an answer to, its context, and the server's answer."""
    waiting, version = [], 0
    proxy.lists(*tools)
    for _ in range(150):
        move = rng.random()
        if move < 0.45:
            name, context = rng.choice(tools)["name"], rng.choice(CONTEXTS)
            call = proxy.call(name, topic=rng.choice("aaab"), _meta=context)
            if call.event:
                yield call, context, None
            else:
                waiting.append((call, context))
        elif move < 0.97 and waiting:
            call, context = waiting.pop(rng.randrange(len(waiting)))
            version += rng.random() < 0.01
            text = f"{call.params['arguments']['topic']} {version} " * rng.choice([1, *[200] * 30])
            result = text_result(text, **({"isError": True} if rng.random() < 0.1 else {}))
            if call.params["name"] in ("rows", "poll"):
                result["structuredContent"] = {"text": text}
            if rng.random() < 0.05:
                call.cancel().server_returns(result)
            else:
                yield call.server_returns(result), context, result
        elif move > 0.99:
            proxy.wait(rng.choice([10, 130]))
        elif move > 0.98:
            proxy.lists(*tools)


def test_the_invariants_hold():
    seen = Counter()
    for seed in range(120):
        rng = random.Random(seed)
        policy = random_policy(rng)
        proxy, had = Playbook(Policy(policy), modern=seed % 2), set()
        for call, context, said in traffic(proxy, rng, TOOLS):
            if said is None:
                assert policy.stop_after and call.outcome == "refused"
                assert "was not run" in call.text
                seen["refused"] += 1
                continue
            assert call.result.get("isError") == said.get("isError")
            what = json.dumps([context, call.params["name"], call.params["arguments"], said])
            if said["content"][0] in call.result["content"]:
                structured = call.result.get("structuredContent", {})
                structured.pop("recorder/note", None)
                assert structured == said.get("structuredContent", {})
                had.add(what)
                seen["told"] += "recorder proxy" in call.text
            else:
                assert what in had and (context or policy.single_client)
                seen["withheld"] += 1
        if seed % 10 == 0:
            proxy.check()

    assert min(seen[each] for each in ("refused", "told", "withheld")) > 50


@pytest.mark.parametrize("seed", range(10))
def test_with_no_option_unmarked_tools_are_relayed_byte_for_byte(seed):
    proxy = Playbook()

    assert len(list(traffic(proxy, random.Random(seed), TOOLS[2:]))) > 20
    assert all(event.target for event in proxy.log if event.kind == "message")
    assert not any(event.source == "proxy" for event in proxy.log)
