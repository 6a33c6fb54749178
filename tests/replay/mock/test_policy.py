"""The recorded rules run again, and find the requests that they made in the recording."""

import pytest

from recorder.overlay import Overlay
from tests.support.playbook import Playbook, policy, text_result, tool

GROUPS = """
[tools]
mode = "core"
core = ["get_status"]

[[tools.groups]]
name = "sql"
tools = ["execute_sql"]
when = { tool = "get_status", path = "datasources" }
"""
EDIT = """
[edit]
read = { tool = "read" }
write = { tool = "write" }
"""


def recording(rules, tools, answer, **setup):
    proxy = Playbook(policy(rules), **setup)
    proxy.initialize()
    proxy.serves = lambda request: (
        {"tools": tools} if request["method"] == "tools/list" else answer(request["params"])
    )
    return proxy


def test_a_probe_of_the_proxys_own_is_answered(serve):
    tools = [tool("get_status", read_only=True), tool("execute_sql"), tool("other")]
    proxy = recording(GROUPS, tools, lambda _: text_result('{"datasources": ["db"]}'))
    listing = proxy.request("tools/list").result
    client = serve(proxy)()

    assert client.ask("tools/list") == listing
    assert "execute_sql" in [each["name"] for each in listing["tools"]]
    assert not client.misses


def test_an_edit_reads_and_writes_again(serve):
    files = {"a.txt": "one two"}

    def answer(params):
        path, content = params["arguments"]["path"], params["arguments"].get("content")
        files[path] = content or files[path]
        return text_result("written" if content else files[path])

    tools = [tool("read", read_only=True), tool("write")]
    proxy = recording(EDIT + "trust_reads = true", tools, answer)
    proxy.request("tools/list")
    edited = proxy.call("edit_snippet", path="a.txt", find="two", replace="2").result
    proxy.call("read", path="a.txt")
    client = serve(proxy)()

    assert client.text("read", path="a.txt") == "one two"
    assert client.call("edit_snippet", path="a.txt", find="two", replace="2") == edited
    assert client.text("read", path="a.txt") == "one 2"


@pytest.mark.parametrize("finding", [True, False, "crlf"])
def test_an_edit_of_a_long_file_goes_by_what_the_recordings_machine_found(serve, finding):
    text = "one\n" + "two\n" * 99
    proxy = recording(
        EDIT,
        [tool("read", read_only=True), tool("write")],
        lambda params: text_result(text if params["name"] == "read" else "written"),
        look_up=lambda lookup: finding if lookup.topic == "file" else None,
    )
    edited = proxy.call("edit_snippet", path="a.txt", find="one", replace="1").result
    client = serve(proxy)()

    assert client.call("edit_snippet", path="a.txt", find="one", replace="1") == edited
    assert bool(edited.get("isError")) is not bool(finding)
    assert not client.misses


def test_a_body_that_the_proxy_adds_does_not_make_key_order_or_an_ignored_path_count(serve):
    rules = 'arguments_as_body.order = "body"'
    proxy = recording(rules, [tool("order")], lambda _: text_result("placed"))
    proxy.call("order", item="tea", count=2, nonce=1)
    client = serve(proxy, ignore=["arguments.nonce"])()

    assert client.text("order", nonce=2, count=2, item="tea") == "placed"
    assert 'arguments.item ("tea").' in client.miss("order", item="jam", count=2)


def test_a_confirmed_call_is_confirmed_again(serve):
    asks, yes = {"elicitation": {}}, {"action": "accept", "content": {"approve": True}}
    rules = 'confirm.tools = ["stop"]'
    proxy = recording(rules, [tool("stop")], lambda _: text_result("stopped"), capabilities=asks)
    proxy.call("stop")
    proxy.client_sends(id=proxy.own("client")[0]["id"], result=yes)
    client = serve(proxy)(capabilities=asks)

    (question,) = client.request("tools/call", name="stop")

    assert client.send(id=question["id"], result=yes)[0]["result"] == text_result("stopped")


def test_a_refused_call_never_reached_the_server(serve):
    proxy = recording('confirm.tools = ["stop"]', [tool("stop")], lambda _: text_result("stopped"))
    assert proxy.call("stop").outcome == "refused"
    client = serve(proxy, overlay=Overlay(yes=True))()

    assert "The proxy answered call 1 itself" in client.miss("stop")
