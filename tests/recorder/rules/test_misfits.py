import subprocess

import pytest

from tests.support import commands
from tests.support.app import YES, App, asked, user_says
from tests.support.playbook import tool


def taking(name, *arguments, **fields):
    schema = {"type": "object", "properties": {key: {} for key in arguments}}
    return tool(name, inputSchema=schema, **fields)


TOOLS = [
    taking("read_file", "path", read_only=True),
    taking("list_roots", read_only=True),
    taking("write_file", "path", "content"),
    taking("move_file", "source", "destination"),
    tool("write_query", inputSchema={"type": "object", "anyOf": [{"properties": {"query": {}}}]}),
    taking("read_many", "paths", read_only=True),
]
EDIT = "edit = { read = { tool = '%s' }, write = { tool = 'write_file', content = '%s' } }\n"
FITTING = EDIT % ("read_file", "content")
ANY_PATH = "{ tool = '*', argument = 'path', unless = ['a'] }"
WRITERS = {"write_file", "move_file", "write_query"}


def refused(proxy, names):
    calls = {name: proxy.call(name, path="a", content="") for name in names}
    return {name for name, call in calls.items() if "put the proxy's policy right" in call.text}


def notices(proxy):
    return [event.reason for event in proxy.log if event.action == "notice"]


@pytest.mark.parametrize("lists_first", [True, False], ids=["listed", "unlisted"])
@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        ("confirm.rules = [{ tool = 'write_file', argument = 'file' }]", {"write_file"}),
        ("confirm.rules = [{ tool = 'read_*', argument = 'file' }]", {"read_file", "read_many"}),
        ("confirm.rules = [{ tool = 'write_query', argument = 'sql' }]", {"write_query"}),
        ("sql.read_only.write_query = 'sql'", {"write_query"}),
        ("confirm.tools = ['wirte_file']", {"write_file"}),
        ("confirm.tools = ['mvoe_*']", {"move_file"}),
        ("tools.hide = ['readFile']", {"read_file"}),
        ("tools = { mode = 'auto', core = ['raed_*'] }", set()),
        (FITTING + "confirm.tools = ['edit_snipet']", {"edit_snippet"}),
        (
            FITTING + "confirm.rules = [{ tool = 'write_file', argument = 'file' }]",
            {"write_file", "edit_snippet"},
        ),
        (EDIT % ("read_file", "text"), {"edit_snippet"}),
        (EDIT % ("cat", "content"), {"edit_snippet"}),
    ],
)
def test_a_guard_that_does_not_fit_refuses_and_is_told_once(
    play, modern, lists_first, toml, expected
):
    proxy = play(toml, modern=modern)
    app = App(proxy, page_size=9 if lists_first else 2)
    app.tools = TOOLS
    if lists_first:
        proxy.request("tools/list")
        assert len(notices(proxy)) == 1

    names = {entry["name"] for entry in TOOLS} | expected
    assert refused(proxy, sorted(names)) == expected
    assert expected.isdisjoint(app.ran) and "list_roots" in app.ran
    assert len(notices(proxy)) == 1


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        ("confirm.tools = ['save']", WRITERS),
        ("tools.hide = ['destroy_*']", WRITERS),
        (
            "confirm.rules = [{ tool = 'cat', argument = 'path' }]",
            WRITERS | {"read_file", "read_many"},
        ),
        (f"confirm.rules = [{ANY_PATH}]", {"move_file", "write_query", "read_many"}),
        (
            f"confirm.rules = [{ANY_PATH}, {{ tool = 'move_file', argument = 'source' }}]",
            {"write_query", "read_many"},
        ),
        ("sql.read_only.execute = 'text'", {"write_query"}),
        ("tools.hide = ['save']\nconfirm.yes = true", WRITERS),
        ("tools.optional = ['s*']\ntools.hide = ['save']", set()),
    ],
)
def test_a_guard_in_doubt_lets_nothing_run_that_it_may_be_for(play, toml, expected):
    proxy = play(toml)
    app = App(proxy)
    app.tools, names = TOOLS, {entry["name"] for entry in TOOLS}

    for name in sorted(names):
        proxy.call(name, path="a", content="")

    assert names - set(app.ran) == expected


def test_the_user_can_allow_the_call_that_brings_a_guarded_tool_into_the_listing(play, modern):
    proxy = play("tools.hide = ['drop_all']", modern=modern, capabilities={"elicitation": {}})
    if not modern:
        proxy.initialize()
    app = App(proxy)

    call = proxy.call("stop_app")
    assert "drop_all" in asked(proxy, call) and "tools.optional" in asked(proxy, call)
    assert user_says(proxy, call, YES).outcome == "answered"
    app.tools.append(tool("drop_all"))
    proxy.request("tools/list")

    assert proxy.call("stop_app").outcome == "answered"
    assert proxy.call("drop_all").outcome == "refused"


@pytest.mark.parametrize(("argument", "runs"), [("to", True), ("recipient", False)])
def test_a_call_without_the_argument_is_asked_about_if_the_schema_lists_none(play, argument, runs):
    proxy = play(f"confirm.rules = [{{ tool = 'send', argument = '{argument}', unless = ['a'] }}]")
    App(proxy).tools = [tool("send")]

    assert proxy.call("send", to="a").reached_server is runs


def test_a_tool_of_another_server_can_be_declared(play):
    proxy = play("tools.optional = ['write_files']\nconfirm.tools = ['write_files']")
    App(proxy).tools = TOOLS

    assert proxy.call("write_file", path="a", content="").outcome == "answered"
    assert notices(proxy) == []


@pytest.mark.parametrize(
    ("name", "argument", "runs"),
    [("sned", "to", False), ("send", "ot", False), ("send", "to", True)],
)
def test_with_no_listing_the_call_itself_is_checked(play, name, argument, runs):
    proxy = play(
        f"confirm.rules = [{{ tool = '{name}', argument = '{argument}', unless = ['a'] }}]"
    )
    call = proxy.call("send", to="a")

    proxy.server_sends(id=proxy.own("server")[0]["id"], error={"code": -32601, "message": "No."})

    assert call.reached_server is runs and call.outcome == (None if runs else "refused")


@pytest.mark.parametrize(
    ("path", "runs"),
    [
        ("/project/a/b..c", True),
        ("/project/../out.txt", False),
        ("/project/a/../..", False),
        ("/project/..\\out.txt", False),
        ("/project/%2e%2e/out.txt", False),
    ],
)
def test_an_unless_glob_does_not_excuse_a_way_out(play, path, runs):
    proxy = play(
        "confirm.rules = [{ tool = 'write_*', argument = 'path', unless = ['/project/*'] }]"
    )
    App(proxy)

    assert proxy.call("write_file", path=path, content="").reached_server is runs


def test_a_live_proxy_tells_the_user_on_stderr(log, tmp_path):
    (tmp_path / "policy.toml").write_text("confirm.tools = ['ehco']")
    with commands.proxy(
        log, "--policy", tmp_path / "policy.toml", stderr=subprocess.PIPE
    ) as client:
        assert all(client.call("echo", text="a")["isError"] for _ in range(2))
        complaint = client.communicate()[1].decode()

    assert (
        complaint.count("\n") == 1 and "ehco" in complaint and "Refused for now: echo." in complaint
    )
