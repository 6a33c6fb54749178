"""Suites as tests of a live server, as mocks, and as drafts."""

import json
import sys

import pytest

from recorder.errors import UserError
from replay import api
from replay.mock import Mock
from replay.suites import open_recording
from tests.support.commands import one_line_error, proxy, replay
from tests.support.mocking import Client
from tests.support.shopping import time_out_only

PRICE = "calls:\n  - tool: price\n    arguments: {item: tea}\n"
ORDER = """
calls:
  - tool: stock
  - tool: order
    arguments: {item: tea}
    save:
      order: {path: result.content[0].text, regex: 'Placed (\\w+)'}
  - tool: get_order
    arguments: {id: ${order}}
  - tool: stock
"""


def statuses(report):
    return {check.name: check.status for check in report.checks}


def test_a_suite_passes_once_updated_and_fails_when_the_server_changes(suite):
    file = suite(PRICE)
    assert not api.snapshot(file).ok

    assert set(statuses(api.snapshot(file, update=True)).values()) == {"written"}
    assert api.verify(file).ok
    changed = api.snapshot(file, suite.planted("price", "required"))

    assert statuses(changed) == {
        "initialize-1": "same",
        "tools_list-1": "changed",
        "price-1": "changed",
    }
    assert "price: 4.25 -> 4.5" in str(changed)


@pytest.mark.parametrize("name", ["snapshots", "elsewhere"])
def test_a_fixed_id_that_the_snapshot_holds_needs_no_second_run(suite, tmp_path, name):
    file = suite("calls:\n  - tool: account\n")
    may_vary = [f"result.content[0].text.{x}" for x in ("api_key", "authorization", "scratch")]
    options = {"folder": tmp_path / name, "ignore": may_vary}
    api.snapshot(file, suite.planted("more"), update=True, **options)
    before = len(suite.calls())

    assert api.snapshot(file, suite.planted("more"), **options).ok
    assert len(suite.calls()) == before + 1


def test_a_later_call_uses_a_value_from_an_earlier_answer(suite):
    file = suite(ORDER)
    api.snapshot(file, update=True)

    assert api.snapshot(file).ok
    assert '"item": "tea"' in (file.parent / "snapshots/shop/get_order-1.json").read_text()


def test_a_saved_value_keeps_its_type_unless_it_is_part_of_a_text(suite):
    calls = """
    calls:
      - {tool: serial, save: {n: result.content[0].text.id}}
      - {tool: stock, arguments: {a: "${n}", b: "no. ${n}", c: "$${n}"}}
    """
    api.snapshot(suite(calls), update=True)

    assert suite.calls()[1]["arguments"] == {"a": 7, "b": "no. 7", "c": "${n}"}


def test_a_call_that_is_switched_off_does_not_run_nor_one_that_needs_it(suite):
    file = suite(ORDER.replace("    save:", "    skip: true\n    save:"))

    report = api.snapshot(file, update=True)

    assert {call["name"] for call in suite.calls()} == {"stock"}
    assert f"switched off at {file}:5" in str(report)
    assert {"order", "get_order", "price"} <= set(report.as_json()["unexercised"])
    assert "stock" not in report.unexercised and "No call exercised: " in str(report)


@pytest.mark.parametrize("planted", ["crash", "hang"])
def test_an_update_does_not_accept_a_call_without_an_answer(suite, planted, monkeypatch):
    time_out_only("tea", monkeypatch)
    file = suite(f"timeout: 0.1\n{PRICE}  - tool: stock\n")

    report = api.snapshot(file, suite.planted(planted), update=True)

    assert not report.ok and statuses(report)["price-1"] == "failed"


def test_a_value_that_cannot_be_saved_fails_its_call(suite):
    report = api.snapshot(suite(PRICE + "    save: {id: result.id}\n"), update=True)

    assert not report.ok and "shop.yaml:4 saves id from result.id" in str(report)


def test_an_ignore_is_for_its_own_call(suite):
    file = suite(f"{PRICE}    ignore: [result.content[0].text.price]\n{PRICE[7:]}")
    api.snapshot(file, update=True)

    found = statuses(api.snapshot(file, suite.planted("price")))

    assert (found["price-1"], found["price-2"]) == ("same", "changed")


def test_a_variable_that_is_not_set_stops_the_run_before_any_call(suite):
    file = suite(PRICE + "  - {tool: whoami, arguments: {token: '${env.NOT_SET}'}}\n")

    with pytest.raises(UserError, match="NOT_SET"):
        api.snapshot(file)

    assert suite.calls() == []


def test_a_secret_from_the_environment_is_sent_but_not_stored(suite, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", secret := "kq8Zr2LmX9vB4nTw")
    file = suite("calls: [{tool: whoami, arguments: {token: '${env.SHOP_TOKEN}'}}]")

    api.snapshot(file, update=True)

    stored = (file.parent / "snapshots/shop/whoami-1.json").read_text()
    assert "is known" in stored and secret not in stored


def test_the_snapshots_with_their_hand_edits_are_the_mock(suite, modern):
    file = suite(ORDER)
    api.snapshot(file, update=True)
    edited = file.parent / "snapshots/shop/stock-2.json"
    edited.write_text(edited.read_text().replace('"jam": 5', '"jam": 99'))

    with open_recording(file) as log:
        client = Client(Mock(log, log.sessions()), modern)

        assert len(client.ask("tools/list")["tools"]) == 13
        assert json.loads(client.text("stock")) == {"tea": 3, "jam": 5}
        order = client.text("order", item="tea").split()[1]
        assert json.loads(client.text("get_order", id=order)) == {"id": order, "item": "tea"}
        assert json.loads(client.text("stock")) == {"tea": 2, "jam": 99}
        assert "Nearest" in client.miss("order", item="jam")


def test_json_in_an_argument_keeps_its_layout_when_it_is_sent_and_served(suite, tmp_path):
    text = '{\n  "z": 1.50,\n  "dir": "FOLDER",\n  "a": ["\\u00e9", "{ }"]\n}\n'
    item = json.dumps(text.replace("FOLDER", "${root}"))
    file = suite(f"calls:\n  - tool: stock\n    arguments: {{config: {item}}}\n")
    config = text.replace("FOLDER", json.dumps(str(tmp_path))[1:-1])

    api.snapshot(file, update=True)

    assert suite.calls()[0]["arguments"] == {"config": config}
    with open_recording(file) as log:
        assert "jam" in Client(Mock(log, log.sessions())).text("stock", config=config)


def test_init_runs_no_tool_and_switches_the_writes_off(suite, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_CALLS", str(tmp_path / "calls.jsonl"))
    file, server = tmp_path / "tests/new.yaml", [sys.executable, *suite.planted("required")[1:]]
    server += ["--token", "kq8Zr2LmX9vB4nTw", "${tmp}/data"]

    done = replay("snapshot", file, "--init", "--", *server, cwd=tmp_path)

    text = file.read_text()
    assert done.returncode == 0 and suite.calls() == []
    assert text.count("  skip: true") == 2 and "cwd: ..\n" in text and "currency:" in text
    assert "kq8Zr2LmX9vB4nTw" not in text and "- ${tmp}/data\n" in text
    assert "exists already" in one_line_error(replay("snapshot", file, "--init", "--", *server))


def test_an_exported_suite_has_no_server_and_its_writes_are_off(suite, log, tmp_path):
    server = [sys.executable, *suite.planted()[1:]]
    with proxy(log, server=server) as client:
        client.ask("tools/list", cursor=client.ask("tools/list")["result"]["nextCursor"])
        client.call("serial")
        client.call("get_order", id=7)
        client.call("price", item="${env.HOME}")
        client.call("delete")
    file = tmp_path / "exported.yaml"

    assert replay("export", log, "-o", file).returncode == 0

    assert "shop.py" not in file.read_text()
    assert "names no server" in one_line_error(replay("snapshot", file))
    ran = {"SHOP_CALLS": tmp_path / "calls.jsonl"}
    api.snapshot(file, [*server, "serial"], env=ran, update=True)
    assert [call["arguments"] for call in suite.calls()[:3]] == [
        {},
        {"id": 8},
        {"item": "${env.HOME}"},
    ]
    assert "delete" not in [call["name"] for call in suite.calls()]


def test_a_suite_exported_to_another_folder_names_the_same_files(suite, log, tmp_path):
    server, item = [sys.executable, *suite.planted()[1:]], str(tmp_path.resolve() / "a.txt")
    with proxy(log, server=server, cwd=tmp_path) as client:
        client.call("price", item=item)
    file = tmp_path / "tests" / "exported.yaml"

    replay("export", log, "-o", file)

    file.write_text(file.read_text().replace("skip: true", "skip: false"))
    api.snapshot(file, server, env={"SHOP_CALLS": tmp_path / "calls.jsonl"}, update=True)
    assert suite.calls()[-1]["arguments"] == {"item": item}


@pytest.mark.parametrize("rest", [["--"], ["--", ""]])
def test_a_server_from_an_unset_shell_variable_is_bad_usage(suite, rest):
    assert "No command follows" in one_line_error(replay("snapshot", suite(PRICE), *rest))


def test_a_suite_can_ask_for_a_kind_of_value_to_be_exact(suite):
    file = suite("exact: [uuid]\ncalls: [tool: export]")
    api.snapshot(file, update=True)

    assert statuses(api.snapshot(file))["export-1"] == "changed"
    with pytest.raises(UserError, match=r"shop.yaml:3: 'clock' is not one"):
        api.snapshot(suite("varies: [clock]\ncalls: [tool: export]"))


def test_the_mock_of_a_suite_has_this_machine_s_folders(suite, tmp_path):
    file = suite("calls: [{tool: price, arguments: {item: '${tmp}/a ${root}/b'}}]")
    api.snapshot(file, update=True)
    item = f"/tmp/pytest-of-ci/pytest-1/test_x0/a {tmp_path}/b"

    with open_recording(file) as log:
        answer = Client(Mock(log, log.sessions())).text("price", item=item)

    assert json.loads(answer)["item"] == item


MODERN_ONLY = """
import json, sys
schema = {"type": "object", "properties": {"on": {"type": "boolean"}, "tag": {"type": "string"}}}
results = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": "set", "inputSchema": schema}]},
    "tools/call": {"content": [{"type": "text", "text": "done"}]},
}
for request in map(json.loads, sys.stdin):
    answer = {"error": {"code": -32601, "message": "no"}}
    if "_meta" in request["params"]:
        answer = {"result": results[request["method"]] | {"resultType": "complete"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
"""


def test_a_server_without_a_handshake_is_checked_and_mocked(suite):
    file = suite("calls: [{tool: set, arguments: {on: true}}]")

    assert api.snapshot(file, [sys.executable, "-c", MODERN_ONLY], update=True).ok
    with open_recording(file) as log:
        assert Client(Mock(log, log.sessions())).text("set", on=True) == "done"


@pytest.mark.parametrize(
    ("argument", "advice"), [("on: no", "Write true or false"), ("tag: 1.10", "Put it in quotes")]
)
def test_a_value_that_the_schema_shows_to_be_misread_is_not_sent(suite, argument, advice):
    file = suite(f"calls:\n  - tool: set\n    arguments: {{{argument}}}")

    with pytest.raises(UserError, match=f"shop.yaml:4: .*{advice}"):
        api.snapshot(file, [sys.executable, "-c", MODERN_ONLY])
