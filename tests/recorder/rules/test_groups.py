import json

import pytest

from recorder.protocol.wire import SUBSCRIPTION_KEY
from tests.support.app import App
from tests.support.playbook import text_result, tool

POLICY = """
[tools]
mode = "{mode}"
core = ["catalog_*", "get_status", "send_message"]
hide = ["write_file"]
{more}
[[tools.groups]]
name = "sql"
tools = ["execute_sql", "get_sql_trace"]
when = {{ tool = "get_status", path = "datasources" }}
guidance = "Datasources: {{value}}. Table names come from the SQL trace."
"""
CORE = ["catalog_doc", "get_status", "send_message"]
SQL = ["execute_sql", "get_sql_trace"]


@pytest.fixture
def start(play):
    def started(mode="core", more="", page_size=100, **options):
        proxy = play(POLICY.format(mode=mode, more=more), **options)
        return proxy, App(proxy, page_size)

    return started


def listing(proxy):
    return proxy.request("tools/list").result["tools"]


def names(proxy):
    return [entry["name"] for entry in listing(proxy)]


def announced(proxy):
    return [e for e in proxy.sent if e.method == "notifications/tools/list_changed"]


@pytest.mark.parametrize("page_size", [100, 3])
def test_core_lists_the_core_and_the_groups_that_the_app_has(start, modern, page_size):
    proxy, app = start(modern=modern, page_size=page_size)
    app.status["datasources"] = ["orders", {"name": "stock"}]

    tools = listing(proxy)

    assert [entry["name"] for entry in tools] == CORE + SQL
    assert tools[3]["description"] == (
        "Runs SQL.\nDatasources: orders, stock. Table names come from the SQL trace."
    )
    assert tools[0]["_meta"]["recorder/deterministic"] is True
    assert not announced(proxy)


def test_full_lists_all_but_the_hidden_on_every_page_and_asks_no_probe(start):
    proxy, app = start("full", page_size=6)

    first = proxy.request("tools/list").result
    second = proxy.request("tools/list", {"cursor": first["nextCursor"]}).result

    assert first["tools"][2:] + second["tools"] == app.tools[2:5] + app.tools[6:]
    assert app.ran == []


@pytest.mark.parametrize(("budget", "listed"), [(1000, 7), (50, 3)])
def test_auto_lists_everything_if_it_fits_the_budget(start, budget, listed):
    proxy, _ = start("auto", f"budget = {budget}", page_size=3)

    assert proxy.call("stop_app").reached_server is (listed == 7)
    assert len(names(proxy)) == listed


@pytest.mark.parametrize(
    "name", ["write_file", "stop_app", "execute_sql", "Catalog_doc", "catalog_x"]
)
def test_a_tool_that_is_not_listed_cannot_be_called_even_before_a_listing(start, modern, name):
    proxy, app = start(modern=modern)

    call = proxy.call(name)

    assert call.outcome == "refused" and name in call.text
    assert name not in app.ran
    assert proxy.call("catalog_doc").text == "done"


def test_a_group_joins_after_a_write_and_the_client_is_told_once(start):
    proxy, app = start()
    assert proxy.initialize().result["capabilities"]["tools"] == {"listChanged": True}
    before = listing(proxy)

    proxy.call("send_message")
    assert (listing(proxy), announced(proxy)) == (before, [])
    app.status["datasources"] = ["orders"]
    proxy.call("send_message")
    proxy.call("send_message")

    assert len(announced(proxy)) == 1
    assert names(proxy) == CORE + SQL
    assert proxy.call("execute_sql").text == "done"


def test_the_probe_is_read_when_the_client_calls_it_and_is_not_asked_after_reads(start):
    proxy, app = start()
    app.status["datasources"] = ["orders"]
    listing(proxy)
    app.status["datasources"] = []

    proxy.call("catalog_doc")
    proxy.call("get_status")

    assert app.ran == ["get_status", "catalog_doc", "get_status"]
    assert names(proxy) == CORE and len(announced(proxy)) == 1


def test_the_order_is_stable_even_if_the_servers_is_not(start):
    proxy, app = start()
    before = listing(proxy)
    app.tools.reverse()

    assert listing(proxy) == before


def test_a_modern_client_is_told_on_its_subscription(start):
    proxy, app = start(modern=True)
    found = {"supportedVersions": ["2026-07-28"], "ttlMs": 0, "cacheScope": "public"}
    proxy.request("server/discover").server_returns(found | {"capabilities": {"tools": {}}})
    listen = proxy.request("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
    listing(proxy)
    app.status["datasources"] = ["orders"]

    proxy.call("send_message")

    (told,) = announced(proxy)
    assert told.message.meta == {SUBSCRIPTION_KEY: listen.id}
    assert not listen.reached_server


def test_a_probe_that_never_answers_leaves_the_core_listed(start):
    proxy, app = start()
    app.run = lambda *_: None
    request = proxy.request("tools/list")

    proxy.wait(31)
    late = proxy.server_replies(proxy.own("server")[-1]["id"], text_result("{}"))

    assert [entry["name"] for entry in request.result["tools"]] == CORE
    assert late == []


def test_guidance_with_a_secret_is_sent_live_and_logged_redacted(start):
    proxy, app = start()
    app.status["datasources"] = ["postgres://me:hunter2hunter2@db"]

    assert "hunter2hunter2" in listing(proxy)[3]["description"]
    assert not any(b"hunter2" in event.body for event in proxy.log)


def test_the_loader_adds_a_group_on_demand_where_the_revision_allows(start):
    legacy, _ = start(more="loader = 'load_tools'")
    modern, _ = start(more="loader = 'load_tools'", modern=True)
    assert (names(legacy), names(modern)) == ([*CORE, "load_tools"], CORE)

    assert legacy.call("load_tools", group="nope").outcome == "refused"
    assert legacy.call("load_tools", group="sql").outcome == "answered"

    assert names(legacy) == [*CORE, "load_tools", *SQL] and len(announced(legacy)) == 1
    assert modern.call("load_tools", group="sql").outcome == "refused"


@pytest.mark.parametrize(
    "line",
    [
        b'{"id":1,"method":"tools/call","params":{"name":"write_file"}',
        b'\xef\xbb\xbf{"id":1,"method":"tools/call","params":{"name":"write_file"}}',
        b'[[{"id":1,"method":"tools/call","params":{"name":"write_file"}}]]',
        b'{"method":"tools/call","params":{"name":"write_file"}}',
        b'{"id":1,"method":"tools/call","params":{"name":"read_file","Name":"write_file"}}',
        b'{"id":1,"method":"tools/call","params":{"name":["write_file"]}}',
        b'{"id":1,"method":"tools/call","params":{"name":"write_file","arguments":{"a":NaN}}}',
        b'{"id":1,"method":"ping","a":\r{"id":2,"method":"tools/call"}\r}',
    ],
)
def test_guards_fail_closed_on_any_line(play, line):
    proxy = play("tools.hide = ['write_file']")
    proxy.lists(tool("read_file"), tool("write_file"))

    sent = proxy.receive("client", line)

    assert all(event.target == "client" and json.loads(event.body) for event in sent)


def test_listings_that_overlap_lose_no_page(start):
    proxy, app = start(page_size=2)
    backlog = []
    proxy.serves = backlog.append
    calls = [proxy.call("get_status"), proxy.call("catalog_doc")]

    for turn in range(100):
        if backlog:
            request = backlog.pop(-(turn % 3 == 0))
            proxy.server_replies(request["id"], app(request))

    assert [call.outcome for call in calls] == ["answered"] * 2
    assert len(proxy.session.state.catalog.tools) == len(app.tools)


def test_an_answer_that_waits_for_a_probe_outlives_the_server(start):
    proxy, _ = start()
    listing(proxy)
    proxy.serves = None
    call = proxy.call("send_message").server_answers("sent")

    proxy.tell("exit", "server", {"status": 0})

    assert call.text == "sent"


def test_a_cancelled_write_is_probed_for_before_the_next_listing(start):
    proxy, app = start()
    listing(proxy)
    proxy.serves = None
    proxy.call("send_message").cancel()
    proxy.serves, app.status["datasources"] = app, ["orders"]

    assert names(proxy) == CORE + SQL


def test_a_batch_is_answered_as_one_array_even_if_a_member_waits_for_a_probe(start):
    proxy, app = start()
    listing(proxy)
    proxy.serves = None
    asked = [{"name": "send_message"}, {"name": "catalog_doc"}]
    batch = [{"id": f"b{n}", "method": "tools/call", "params": p} for n, p in enumerate(asked)]
    proxy.receive("client", json.dumps(batch).encode())
    proxy.serves = app

    answers = [{"id": each["id"], "result": text_result("done")} for each in batch]
    proxy.receive("server", json.dumps(answers).encode())

    assert {answer["id"] for answer in json.loads(proxy.sent[-1].body)} == {"b0", "b1"}


def for_ui(name, visibility=("app",), **fields):
    return tool(name, _meta={"ui": {"visibility": visibility}}, **fields)


def test_core_mode_leaves_alone_a_tool_of_an_apps_own_ui(start, modern):
    proxy, app = start(modern=modern)
    app.tools += [for_ui("redraw"), for_ui("chart", ["model", "app"]), for_ui("odd", None)]

    assert names(proxy) == [*CORE, "redraw"]
    assert proxy.call("redraw").reached_server
    assert not proxy.call("chart").reached_server


@pytest.mark.parametrize("name", ["write_file", "execute_sql"], ids=["hidden", "in a group"])
def test_a_tool_of_an_apps_ui_obeys_a_policy_that_names_it(start, name):
    proxy, app = start()
    app.tools = [for_ui(name) if entry["name"] == name else entry for entry in app.tools]

    assert names(proxy) == CORE
    assert not proxy.call(name).reached_server


def test_guidance_goes_to_a_tool_that_the_model_sees(start):
    proxy, app = start()
    app.status["datasources"] = ["orders"]
    app.tools = [for_ui(SQL[0]) if entry["name"] == SQL[0] else entry for entry in app.tools]

    assert "Datasources: orders" in listing(proxy)[-1]["description"]


def test_a_tool_of_an_apps_ui_is_outside_the_budget(start):
    proxy, app = start("auto")
    app.tools.append(for_ui("redraw", description="long " * 10_000))

    assert set(SQL) < set(names(proxy))
