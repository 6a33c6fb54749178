"""Seeded sessions in which the client and the server do whatever they like."""

import json
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recorder.core.state import State, apply
from recorder.log.reader import Log
from recorder.transports.framing.lines import Lines
from tests.support.playbook import Playbook, policy, text_result, tool

TOOLS = [tool("doc", deterministic=True), tool("poll", read_only=True), tool("write")]
EVERY_RULE = """
repeats = { warn_loops = true, deterministic = ["doc"] }
sql = { read_only = { poll = "query" }, writes = "confirm" }
confirm = { risky = true, rules = [{ tool = "*", argument = "path", outside = "/a" }] }
edit = { read = { tool = "poll" }, write = { tool = "write" } }
identifiers.propagate = true
arguments_as_body.doc = "body"
[tools]
mode = "core"
core = ["doc", "poll"]
loader = "load"
groups = [{ name = "g", tools = ["write"], when = { tool = "poll" }, guidance = "{value}" }]
"""


def chaotic_session(seed):
    """Returns the playbook, and for each note how often that answer had been received."""
    rng, proxy = random.Random(seed), Playbook()
    open_calls, received, evidence = [], Counter(), []
    last, version = {}, 0

    def observe(call, key):
        if call.outcome == "noted":
            evidence.append(received[key, last.get(key)])
        elif call.outcome == "answered":
            last[key] = call.text
            received[key, call.text] += 1

    for _ in range(120):
        move = rng.random()
        if move < 0.45:
            name = rng.choice(["doc", "doc", "doc", "doc", "poll", "write"])
            topic, thread = rng.choice("aab"), rng.choice("xxy")
            blank = rng.choice([{}, {}, {"version": ""}])
            call = proxy.call(name, topic=topic, _meta={"threadId": thread}, **blank)
            if call.event:
                observe(call, (thread, name, topic))
            else:
                open_calls.append((call, (thread, name, topic)))
        elif move < 0.9 and open_calls:
            call, key = open_calls.pop(rng.randrange(len(open_calls)))
            version += rng.random() < 0.01
            if rng.random() < 0.1:
                call.cancel().server_answers(f"{key[2]} {version}")
            else:
                observe(call.server_answers(f"{key[2]} {version}", isError=rng.random() < 0.1), key)
        elif move > 0.99:
            proxy.initialize()
            received.clear()
        elif move > 0.98:
            proxy.wait(rng.choice([10, 130]))
        elif move > 0.9:
            proxy.lists(*TOOLS)
    return proxy, evidence


def test_no_note_is_given_for_an_answer_that_was_not_received_twice():
    evidence = [times for seed in range(150) for times in chaotic_session(seed)[1]]

    assert len(evidence) > 300
    assert min(evidence) >= 2


@pytest.mark.parametrize("seed", range(10))
def test_the_state_folded_from_the_stored_log_is_the_live_state(seed, tmp_path):
    proxy, _ = chaotic_session(seed)
    proxy.call("doc", password="a-long-secret").answered("a-long-secret \ud83d")
    folded = State.initial(proxy.session.state.start, proxy.session.state.memories)

    with Log(proxy.save(tmp_path / "log.db")) as log:
        for event in log.events(proxy.session.id):
            apply(folded, event)

    folded.catch_up()
    proxy.session.state.catch_up()
    assert folded == proxy.session.state


KEYS = st.sampled_from(
    [
        "name",
        "arguments",
        "_meta",
        "tools",
        "content",
        "isError",
        "inputSchema",
        "required",
        "annotations",
        "requestId",
        "path",
        "query",
        "find",
        "replace",
        "count",
        "structuredContent",
        "nextCursor",
        "requestState",
        "inputResponses",
        "threadId",
        "capabilities",
        "elicitation",
        "protocolVersion",
        "properties",
        "text",
        "action",
        "notifications",
    ]
)
WORDS = st.sampled_from(["doc", "poll", "write", "edit_snippet", "load", "", "\ud83d", "/a/b"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
METHODS = st.sampled_from(
    ["tools/call"] * 4
    + ["tools/list", "initialize", "notifications/cancelled", "subscriptions/listen", "\ud83d"]
)
IDS = st.integers(0, 2) | VALUES
CALLS = st.fixed_dictionaries({"name": WORDS, "arguments": VALUES})
MESSAGES = (
    st.fixed_dictionaries({"method": METHODS}, optional={"id": IDS, "params": CALLS | VALUES})
    | st.fixed_dictionaries({"id": IDS, "result": VALUES})
    | st.fixed_dictionaries({"error": VALUES}, optional={"id": IDS})
)
LINES = (MESSAGES | st.lists(MESSAGES, max_size=3) | VALUES).map(
    lambda value: json.dumps(value).encode()
) | st.binary(max_size=8).filter(lambda line: b"\n" not in line)
TRAFFIC = st.lists(st.tuples(st.sampled_from(["client", "server"]), LINES), max_size=10)


@settings(max_examples=100)
@given(TRAFFIC)
def test_any_traffic_is_relayed_byte_for_byte_and_replays(traffic):
    proxy = Playbook()

    for source, line in traffic:
        (sent,) = proxy.receive(source, line)
        assert (sent.body, sent.target == source) == (line, False)
    proxy.check()


@settings(max_examples=100)
@given(TRAFFIC, st.lists(VALUES, max_size=5), st.booleans())
def test_no_traffic_breaks_a_rule(traffic, results, modern):
    proxy = Playbook(policy(EVERY_RULE), modern, capabilities={"elicitation": {}})
    odd = iter(results)

    def serve(request):
        usual = {"tools": TOOLS} if request["method"] == "tools/list" else text_result("text")
        return {"content": next(odd, None) or usual.get("content")} | {"tools": TOOLS}

    proxy.serves = serve
    for source, line in traffic:
        proxy.receive(source, line)
    proxy.wait(1000)
    proxy.tell("exit", "server", {"status": 0})

    assert proxy.timeline().rerun.differences == []
    assert not proxy.session.is_holding


@given(st.binary(max_size=60).map(lambda data: data.replace(b"\0", b"\n")), st.data())
def test_lines_are_the_same_however_the_reads_are_split(stream, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)))))
    framing = Lines(on_oversize=pytest.fail)

    parts = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    lines = [line for part in parts for line in framing.feed(part)]

    assert [*lines, framing.rest()] == stream.split(b"\n")
