import pytest

from recorder.host import Host
from tests.support.app import YES, App, asked, user_says
from tests.support.playbook import text_result, tool

POLICY = """
tools.hide = ["write_file"]
[edit]
read = { tool = "read_file", path = "path" }
write = { tool = "write_file", path = "path", content = "content" }
"""
ROUTE = "from: timer\nexpression: \"$[?(@.sku == '${header.sku}')]\"\nto: log\n"


@pytest.fixture
def start(play, modern):
    def started(more=""):
        proxy = play(more + POLICY, modern=modern, capabilities={"elicitation": {}})
        if not modern:
            proxy.initialize()
        app = App(proxy)
        app.files["route.yaml"] = ROUTE
        return proxy, app

    return started


def edit(proxy, find="to: log", replace="to: kafka", path="route.yaml"):
    return proxy.call("edit_snippet", path=path, find=find, replace=replace)


def test_the_edit_tool_is_listed_once_after_the_last_page(start):
    proxy, app = start()
    app.page_size = 6

    pages = [proxy.request("tools/list", params).result for params in ({}, {"cursor": "6"})]

    names = [entry["name"] for page in pages for entry in page["tools"]]
    assert names.index("edit_snippet") == len(names) - 1
    assert "write_file" not in names


def test_an_edit_changes_its_snippet_alone_and_passes_on_what_the_write_said(start):
    proxy, app = start()

    call = edit(proxy)

    assert app.files["route.yaml"] == ROUTE.replace("log", "kafka")
    assert "line 3" in call.text and "routes reloaded" in call.text
    assert "structuredContent" not in call.result


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"find": "to: file"}, ROUTE.strip()),
        ({"replace": "to: [kafka"}, "would break"),
        ({"path": "absent.yaml"}, "no such file"),
        ({"find": 3}, "find must be a string"),
        ({"path": "a.txt", "replace": "\ud83d"}, "half a surrogate pair"),
    ],
)
def test_an_edit_that_cannot_be_made_writes_nothing_and_says_why(start, arguments, told):
    proxy, app = start()

    call = edit(proxy, **arguments)

    assert call.result["isError"] and told in call.text
    assert "write_file" not in app.ran


@pytest.mark.parametrize(
    "read",
    [
        text_result("to: log \ufffd"),
        text_result("to: log\n\0"),
        text_result("to: caf\udce9"),
        {"content": text_result("to: log")["content"] * 2},
        {"content": [{"type": "image", "data": "", "mimeType": "image/png"}]},
    ],
)
def test_a_read_that_may_not_be_the_file_is_refused(start, read):
    proxy, app = start()
    app.run = lambda *_: read

    assert "Cannot edit" in edit(proxy).text
    assert app.ran == ["read_file"]


def test_parallel_edits_of_one_file_lose_nothing(start):
    proxy, app = start()
    proxy.request("tools/list")
    backlog = []
    proxy.serves = backlog.append
    calls = [edit(proxy), edit(proxy, "timer", "file"), edit(proxy, "sku ==", "id ==")]

    while backlog:
        request = backlog.pop()
        proxy.server_replies(request["id"], app(request))

    assert [call.outcome for call in calls] == ["answered"] * 3
    assert all(word in app.files["route.yaml"] for word in ("kafka", "from: file", "@.id"))


def test_a_file_with_a_secret_is_written_back_whole_and_the_session_replays(start):
    proxy, app = start()
    app.files[".env"] = "API_TOKEN=abcd1234efgh5678\nDEBUG=0\n"

    edit(proxy, "efgh5678\nDEBUG=0", "efgh5678\nDEBUG=1", ".env")

    assert app.files[".env"] == "API_TOKEN=abcd1234efgh5678\nDEBUG=1\n"
    assert not any(b"abcd1234efgh5678" in event.body for event in proxy.log)
    assert proxy.timeline().rerun.taken_from_log


@pytest.mark.parametrize("confirm", ["risky = true", "tools = ['edit_*']", "tools = ['write_*']"])
def test_an_edit_is_confirmed_once_with_its_diff(start, confirm):
    proxy, app = start(f"confirm.{confirm}")
    call = edit(proxy)
    assert "-to: log\n+to: kafka" in asked(proxy, call)
    assert app.files["route.yaml"] == ROUTE

    assert user_says(proxy, call, YES).outcome == "answered"
    assert "kafka" in app.files["route.yaml"]


def test_a_file_that_changed_while_the_confirmation_waited_is_not_overwritten(start):
    proxy, app = start("confirm.risky = true")
    call = edit(proxy)
    app.files["route.yaml"] += "id: mine\n"

    done = user_says(proxy, call, YES)

    assert "changed while" in done.text
    assert app.files["route.yaml"] == ROUTE + "id: mine\n"


def test_a_plain_write_shows_its_diff_too(play, modern):
    toml = "confirm.risky = true" + POLICY.replace('"write_file"]', "]")
    proxy = play(toml, modern=modern, capabilities={"elicitation": {}})
    if not modern:
        proxy.initialize()
    app = App(proxy)
    app.files["a"] = "old\n"

    call = proxy.call("write_file", path="a", content="new\n")
    assert "-old\n+new" in asked(proxy, call)
    user_says(proxy, call, YES)

    assert app.files["a"] == "new\n"


@pytest.mark.parametrize(
    "rule",
    [
        "risky = true",
        "tools = ['read_*']",
        "rules = [{ tool = 'edit_*', argument = 'path', outside = '/project' }]",
    ],
)
def test_a_miss_does_not_show_a_file_whose_reading_needs_a_confirmation(start, rule):
    proxy, app = start(f"confirm.{rule}")
    app.tools = [tool("read_file"), tool("write_file")]

    assert "timer" not in edit(proxy, "absent").text


def test_a_yes_does_not_outlast_a_change_made_during_the_servers_own_round(play):
    proxy = play("confirm.risky = true" + POLICY, modern=True, capabilities={"elicitation": {}})
    app = App(proxy)
    app.files["route.yaml"], run = ROUTE, app.run
    more_input = {"resultType": "input_required", "requestState": "s"}
    app.run = lambda name, given: more_input if name == "write_file" else run(name, given)
    call = edit(proxy)
    user_says(proxy, call, YES)
    app.files["route.yaml"] += "id: mine\n"

    assert "changed while" in proxy.request("tools/call", call.params | {"requestState": "s"}).text


def test_an_edit_waits_for_a_cancelled_write_under_another_name_but_not_for_ever(start):
    proxy, app = start()
    app.files["link.yaml"], run = ROUTE, app.run
    app.run = lambda name, given: None if name == "write_file" else run(name, given)
    edit(proxy).cancel()

    second = edit(proxy, path="link.yaml")
    assert app.ran == ["read_file", "write_file"]
    proxy.wait(11)

    assert second.reached_server


@pytest.mark.parametrize("kind", ["stderr", "http", "sse", "undelivered"])
def test_edits_in_two_sessions_of_one_proxy_take_turns(play, tmp_path, kind):
    look_up = Host(tmp_path / "log.db").look_up
    first, second = (play(POLICY, transport="http", look_up=look_up) for _ in range(2))
    app = second.serves = App(first)
    app.files["route.yaml"], run = ROUTE, app.run
    app.run = lambda name, given: None if name == "write_file" else run(name, given)
    slow, waiting = edit(first), edit(second, "timer", "file")
    app.run = run

    slow.server_returns(run("write_file", slow.as_the_server_got_it["arguments"]))
    # Transports send nothing after such an event, so it must not be what lets the edit go on.
    second.session.tell(kind, "server", {"stderr": "saved", "undelivered": []}.get(kind, {}))
    second.wait(0.01)

    assert waiting.outcome == "answered"
    assert app.files["route.yaml"] == ROUTE.replace("log", "kafka").replace("timer", "file")


@pytest.mark.parametrize("path", ["./route.yaml", "/srv/app/route.yaml", r"C:\app\Route.yaml"])
def test_an_edit_waits_for_another_tool_that_is_writing_its_file(start, path):
    proxy, app = start()
    app.tools.append(tool("edit_file"))
    run = app.run
    app.run = lambda name, given: None if name == "edit_file" else run(name, given)
    other, ours = proxy.call("edit_file", path=path), edit(proxy)

    app.files["route.yaml"] += "id: theirs\n"
    other.server_answers("edited")

    assert ours.outcome == "answered"
    assert app.files["route.yaml"] == ROUTE.replace("log", "kafka") + "id: theirs\n"


def test_a_cancelled_write_whose_id_is_used_again_still_gives_up_its_turn(start):
    proxy, app = start()
    run = app.run
    app.run = lambda name, given: None if name == "write_file" else run(name, given)
    proxy.call("get_status", _id=edit(proxy).cancel().id)
    app.run = run
    waiting = edit(proxy)

    proxy.wait(11)

    assert waiting.outcome == "answered"


def test_lines_of_a_private_key_in_a_diff_do_not_reach_the_log(start):
    proxy, app = start("confirm.risky = true")
    lines = [f"MIIEvQIBADANBgkqhkiG9w0BAQEFAASC{n}BKcwggSjAgEAAoIBAQC7" for n in range(6)]
    key = "\n  ".join(["-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----"])
    app.files["tls.yaml"] = f"key: |\n  {key}\nport: 80\nhost: a\n"

    assert lines[-1] in asked(proxy, edit(proxy, "port: 80", "port: 443", "tls.yaml"))
    assert not any(b"MIIEvQ" in event.body for event in proxy.log)
