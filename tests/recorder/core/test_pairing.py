import json

from tests.support.playbook import text_result, tool


def answers(proxy):
    """The text that each tool call was paired with, by the call's tool."""
    calls = {event.seq: event.tool for event in proxy.log if event.tool}
    return {
        calls[event.request]: event.message.result()["content"][0]["text"]
        for event in proxy.log
        if event.outcome and event.request in calls
    }


def test_ids_are_typed_and_each_direction_has_its_own(play):
    proxy = play()
    for name, rpc_id in ("zero", 0), ("one", 1), ("string", "1"):
        proxy.call(name, _id=rpc_id)
    proxy.server_sends(id=1, method="sampling/createMessage", params={})
    proxy.client_sends(id=1, result=text_result("sampled"))
    for name, rpc_id in ("string", "1"), ("one", 1), ("zero", 0):
        proxy.server_replies(rpc_id, text_result(name))

    assert answers(proxy) == {"zero": "zero", "one": "one", "string": "string"}
    assert proxy.session.state.pending.by_seq == {}


def test_a_client_that_reuses_one_id_is_paired_rightly_and_gets_notes(play):
    proxy = play("repeats.deterministic = ['doc']")

    calls = [proxy.call("doc", _id=1).answered("manual") for _ in range(3)]

    assert [call.outcome for call in calls] == ["answered", "answered", "noted"]


def test_an_id_that_is_reused_after_a_cancellation_is_paired_with_the_new_call(play):
    proxy = play()
    proxy.call("old", _id=1).cancel()
    proxy.call("new", _id=1).server_answers("new")

    assert answers(proxy) == {"new": "new"}


def test_equal_ids_on_two_exchanges_are_told_apart(play):
    proxy = play(shared=True)
    first, second = proxy.call("a", _id=1, _exchange=1), proxy.call("b", _id=1, _exchange=2)
    second.server_answers("b")
    first.server_answers("a")

    assert answers(proxy) == {"a": "a", "b": "b"}


def test_every_pending_request_gets_an_error_when_the_server_exits(play):
    proxy = play()
    calls = [proxy.call("a"), proxy.request("ping")]
    cancelled = proxy.call("b").cancel()

    proxy.tell("exit", "server", {"status": 3})

    for call in [*calls, proxy.call("late")]:
        assert "exited with status 3" in json.loads(call.event.body)["error"]["message"]
    assert cancelled.event is None


def test_requests_that_are_cancelled_and_never_answered_are_forgotten(play):
    proxy = play()
    for _ in range(1100):
        proxy.request("tools/list").cancel()

    assert len(proxy.session.state.pending.by_seq) == 1024


def batch(*calls):
    members = [
        {"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": {"name": name}}
        for n, name in calls
    ]
    return json.dumps(members, indent=1).replace("\n", "").encode()


def test_a_batch_that_no_rule_touches_leaves_as_it_came(play):
    proxy = play()
    asked = batch((1, "a"), (2, "b"))
    answered = json.dumps(
        [{"id": 2, "result": text_result("b")}, {"id": 1, "result": text_result("a")}]
    ).encode()

    assert [event.body for event in proxy.receive("client", asked)] == [asked]
    assert [event.body for event in proxy.receive("server", answered)] == [answered]
    assert answers(proxy) == {"a": "a", "b": "b"}


def test_a_hidden_tool_in_a_batch_is_refused_and_the_client_gets_one_array(play):
    proxy = play("tools.hide = ['delete']")
    proxy.lists(tool("read"), tool("delete"))

    (forwarded,) = proxy.receive("client", batch((8, "delete"), (9, "read")))
    (answered,) = proxy.server_replies(9, text_result("text"))

    assert forwarded.message.tool == "read"
    refusal, answer = json.loads(answered.body)
    assert (refusal["id"], refusal["result"]["isError"]) == (8, True)
    assert answer == {"jsonrpc": "2.0", "id": 9, "result": text_result("text")}


def test_an_array_that_holds_no_message_is_one_line_of_noise(play):
    proxy = play()

    proxy.receive("server", b'["node", "server.js", "--token", "Zq8-hunter2"]')

    assert proxy.log[-1].kind == "noise" and json.loads(proxy.log[-1].body)[:2] == [
        "node",
        "server.js",
    ]
    assert b"hunter2" not in proxy.log[-1].body


def test_one_stateless_client_cannot_cancel_the_call_of_another(play):
    proxy = play(shared=True)
    call = proxy.call("a", _id=1, _exchange=1)

    proxy.client_sends(2, method="notifications/cancelled", params={"requestId": 1})

    assert call.server_answers("a").outcome == "answered"
