import pytest

from recorder import host
from recorder.rules.confirm.rule import QUIET_SECONDS
from tests.support.app import YES, App, asked, retry, user_says
from tests.support.playbook import text_result

POLICY = """
[confirm]
tools = ["stop_*"]
rules = [
  { tool = "send_message", argument = "endpoint", unless = ["direct:*", "log:*"] },
  { tool = "*_file", argument = "path", outside = "/project" },
]
[sql]
read_only = { execute_sql = "query" }
writes = "confirm"
"""


@pytest.fixture
def start(play):
    def started(toml=POLICY, modern=False, can_ask=True, **options):
        capabilities = {"elicitation": {}} if can_ask else {}
        proxy = play(toml, modern=modern, capabilities=capabilities, **options)
        if not modern:
            proxy.initialize()
        return proxy, App(proxy)

    return started


def test_a_yes_runs_the_call_once_with_the_arguments_shown(start, modern):
    proxy, app = start(modern=modern)
    call = proxy.call("stop_app", name="orders")
    assert "stop_app" in asked(proxy, call) and '{"name":"orders"}' in asked(proxy, call)
    assert proxy.call("get_status").outcome == "answered"  # other traffic flows

    done = user_says(proxy, call, YES)
    user_says(proxy, call, YES)

    assert done.text == "done" and app.ran == ["get_status", "stop_app"]
    assert done.as_the_server_got_it == call.params


@pytest.mark.parametrize(
    "reply",
    [
        {"action": "decline"},
        {"action": "cancel", "content": {"approve": True}},
        {},
        {"action": "accept", "content": {"approve": False}},
        {"action": "accept", "content": {"approve": "true"}},
    ],
)
def test_anything_but_an_explicit_yes_stops_the_call(start, modern, reply):
    proxy, app = start(modern=modern)

    done = user_says(proxy, proxy.call("stop_app"), reply)

    assert (done.outcome, app.ran) == ("refused", [])
    assert ("dismissed" if reply.get("action") == "cancel" else "did not allow") in done.text


def test_accepting_the_form_as_it_is_shown_is_a_yes(start):
    proxy, app = start()
    first, second = proxy.call("stop_app"), proxy.call("stop_app")
    fields = proxy.own("client")[0]["params"]["requestedSchema"]["properties"]
    defaults = {name: field["default"] for name, field in fields.items()}

    user_says(proxy, first, {"action": "accept", "content": defaults})
    user_says(proxy, second, {"action": "accept"})

    assert defaults and app.ran == ["stop_app"] * 2


@pytest.mark.parametrize("action", ["decline", "cancel"])
def test_a_declined_call_is_not_put_to_the_user_again_for_a_while(start, modern, action):
    proxy, app = start(modern=modern)
    user_says(proxy, proxy.call("stop_app", name="orders"), {"action": action})

    again = [proxy.call("stop_app", name="orders", why=blank) for blank in (None, "") * 3]

    assert all("is not put to the user again" in call.text for call in again)
    assert asked(proxy, proxy.call("stop_app", name="stock"))
    proxy.wait(QUIET_SECONDS)
    assert asked(proxy, proxy.call("stop_app", name="orders"))
    assert app.ran == []


def test_a_no_is_not_one_for_another_conversation(start):
    proxy, _ = start()
    user_says(proxy, proxy.call("stop_app", _meta={"threadId": "a"}), {"action": "decline"})

    assert asked(proxy, proxy.call("stop_app", _meta={"threadId": "b"}))


@pytest.mark.parametrize("reconnects", [False, True])
@pytest.mark.parametrize("action", ["decline", "cancel"])
def test_after_a_no_the_user_can_still_approve_once(start, modern, log, action, reconnects):
    proxy, app = start(modern=modern, look_up=host.Host(log).look_up)
    refused = user_says(proxy, proxy.call("stop_app"), {"action": action})

    host.approve(log, refused.text.split("recorder approve ")[1].split()[0])

    if reconnects:
        proxy, app = start(modern=modern, look_up=host.Host(log).look_up)
    assert proxy.call("stop_app").text == "done"
    assert not proxy.call("stop_app").reached_server and app.ran == ["stop_app"]


def test_a_client_that_errors_or_never_answers_stops_the_call(start):
    proxy, app = start()
    broken = proxy.call("stop_app")
    proxy.client_sends(id=proxy.own("client")[0]["id"], error={"code": -32601, "message": "no"})
    ignored = proxy.call("stop_app")

    proxy.wait(121)
    late = proxy.client_sends(id=proxy.own("client")[1]["id"], result=YES)

    assert "gave an error" in broken.text and "in time" in ignored.text
    assert (late, app.ran) == ([], [])


def test_a_call_that_is_cancelled_while_it_waits_never_runs(start):
    proxy, app = start()
    call = proxy.call("stop_app").cancel()

    proxy.client_sends(id=proxy.own("client")[0]["id"], result=YES)

    assert (app.ran, call.event) == ([], None)


def test_a_modern_yes_is_bound_to_its_call_and_expires(start):
    proxy, app = start(modern=True)
    swapped = retry(proxy.call("stop_app", name="test"), YES) | {"arguments": {"name": "prod"}}
    assert proxy.request("tools/call", swapped).outcome == "refused"

    late = retry(proxy.call("stop_app"), YES)
    proxy.wait(121)

    assert proxy.request("tools/call", late).outcome == "refused"
    assert app.ran == []


def test_a_yes_carries_over_the_servers_own_rounds_and_no_further(start):
    proxy, app = start(modern=True)
    rounds = iter([{"resultType": "input_required", "requestState": "s"}, text_result("stopped")])
    app.run = lambda *_: next(rounds)
    call = proxy.call("stop_app")
    assert user_says(proxy, call, YES).result["requestState"] == "s"
    second = call.params | {"requestState": "s", "inputResponses": {}}

    assert proxy.request("tools/call", second).text == "stopped"
    assert asked(proxy, proxy.request("tools/call", second))


@pytest.mark.parametrize(
    ("name", "arguments", "asks"),
    [
        ("send_message", {"endpoint": "direct:orders"}, False),
        ("send_message", {"endpoint": "kafka:orders"}, True),
        ("send_message", {"endpoint": ["log:a", "kafka:b"]}, True),
        ("send_message", {"endpoint": "log:a", "Endpoint": "kafka:b"}, True),
        ("send_message", {"endpoint": {"uri": "log:a"}}, True),
        ("read_file", {"path": "/project/a/../b"}, False),
        ("read_file", {"path": "/project/../etc/passwd"}, True),
        ("read_file", {"path": "/project-two/a"}, True),
        ("read_file", {"path": "../a"}, True),
        ("read_file", {"path": "~/a"}, True),
        ("execute_sql", {"query": "SHOW TABLES"}, False),
        ("execute_sql", {"query": "UPDATE t SET n = 1"}, True),
    ],
)
def test_rules_ask_by_argument(start, name, arguments, asks):
    proxy, _ = start()

    assert proxy.call(name, **arguments).reached_server is not asks


@pytest.mark.posix("symbolic links")
def test_a_link_out_of_the_folder_is_outside_it(start, tmp_path):
    (tmp_path / "inside").mkdir()
    (tmp_path / "inside/link").symlink_to(tmp_path)
    toml = POLICY.replace("/project", str(tmp_path / "inside"))
    proxy, _ = start(toml, look_up=host.Host(tmp_path / "log.db").look_up)

    assert proxy.call("read_file", path=str(tmp_path / "inside/new")).reached_server
    assert not proxy.call("read_file", path=str(tmp_path / "inside/link/a")).reached_server


@pytest.mark.parametrize(
    ("name", "asks"),
    [("get_status", False), ("send_message", False), ("stop_app", True), ("unlisted", True)],
)
def test_risky_is_every_tool_not_marked_harmless_even_before_a_listing(start, name, asks):
    proxy, _ = start("confirm.risky = true")

    assert proxy.call(name).reached_server is not asks


def test_yes_allows_everything_and_is_logged(start):
    proxy, _ = start("confirm = { risky = true, yes = true }", can_ask=False)

    assert proxy.call("stop_app").text == "done"
    assert any("--yes" in event.reason for event in proxy.log if event.kind == "decision")


def test_a_client_that_cannot_ask_is_refused_until_the_user_approves(start, modern, tmp_path):
    log = tmp_path / "log.db"
    look_up = host.Host(log).look_up
    proxy, app = start(modern=modern, can_ask=False, look_up=look_up)
    refused = proxy.call("stop_app", name="test")
    ticket = refused.text.split("recorder approve ")[1].split()[0]

    host.approve(log, ticket)

    outcomes = [proxy.call("stop_app", name=name).outcome for name in ("prod", "test", "test")]
    assert outcomes == ["refused", "answered", "refused"]
    assert app.ran == ["stop_app"]


def test_the_user_sees_secrets_and_the_server_gets_them_but_the_log_does_not(start, modern):
    proxy, _ = start(modern=modern)
    call = proxy.call("stop_app", password="correct-horse", short={"token": "a1b2"})
    assert "correct-horse" in asked(proxy, call)

    done = user_says(proxy, call, YES)

    assert done.as_the_server_got_it["arguments"]["password"] == "correct-horse"
    assert not any(b"correct-horse" in e.body or b"a1b2" in e.body for e in proxy.log)


def test_an_approval_for_one_server_is_none_for_another(start, tmp_path):
    log = tmp_path / "log.db"
    (test, _), (production, _) = (
        start(can_ask=False, look_up=host.Host(log).look_up, command=("server", database))
        for database in ("test.db", "production.db")
    )

    host.approve(log, test.call("stop_app").text.split("recorder approve ")[1].split()[0])

    assert production.call("stop_app").outcome == "refused"
    assert test.call("stop_app").outcome == "answered"


def test_a_confirmed_call_is_noted_like_any_other(start, modern):
    proxy, _ = start("confirm.tools = ['catalog_doc']", modern=modern)
    proxy.request("tools/list")

    calls = [user_says(proxy, proxy.call("catalog_doc"), YES) for _ in range(3)]

    assert [call.outcome for call in calls] == ["answered", "answered", "noted"]


def test_a_yes_does_not_last_beyond_a_task_handle(start):
    proxy, app = start(modern=True)
    app.run = lambda *_: {"resultType": "task", "taskId": "t"}
    call = proxy.call("stop_app")
    user_says(proxy, call, YES)

    assert asked(proxy, proxy.request("tools/call", call.params | {"inputResponses": {}}))
