"""An agent's timeout and retry tests, with the SDK's own client; and the mock that goes live."""

import json
import re
import subprocess
import tomllib

import pytest
from mcp import Client, MCPError

from replay.api import MockServer
from tests.support.commands import REPLAY, SERVER, Peer, one_line_error, proxy, replay, rows
from tests.support.playbook import Playbook, tool

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}}


@pytest.fixture
def log(tmp_path):
    recorded = Playbook()
    recorded.lists(tool("get", read_only=True), tool("set"))
    recorded.call("get").answered("old")
    slow = recorded.call("set")
    recorded.wait(3600)
    slow.answered("done")
    recorded.call("get").answered("new")
    return recorded.save(tmp_path / "session.db")


async def text(client, name, **options):
    return (await client.call_tool(name, {}, **options)).content[0].text


async def test_a_client_retries_after_an_error_and_the_failed_write_was_not_made(log):
    with MockServer(log, "--fault", "set:1=error") as mock:
        async with Client(mock.parameters) as client:
            assert (await client.call_tool("set", {})).is_error
            seen = [await text(client, name) for name in ("get", "set", "get")]

    assert seen == ["old", "done", "new"]


@pytest.mark.parametrize("options", [["--fault", "set=hang"], ["--delay", "recorded"]])
async def test_a_client_times_out_and_its_other_calls_are_answered(log, options):
    with MockServer(log, *options) as mock:
        async with Client(mock.parameters) as client:
            with pytest.raises(MCPError, match="timed out"):
                await text(client, "set", read_timeout_seconds=0.1)

            assert await text(client, "get") in ("old", "new")


async def test_a_disconnect_closes_the_connection(log):
    with MockServer(log, "--fault", "get:2=disconnect") as mock:
        async with Client(mock.parameters) as client:
            assert await text(client, "get") == "old"
            with pytest.raises(MCPError, match="Connection closed"):
                await text(client, "get")


async def test_over_http_a_client_that_connects_again_gets_the_next_call(log):
    options = "--listen", "http://127.0.0.1:0/mcp", "--fault", "get:1=disconnect"
    with Peer(*REPLAY, "serve", log, *options, stderr=subprocess.PIPE) as mock:
        try:
            url = re.search(r"http\S+", mock.stderr.readline().decode())[0]
            async with Client(url) as client:
                with pytest.raises(MCPError):
                    await text(client, "get")
            async with Client(url) as client:
                assert await text(client, "get") == "old"
        finally:
            mock.terminate()


def test_faults_and_delays_give_the_same_bytes_in_the_same_order(log):
    call = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "get"}}
    requests = "".join(json.dumps(call | {"id": number}) + "\n" for number in range(20))

    plain, delayed, faulty = (
        replay("serve", log, *options, input=requests).stdout.splitlines()
        for options in ([], ["--delay", "0.01"], ["--fault", "get:2=error"])
    )

    assert len(plain) == 20 and delayed == plain
    assert [line in plain for line in faulty] == [True, False, *[True] * 18]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--fault", "get=slow"], "--fault takes"),
        (["--fault", "gte=error"], "no such tool"),
        (["--delay", "-1"], "--delay takes"),
        (["--map", "/a"], "--map takes"),
        (["--record-misses"], "go together"),
        (["--", "python"], "go together"),
    ],
)
def test_an_option_that_cannot_work_is_refused(log, options, complaint):
    assert complaint in one_line_error(replay("serve", log, *options))


def test_only_misses_reach_the_live_server_and_are_then_served_from_the_log(tmp_path):
    log = tmp_path / "live.db"
    with proxy(log) as live:
        live.text("echo", text="recorded")

    def talk(*options):
        with Peer(*REPLAY, "serve", log, *options) as mock:
            mock.ask("initialize", **HELLO)
            return [mock.text("echo", text=each) for each in ("recorded", "new")], mock.finish()

    assert talk("--record-misses", "--", *SERVER) == (["recorded", "new"], 0)
    assert rows(log, "select count(*) from calls") == [(2,)]
    assert talk() == talk("--record-misses", "--", "never-started") == (["recorded", "new"], 0)


@pytest.mark.parametrize(
    ("name", "config"),
    [
        (
            "mcp.json",
            '// mine\r\n{"theme": "dark", "mcpServers": {"one": {"command": "x", "env": '
            '{"KEY": "hush"}, "timeout": 5}, "two": {"type": "http", "url": "https://a.test/hush"},'
            '"other": {"command": "hush"}}}',
        ),
        (
            "config.toml",
            'theme = "dark"\n[mcp_servers.one]\ncommand = "x"\ntimeout = 5\nenv.KEY = "hush"\n'
            '[mcp_servers.two]\nurl = "https://a.test/hush"\n[mcp_servers.other]\ncommand = "hush"',
        ),
    ],
)
def test_a_copy_of_a_config_has_a_mock_for_each_recorded_server(tmp_path, name, config):
    log, original, copy = tmp_path / "both.db", tmp_path / name, tmp_path / f"mock-{name}"
    for server in "one", "two":
        with proxy(log, "--name", server) as live:
            live.text("echo", text=server)
    original.write_bytes(config.encode())

    done = replay("config", log, original, "-o", copy)

    written = (tomllib if "toml" in name else json).loads(copy.read_text())
    servers = written.get("mcpServers") or written["mcp_servers"]
    assert "other: left out" in done.stdout and "hush" not in copy.read_text()
    assert (written["theme"], [*servers], servers["one"]["timeout"]) == ("dark", ["one", "two"], 5)
    for server, entry in servers.items():
        with Peer(entry["command"], *entry["args"]) as mock:
            assert mock.text("echo", text=server) == server
    assert "config itself" in one_line_error(replay("config", log, original, "-o", original))
    assert original.read_bytes() == config.encode()


def test_after_a_write_has_gone_live_a_read_is_not_served_stale(tmp_path):
    log, shop = tmp_path / "shop.db", [*SERVER[:-1], SERVER[-1].replace("server.py", "shop.py")]
    with proxy(log, server=shop) as live:
        live.ask("tools/list")
        live.call("stock")

    with Peer(*REPLAY, "serve", log, "--record-misses", "--", *shop) as mock:
        before = mock.text("stock")
        mock.call("order", item="tea")
        after = mock.text("stock")

    assert [json.loads(each)["tea"] for each in (before, after)] == [3, 2]


def test_a_miss_that_was_recorded_after_a_played_write_is_served_after_it(tmp_path):
    log, shop = tmp_path / "shop.db", [*SERVER[:-1], SERVER[-1].replace("server.py", "shop.py")]
    with proxy(log, server=shop) as live:
        live.ask("tools/list")
        live.call("order", item="tea")

    def talk(*options):
        with Peer(*REPLAY, "serve", log, *options) as mock:
            mock.call("order", item="tea")
            return mock.text("stock")

    assert talk("--record-misses", "--", *shop) == talk()
