"""Everything beyond one request and one answer."""

import pytest

from recorder.protocol.revisions import MODERN
from recorder.protocol.wire import SUBSCRIPTION_KEY, VERSION_KEY
from tests.support.playbook import Playbook, text_result, tool

ASKS = {"elicitation": {}, "sampling": {}}
FORM = {"message": "Name?", "requestedSchema": {"type": "object", "properties": {}}}
PROMPT = {"messages": [], "maxTokens": 5}
LOG = {"method": "notifications/message", "params": {"level": "info", "data": "working"}}
LEVEL = "io.modelcontextprotocol/logLevel"
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
REVISIONS = pytest.mark.parametrize("modern", [False, True])
RECORDED_ERAS = pytest.mark.parametrize("recorded_modern", [False, True])


def start(modern=False, **setup):
    proxy = Playbook(modern=modern, **setup)
    if not modern:
        proxy.initialize()
    return proxy


def accept(name):
    return {"action": "accept", "content": {"name": name}}


def sample(text):
    return {"role": "assistant", "model": "m", "content": {"type": "text", "text": text}}


def methods(messages):
    return [message.get("method", "answer") for message in messages]


@REVISIONS
@RECORDED_ERAS
def test_progress_comes_in_order_with_the_clients_token_and_only_if_asked(
    serve, recorded_modern, modern
):
    proxy = start(recorded_modern)
    calls = {name: proxy.call(name, _meta={"progressToken": name}) for name in ("slow", "other")}
    for token, progress in ("slow", 1), ("other", 9), ("slow", 2):
        params = {"progressToken": token, "progress": progress}
        proxy.server_sends(method="notifications/progress", params=params)
    for call in calls.values():
        call.server_answers("done")
    client = serve(proxy)(modern=modern)

    *updates, answer = client.request("tools/call", name="slow", _meta={"progressToken": 0})

    assert [u["params"] for u in updates] == [{"progressToken": 0, "progress": n} for n in (1, 2)]
    assert "result" in answer
    assert methods(client.request("tools/call", name="slow")) == ["answer"]


def test_logs_keep_their_place_and_a_modern_client_gets_those_it_asks_for(serve):
    proxy = start()
    call = proxy.call("work")
    proxy.server_sends(**LOG)
    call.server_answers("done")
    proxy.server_sends(**LOG)
    connect = serve(proxy)

    def received(modern, **meta):
        return methods(connect(modern=modern).request("tools/call", name="work", _meta=meta))

    assert received(False) == [LOG["method"], "answer", LOG["method"]]
    assert received(True, **{LEVEL: "debug"}) == [LOG["method"], "answer"]
    assert received(True) == received(True, **{LEVEL: "error"}) == ["answer"]


def asking(*rounds, method="elicitation/create", params=FORM):
    proxy = start(capabilities=ASKS)
    for number, (reply, answer) in enumerate(rounds):
        call = proxy.call("greet")
        proxy.server_sends(id=number, method=method, params=params)
        proxy.client_sends(id=number, result=reply)
        call.server_answers(answer)
    return proxy


def greet(client, reply):
    (question,) = client.request("tools/call", name="greet")
    (answer,) = client.send(id=question["id"], result=reply)
    return answer["result"]["content"][0]["text"] if "result" in answer else answer["error"]


def test_an_elicitation_waits_for_the_reply_and_follows_it(serve):
    proxy = asking((accept("Ann"), "Hello, Ann"), ({"action": "decline"}, "Never mind"))
    client = serve(proxy)(capabilities=ASKS)

    assert greet(client, {"action": "decline"}) == "Never mind"
    assert greet(client, accept("Ann")) == "Hello, Ann"
    assert 'differs at reply.content.name ("Ann")' in greet(client, accept("Bob"))["message"]
    assert len(client.misses) == 1


def test_part_of_a_reply_can_be_ignored(serve):
    connect = serve(asking((accept("Ann"), "Hello")), ignore=["reply.content.name"])

    assert greet(connect(capabilities=ASKS), accept("Bob")) == "Hello"


def test_any_sample_will_do_and_a_recorded_one_gets_its_own_answer(serve):
    rounds = [(sample("a"), "A"), (sample("b"), "B")]
    connect = serve(asking(*rounds, method="sampling/createMessage", params=PROMPT))

    assert greet(connect(capabilities=ASKS), sample("b")) == "B"
    assert greet(connect(capabilities=ASKS), sample("something new")) == "A"


def test_two_calls_can_wait_at_once_and_a_cancelled_one_says_no_more(serve):
    client = serve(asking((accept("Ann"), "Hello")))(capabilities=ASKS)
    first, second = (client.request("tools/call", _id=n, name="greet")[0] for n in (1, 2))

    client.send(method="notifications/cancelled", params={"requestId": 1})

    assert client.send(id=first["id"], result=accept("Ann")) == []
    assert client.send(id=second["id"], result=accept("Ann"))[0]["id"] == 2


def test_a_client_is_never_asked_what_it_cannot_answer(serve):
    connect = serve(asking((accept("Ann"), "Hello")))

    assert "has not declared that capability" in connect().miss("greet")
    assert "needs the client in mid-call" in connect(modern=True, capabilities=ASKS).miss("greet")


def test_input_required_rounds_play_to_a_modern_client_only(serve):
    proxy = start(modern=True, capabilities=ASKS)
    question = {"who": {"method": "elicitation/create", "params": FORM}}
    proxy.call("greet").server_returns(
        {"resultType": "input_required", "inputRequests": question, "requestState": "s1"}
    )
    retry = {"name": "greet", "inputResponses": {"who": accept("Ann")}, "requestState": "s1"}
    proxy.request("tools/call", retry).server_answers("Hello, Ann")
    connect = serve(proxy)
    client = connect(modern=True, capabilities=ASKS)

    for _ in range(2):
        assert client.call("greet")["inputRequests"] == question
        assert client.ask("tools/call", **retry)["content"][0]["text"] == "Hello, Ann"
    assert "needs the client in mid-call" in connect(capabilities=ASKS).miss("greet")


def test_a_cancelled_call_is_left_unanswered_and_its_retry_is_not(serve):
    proxy = start()
    proxy.call("slow").cancel()
    proxy.call("slow").server_answers("done")
    client = serve(proxy)()

    assert client.request("tools/call", _id=1, name="slow") == []
    assert client.send(method="notifications/cancelled", params={"requestId": 1}) == []
    assert client.text("slow") == "done"


def watched(modern):
    """A call that changes the tools and one resource, told to two subscriptions if modern."""
    proxy = start(modern)
    wishes = {"toolsListChanged": True, "resourceSubscriptions": ["doc://a"]}
    tags = [{}]
    if modern:
        listens = [proxy.request("subscriptions/listen", {"notifications": wishes}) for _ in "12"]
        tags = [{"_meta": {SUBSCRIPTION_KEY: listen.id}} for listen in listens]
        for tag in tags:
            params = tag | {"notifications": wishes}
            proxy.server_sends(method="notifications/subscriptions/acknowledged", params=params)
    else:
        proxy.request("resources/subscribe", {"uri": "doc://a"}).server_returns({})
    proxy.call("touch").server_answers("done")
    for tag in tags:
        proxy.server_sends(method="notifications/tools/list_changed", params=tag)
        proxy.server_sends(
            method="notifications/resources/updated", params=tag | {"uri": "doc://a"}
        )
    return proxy


@RECORDED_ERAS
def test_each_subscription_hears_what_it_asked_for_under_its_own_id(serve, recorded_modern):
    client = serve(watched(recorded_modern))(modern=True)
    assert methods(client.request("tools/call", name="touch")) == ["answer"]
    wishes = {"T": {"toolsListChanged": True}, "R": {"resourceSubscriptions": ["doc://a"]}}
    for name, wish in wishes.items():
        (ack,) = client.request("subscriptions/listen", _id=name, notifications=wish)
        assert ack["params"] == {"_meta": {SUBSCRIPTION_KEY: name}, "notifications": wish}

    def received():
        _, *changes = client.request("tools/call", name="touch")
        return [(each["method"], each["params"]["_meta"][SUBSCRIPTION_KEY]) for each in changes]

    updated = ("notifications/resources/updated", "R")
    assert received() == [("notifications/tools/list_changed", "T"), updated]
    client.send(method="notifications/cancelled", params={"requestId": "T"})
    assert received() == [updated]


@RECORDED_ERAS
def test_a_legacy_client_hears_of_a_resource_while_it_subscribes(serve, recorded_modern):
    client = serve(watched(recorded_modern))()
    always = ["answer", "notifications/tools/list_changed"]

    assert methods(client.request("tools/call", name="touch")) == always
    assert client.ask("resources/subscribe", uri="doc://a") == {}
    received = methods(client.request("tools/call", name="touch"))
    assert received == [*always, "notifications/resources/updated"]


@REVISIONS
@RECORDED_ERAS
def test_pages_resources_and_prompts_play_in_either_era(serve, recorded_modern, modern):
    plain = [
        ("tools/list", {}, {"tools": [tool("a")], "nextCursor": ""}),
        ("tools/list", {"cursor": ""}, {"tools": [tool("b")]}),
        ("resources/list", {}, {"resources": [{"uri": "doc://a", "name": "a"}]}),
        ("resources/templates/list", {}, {"resourceTemplates": []}),
        ("resources/read", {"uri": "doc://a"}, {"contents": [{"uri": "doc://a", "text": "A"}]}),
        ("prompts/list", {}, {"prompts": [{"name": "p"}]}),
        ("prompts/get", {"name": "p"}, {"messages": []}),
        ("tools/call", {"name": "a"}, text_result("A")),
    ]

    def in_era(method, result, modern):
        cached = UNCACHED if method.endswith(("list", "read")) else {}
        return result | cached | {"resultType": "complete"} if modern else result

    proxy = start(recorded_modern)
    for method, params, result in plain:
        proxy.request(method, params).server_returns(in_era(method, result, recorded_modern))
    client = serve(proxy)(modern=modern)

    for method, params, result in plain:
        assert client.ask(method, **params) == in_era(method, result, modern)


def test_what_legacy_revisions_have_no_room_for_is_left_out(serve):
    proxy = start(modern=True)
    schema = {"type": "object", "properties": {"anything": True}}
    proxy.lists(tool("rows", inputSchema=schema, outputSchema={"type": "array"}))
    proxy.call("rows").server_answers("[1]", structuredContent=[1])
    missing = proxy.request("resources/read", {"uri": "doc://x"})
    proxy.server_sends(id=missing.id, error={"code": -32602, "message": "Unknown resource"})
    client = serve(proxy)()

    assert client.ask("tools/list")["tools"] == [
        {"name": "rows", "inputSchema": {"type": "object", "properties": {"anything": {}}}}
    ]
    assert client.call("rows") == text_result("[1]")
    assert client.ask("resources/read", uri="doc://x")["code"] == -32002


class TestHandshakes:
    def test_a_legacy_recording_is_discovered(self, serve):
        found = serve(start())(modern=True).ask("server/discover")

        assert found["supportedVersions"] == [MODERN]
        assert found["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "playbook"

    def test_a_probe_that_the_server_refused_is_refused_again(self, serve):
        probe, error = start(modern=True), {"code": -32601, "message": "Method not found"}
        probe.server_sends(id=probe.request("server/discover").id, error=error)
        client = serve(probe, start())(modern=True, capabilities=ASKS)

        assert client.ask("server/discover") == error
        assert not client.misses

    def test_a_modern_recording_is_initialized(self, serve):
        proxy = start(modern=True)
        said = {"capabilities": {"prompts": {}}, "instructions": "Be brief."}
        proxy.request("server/discover").server_returns(
            said | UNCACHED | {"supportedVersions": [MODERN]}
        )

        assert said.items() <= serve(proxy)().welcome.items()

    @pytest.mark.parametrize(
        ("asked", "agreed"), [("2025-03-26", "2025-03-26"), ("2099-01-01", "2025-11-25")]
    )
    def test_the_revision_is_negotiated(self, serve, asked, agreed):
        assert serve(start())().initialize(asked)["protocolVersion"] == agreed

    def test_an_unknown_modern_revision_is_refused(self, serve):
        client = serve(start())(modern=True)

        error = client.ask("server/discover", _meta={VERSION_KEY: "2099-01-01"})

        assert (error["code"], error["data"]["supported"]) == (-32022, [MODERN])

    @REVISIONS
    def test_a_recording_of_bare_calls_has_a_handshake_and_a_listing(self, serve, modern):
        proxy = Playbook()
        proxy.call("doc").server_answers("the manual")
        client = serve(proxy)(modern=modern)

        welcome = client.ask("server/discover") if modern else client.welcome

        assert welcome["capabilities"] == {"tools": {}}
        assert client.ask("tools/list")["tools"] == [tool("doc")]
        assert client.text("doc") == "the manual"
        assert not client.misses

    def test_each_client_gets_the_listing_that_its_capabilities_got(self, serve):
        plain, asking = start(), start(capabilities=ASKS)
        plain.lists(tool("a"))
        asking.lists(tool("a"), tool("ask"))
        connect = serve(plain, asking)

        assert len(connect(capabilities=ASKS).ask("tools/list")["tools"]) == 2
        assert len(connect().ask("tools/list")["tools"]) == 1

    def test_a_method_of_the_other_era_is_not_found(self, serve):
        connect = serve(start())

        assert connect(modern=True).ask("initialize")["code"] == -32601
        assert connect().ask("subscriptions/listen", notifications={})["code"] == -32601
