"""The policy file of the manual, between real clients and real servers."""

import contextlib
import json
import re
import sqlite3
from pathlib import Path

import pytest

from recorder.tokens import estimate
from tests.interop import peers
from tests.interop.peers import DECLINE, LIST_TOOLS, accept, call, drive, recorded
from tests.support.commands import Peer, proxy, replayed, rows

MANUAL = (Path(__file__).parents[2] / "docs/policy.md").read_text()
YES = accept(approve=True)
ROUTE = "- from:\r\n    uri: timer\r\n    steps:\r\n      - to: log\r\n"


@pytest.fixture
def behind(tmp_path):
    """Puts a server behind the proxy, with the manual's policy unless another is given."""
    log, policy = tmp_path / "session.db", tmp_path / "policy.toml"

    def command(server, toml=None):
        policy.write_text(toml or re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[-1])
        return recorded(log, server, "--policy", policy)

    yield command
    assert not any(session["diverged"] for session in replayed(log))


def names(outcome):
    return [tool["name"] for tool in outcome.result["tools"]]


@pytest.mark.parametrize("client", ["py1", "py2-legacy", "ts1", "ts2-legacy"])
def test_edits_and_confirmations_on_the_filesystem_server(behind, tmp_path, client):
    (tmp_path / "project").mkdir()
    route, outside = tmp_path / "project/route.yaml", tmp_path / "outside.txt"
    route.write_bytes(ROUTE.encode())
    outside.write_text("private")

    def edit(find, replace):
        return call("edit_snippet", {"path": str(route), "find": find, "replace": replace})

    steps = [
        LIST_TOOLS,
        call("write_file", {"path": str(route), "content": ""}),
        call("read_text_file", {"path": str(outside)}),
        [edit("uri: timer", "uri: file"), edit("steps:\\n  - to: log", "steps:\\n  - to: kafka")],
        edit("uri: file", "uri: [file"),
        call("read_text_file", {"path": str(route)}),
    ]
    run = drive(client, behind(peers.filesystem(tmp_path)), steps, elicit=[DECLINE, YES])

    listing, write, read_outside, first, second, broken, read = run.outcomes
    assert "edit_snippet" in names(listing) and "write_file" not in names(listing)
    assert "not available" in write.text and "did not allow" in read_outside.text
    assert "line 2" in first.text and "Successfully wrote" in second.text
    assert "would break" in broken.text
    assert read.text == ROUTE.replace("timer", "file").replace("log", "kafka")
    assert "+    uri: file" in run.elicitations[1]["message"] and len(run.elicitations) == 3


@pytest.mark.parametrize("client", ["py2-legacy", "ts1"])
def test_groups_and_read_only_sql_on_the_sqlite_server(behind, tmp_path, client):
    database = tmp_path / "app.db"

    def the_app_gains_a_table(_):
        with contextlib.closing(sqlite3.connect(database)) as db:
            db.executescript("create table orders (n); insert into orders values (1), (2)")
        return call("list_tables")

    steps = [
        LIST_TOOLS,
        call("read_query", {"query": "SELECT 1"}),
        the_app_gains_a_table,
        LIST_TOOLS,
        call("read_query", {"query": "SELECT count(*) AS n FROM orders"}),
        call("write_query", {"query": "DELETE FROM orders"}),
        call("write_query", {"query": "DELETE FROM orders WHERE n = 1"}),
    ]
    run = drive(client, behind(peers.sqlite(database)), steps, elicit=[DECLINE, YES])

    before, early, _, after, count, declined, _ = run.outcomes
    assert names(before) == ["list_tables", "edit_snippet"] and early.result["isError"]
    assert names(after)[2:] == ["read_query", "write_query", "describe_table"]
    assert "orders" in after.result["tools"][2]["description"]
    assert [n["method"] for n in run.notifications] == ["notifications/tools/list_changed"]
    assert "2" in count.text and declined.result["isError"]
    assert rows(database, "select n from orders") == [(2,)]


MODERN_POLICY = """
identifiers.propagate = true
arguments_as_body.place_order = "body"
confirm.tools = ["edit_snippet"]
sql.read_only.query = "sql"
edit = { read.tool = "read", write.tool = "write", trust_reads = true }
[tools]
mode = "core"
core = ["read", "place_order"]
groups = [{ name = "sql", tools = ["query"], when = { tool = "status", path = "datasources" } }]
"""


@pytest.mark.parametrize("client", ["py2-auto", "ts2-auto", "py2-legacy"])
def test_every_rule_on_an_sdk_server_in_both_eras(behind, client):
    server = [peers.installed("mcp2/bin/python"), peers.HERE / "servers/app.py"]
    order = {"items": [{"sku": "MUG", "quantity": 1}]}

    def edit(replace):
        return call("edit_snippet", {"path": "app.toml", "find": "none", "replace": replace})

    steps = [
        LIST_TOOLS,
        edit("mysql"),
        edit("postgres"),
        LIST_TOOLS,
        call("query", {"sql": "SELECT 1; DROP TABLE t"}),
        call("place_order", order, meta={"callId": "c1"}),
    ]
    run = drive(client, behind(server, MODERN_POLICY), steps, elicit=[DECLINE, YES])

    before, declined, edited, after, refused, placed = run.outcomes
    assert run.protocol == (peers.LEGACY if "legacy" in client else peers.MODERN)
    assert names(after) == [*names(before), "query"]
    assert declined.result["isError"] and "line 1" in edited.text
    assert "second statement" in refused.text
    assert json.loads(placed.text) == {"body": order, "call": "c1", "conversation": None}


def test_the_manual_has_the_listings_tokens(behind, tmp_path):
    def size(peer):
        with peer:
            tools = peer.ask("tools/list")["result"]["tools"]
        return len(tools), estimate(len(json.dumps(tools, separators=(",", ":"))))

    server = peers.filesystem(tmp_path)
    core, full = size(Peer(*behind(server))), size(proxy(tmp_path / "full.db", server=server))

    figures = "{} tools in about {:,} tokens, against {} tools in about {:,}".format(*core, *full)
    assert figures in " ".join(MANUAL.split())
