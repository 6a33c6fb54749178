import json

import pytest

from recorder.protocol import wire
from recorder.tokens import estimate
from replay.stats.census import Census, SessionCounts
from replay.stats.failures import Place
from replay.stats.figures import Latency, MeanAndRange
from tests.support.playbook import Playbook, policy, tool


def figures(*proxies):
    census = Census("docs")
    for proxy in proxies:
        census.add(SessionCounts.of(proxy.session.id, proxy.stored()))
    return census.figures(learned=lambda: ["doc"])


def of(name, *proxies):
    return next(each for each in figures(*proxies).tools if each.name == name)


def listing(*tools, toml=""):
    proxy = Playbook(policy(toml))
    proxy.lists(*tools)
    return proxy


def test_each_call_is_counted_under_its_outcome():
    proxy = listing(tool("doc", deterministic=True))
    for _ in range(4):
        proxy.call("doc", name="sql").answered("x" * 400)
    proxy.call("doc", name="nothing").server_fails("No such page")
    proxy.call("doc", name="slow")

    doc = of("doc", proxy)

    assert (doc.calls, doc.noted, doc.errors, doc.unanswered, doc.repeats) == (6, 2, 1, 1, 3)
    assert doc.answer_tokens == estimate(sum(row.characters for row in proxy.timeline().calls))


def test_latency_is_the_servers_so_notes_are_left_out():
    proxy = listing(tool("doc", deterministic=True))
    for ms in range(1, 101):
        call = proxy.call("doc", page=ms)
        proxy.now += (ms - 1) * 1000
        call.server_answers("text")
    proxy.call("doc", page=100).server_answers("text")  # takes 1 ms
    for _ in range(200):
        assert proxy.call("doc", page=100).server_answers("text").note

    assert of("doc", proxy).latency_ms == Latency(p50=50, p95=95, max=100)


def test_the_wait_for_a_confirmation_is_not_latency():
    proxy = Playbook(policy('confirm.tools = ["stop"]'), capabilities={"elicitation": {}})
    proxy.initialize()
    proxy.lists(tool("stop"))
    call = proxy.call("stop")
    proxy.wait(30)
    yes = {"action": "accept", "content": {"approve": True}}
    proxy.client_sends(id=proxy.own("client")[0]["id"], result=yes)
    call.server_answers("stopped")

    assert of("stop", proxy).latency_ms.max == 1


def test_a_tool_is_never_used_only_if_no_session_called_it():
    tools = tool("a"), tool("b"), tool("idle", description="x" * 4000)
    first, second = listing(*tools), listing(*tools)
    first.call("a").server_answers("1")
    second.call("b").server_answers("2")
    second.call("invented").server_fails("Unknown tool")

    assert figures(first, second).never_used == ["idle"]
    assert of("idle", first, second).listing_tokens == estimate(len(wire.dump(tools[2])))
    assert of("invented", first, second).listing_tokens is None


def test_a_hidden_tool_costs_no_listing_tokens():
    proxy = listing(tool("a"), tool("secret"), toml='tools.hide = ["secret"]')

    assert [each.name for each in figures(proxy).tools] == ["a"]


def test_a_listing_counts_once_with_all_its_pages():
    proxy, pages = Playbook(), [tool("a"), tool("b")]
    for _ in range(3):
        proxy.request("tools/list").server_returns({"tools": pages[:1], "nextCursor": "2"})
        proxy.request("tools/list", {"cursor": "2"}).server_returns({"tools": pages[1:]})

    size = estimate(sum(len(wire.dump(entry)) for entry in pages))
    assert figures(proxy).per_session["listing_tokens"] == MeanAndRange(size, size, size)


@pytest.mark.parametrize(
    ("answers", "read_only", "verdict"),
    [
        ([["a"]], True, "unknown"),
        ([["a", "a"]], True, "consistent"),
        ([["a"], ["a"]], False, "consistent"),
        ([["a"], ["a"]], True, "learned"),
        ([["a", "a"], ["a", "b"]], True, "varies"),
    ],
)
def test_the_verdict_on_determinism(answers, read_only, verdict):
    proxies = [listing(tool("doc", read_only=read_only)) for _ in answers]
    for proxy, texts in zip(proxies, answers, strict=True):
        for text in texts:
            proxy.call("doc").server_answers(text)

    assert of("doc", *proxies).determinism.verdict == verdict


def test_a_contradiction_names_its_calls_in_the_order_they_were_made():
    proxy = listing(tool("clock", deterministic=True))
    slow = proxy.call("other")
    proxy.call("clock").server_answers("noon")
    proxy.request("ping").server_returns({})
    proxy.call("clock").server_answers("one")
    slow.server_answers("done")

    found = of("clock", proxy).determinism

    assert found.marked
    assert found.contradiction == [Place(proxy.session.id, 1), Place(proxy.session.id, 2)]


def causes(proxy):
    return [(each.count, each.cause) for each in figures(proxy).failures]


def test_157_edits_fail_for_three_causes():
    proxy = Playbook()
    words = ["the", "not", "file", "was", "route", "in", "block"]
    for n in range(157):
        path = f"routes/r{n}.yaml"
        call = proxy.call("edit", path=path, find=f"log: {words[n % 7]} step")
        quoted = "\n".join(words[n % 5 :])
        if n < 16:
            call.server_fails(f"The text was not found in {path}. The whole file:\n{quoted}")
        elif n < 21:
            call.server_fails(f"The text was not found in {path}. Nearest, line {n}:\n{quoted}")
        elif n < 25:
            call.server_fails(f"The text occurs {n} times in {path}")
        else:
            call.server_answers("Done")

    assert causes(proxy) == [
        (16, "The text was not found in *. The whole file:"),
        (5, "The text was not found in *. Nearest, line *:"),
        (4, "The text occurs * times in *"),
    ]


def test_an_error_that_only_echoes_the_call_swallows_no_other_cause():
    proxy = Playbook()
    for name in ("alpha", "beta", "gamma"):
        proxy.call("read", path=name).server_fails(f"Error: {name}")
    proxy.call("read", path="delta").server_fails("Error: permission denied")

    assert causes(proxy) == [(3, "Error: *"), (1, "Error: permission denied")]


def test_a_traceback_is_grouped_by_its_last_line():
    proxy = Playbook()
    for depth, last in enumerate(["KeyError: 1", "KeyError: 2", "MemoryError"]):
        frames = "  File main.py\n" * depth
        proxy.call("run").server_fails(f"Traceback (most recent call last):\n{frames}{last}\n")

    assert causes(proxy) == [(2, "KeyError: *"), (1, "MemoryError")]


def test_a_warning_of_the_proxy_is_no_part_of_the_cause():
    proxy = Playbook(policy("repeats.warn_loops = true"))
    calls = [proxy.call("read", path=f"f{n}").server_fails("Disk is full") for n in range(5)]

    assert "Warning" in calls[-1].text
    assert causes(proxy) == [(5, "Disk is full")]


def test_protocol_errors_and_refusals_have_causes_too():
    proxy = listing(tool("a"), tool("drop"), toml='tools.hide = ["drop"]')
    proxy.server_sends(id=proxy.call("a").id, error={"code": -32602, "message": "Bad params"})
    refusal = proxy.call("drop").event

    error, refused = figures(proxy).failures

    assert (error.outcome, error.cause, error.example_at.call) == ("error", "Bad params", 0)
    assert refused.outcome == "refused" and refused.example in json.dumps(json.loads(refusal.body))
