"""Snapshots, from the command and from the pytest plugin."""

import json
import shutil
import sys

import pytest

from recorder.errors import UserError
from replay.api import snapshot
from tests.support.commands import replay, run
from tests.support.playbook import Playbook
from tests.support.shopping import shop, shopping

CONFTEST = """
from replay.compare.variation import Variation

pytest_plugins = ["replay.pytest_plugin"]
Variation.wait = lambda _: None  # as `second_run_at_once` does
"""
UNUSED_PLUGINS = [f"-pno:{name}" for name in ("hypothesispytest", "anyio", "cacheprovider")]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CI", raising=False)
    return tmp_path


@pytest.fixture
def log(project):
    return record(project / "shop.db")


def record(log, **setup):
    with shopping(log, **setup) as client:
        client.call("price", item="tea")
        client.call("export")
        client.call("whoami", token=json.loads(client.call("login"))["session_token"])
        client.call("delete")
    return log


def files(folder):
    return {file.name: file.read_bytes() for file in (folder / "shop").iterdir()}


def pytest_in(project, source, *args):
    (project / "pytest.ini").write_text("[pytest]\n")
    (project / "conftest.py").write_text(CONFTEST)
    (project / "test_it.py").write_text(f"import pytest\n{source}")
    return run([sys.executable, "-m", "pytest", "-q", *UNUSED_PLUGINS], *args)


def test_a_file_is_one_call_in_json_to_review(log, project):
    assert snapshot(log, update=True).ok

    assert json.loads(files(project / "snapshots")["price-1.json"]) == {
        "method": "tools/call",
        "params": {"name": "price", "arguments": {"item": "tea"}},
        "result": {
            "content": [
                {
                    "type": "text",
                    "text": {"item": "tea", "price": 4.25, "currency": "EUR", "due": "2031-05-01"},
                }
            ]
        },
    }


def test_live_files_are_the_same_for_any_recording_and_under_any_key(log, project, monkeypatch):
    snapshot(log, shop(), folder="first", update=True, allow=["*"])
    monkeypatch.setenv("RECORDER_HOME", str(project / "another machine"))
    snapshot(log, shop(), folder="second", update=True, allow=["*"])
    log.unlink()
    snapshot(record(log, key=None), shop(), folder="third", update=True, allow=["*"])

    assert files(project / "first") == files(project / "second") == files(project / "third")
    assert (
        b"<secret-1 from login-1, 21 chars> is known" in files(project / "first")["whoami-1.json"]
    )
    assert b'"price": 4.25' in files(project / "first")["price-1.json"]
    assert snapshot(log, folder="first").ok


def test_files_from_the_recording_alone_hold_for_a_server_that_varies(log):
    snapshot(log, update=True)

    assert snapshot(log, shop()).ok
    assert not snapshot(log, shop("rows")).ok


def test_files_from_a_log_or_a_server_catch_a_fixed_value_that_starts_to_vary(project):
    with shopping(log := project / "shop.db", "more", "constant") as client:
        client.call("session")
    snapshot(log, update=True)
    assert "text.trace" in str(snapshot(log, shop("more")))  # its UUID is not of version 4

    snapshot(log, shop("more", "constant"), update=True)

    assert "text.trace" in str(snapshot(log, shop("more")))


def test_a_missing_changed_or_stale_file_fails_until_it_is_updated(log, project):
    assert "price-1.json is missing" in str(snapshot(log))
    assert not (project / "snapshots").exists()

    snapshot(log, update=True)
    folder = project / "snapshots" / "shop"
    shutil.copy(folder / "price-1.json", folder / "price-2.json")
    (folder / "notes.json").write_text("{}")
    report = snapshot(log, shop("price"))
    assert not report.ok
    assert "result.content[0].text.price: 4.25 -> 4.5" in str(report)
    assert "price-2.json: stale" in str(report)

    assert snapshot(log, shop("price"), update=True).ok
    assert snapshot(log, shop("price")).ok
    assert {"notes.json", "delete-1.json"} <= files(project / "snapshots").keys()


def test_an_answer_that_a_skipped_write_may_have_changed_is_not_written(project):
    with shopping(log := project / "shop.db") as client:
        client.call("order", item="tea")
        client.call("price", item="tea")

    def status(**options):
        return snapshot(log, shop("price"), **options).checks[-1].status

    assert status(update=True) == "unsure"
    assert "price-1.json" not in files(project / "snapshots")
    assert status(update=True, allow=["order"]) == "written"
    assert status() == "same"


def test_a_server_that_fails_writes_nothing_for_that_call(log, project):
    assert not snapshot(log, shop("crash"), update=True).ok
    assert "price-1.json" not in files(project / "snapshots")


def test_a_file_that_an_editor_saved_is_the_same(log, project):
    snapshot(log, update=True)
    file = project / "snapshots" / "shop" / "price-1.json"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")

    assert snapshot(log).ok

    file.write_text("<<<<<<< HEAD")
    assert "is not JSON" in str(snapshot(log))


def test_odd_names_and_values_stay_in_the_folder_and_exact(project):
    proxy = Playbook()
    for name in "../../up", "Read", "read":
        call = proxy.call(name)
    result = b'{"n": [9007199254740993, 0.1000000000000000001, NaN], "text": "\\ud83d\\na"}'
    proxy.receive("server", b'{"id": %d, "result": %b}' % (call.id, result))
    proxy.server_replies(1, {"deep": json.loads("[" * 200 + "]" * 200)})
    proxy.server_replies(2, {})
    log = proxy.save(project / "shop.db")

    assert snapshot(log, update=True).ok and snapshot(log).ok
    written = files(project / "snapshots")
    assert written.keys() == {"______up-1.json", "Read-1.json", "read-2.json"}
    assert b"9007199254740993" in written["read-2.json"]
    assert b"0.1000000000000000001" in written["read-2.json"]


def test_a_folder_that_cannot_be_made_gets_one_line(log, project):
    (project / "snapshots").touch()

    with pytest.raises(UserError, match="Cannot use the snapshot"):
        snapshot(log, update=True)


def test_the_plugin_in_parallel_writes_the_command_s_files_from_one_run(log, project, monkeypatch):
    source = f"""
@pytest.mark.replay("shop.db", server={shop()!r})
def test_shop(recorded_call):
    recorded_call.assert_matches_snapshot()

def test_of_plain_syrupy_in_the_same_folder(snapshot):
    assert snapshot == 1
"""
    assert replay("snapshot", log, "--dir", "command", "--update", "--", *shop()).returncode == 0
    monkeypatch.setenv("SHOP_CALLS", str(project / "calls"))

    done = pytest_in(
        project, source, "-n", "2", "--snapshot-update", "--snapshot-dirname=snapshots"
    )

    assert "7 passed, 1 skipped" in done.stdout, done.stdout
    assert files(project / "snapshots") == files(project / "command")
    assert len((project / "calls").read_text().splitlines()) == 4 + 3  # and 3 to see what varies


@pytest.mark.parametrize("syrupy", [(), ("-p", "no:syrupy")])
def test_the_plugin_updates_with_or_without_syrupy_also_if_it_loads_first(log, project, syrupy):
    source = f"""
@pytest.mark.replay("shop.db", server={shop()!r})
def test_shop(recorded_call):
    recorded_call.assert_matches_snapshot()
"""
    early = "-p", "replay.pytest_plugin"
    done = pytest_in(project, source, *syrupy, *early, "--snapshot-update", "-k", "price")

    assert done.returncode == 0, done.stdout + done.stderr
    assert list(files(project / "snapshots")) == ["price-1.json"]


def test_the_plugin_fails_what_should_fail(log, project):
    with shopping(project / "writes.db") as client:
        client.call("delete")
    with shopping(project / "linked.db") as client:
        client.call("order", item="tea")
        client.call("price", item="tea")
        client.call("export")
    snapshot(log, update=True)
    (project / "snapshots" / "shop" / "export-1.json").rename("snapshots/shop/export-2.json")
    source = f"""
from subprocess import run

@pytest.fixture(params=[{shop()!r}, {shop("price")!r}], ids=["old", "new"])
def replay_server(request):
    return request.param

@pytest.mark.replay("shop.db")
def test_recorded(replay_server, recorded_call):
    recorded_call.assert_unchanged()

@pytest.mark.replay("shop.db", server={shop()!r})
def test_snapshot(recorded_call):
    recorded_call.assert_matches_snapshot()

@pytest.mark.replay("writes.db", server={shop()!r})
def test_nothing_checked(recorded_call):
    recorded_call.assert_unchanged()

@pytest.mark.replay("linked.db", server={shop("price")!r})
def test_unsure(recorded_call):
    recorded_call.assert_unchanged()

def ask(server, item):
    params = '{{"name": "price", "arguments": {{"item": "%s"}}}}' % item
    line = '{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": %s}}\\n' % params
    run([server.command, *server.args], input=line, text=True, capture_output=True)

def test_miss(mock_server):
    ask(mock_server("shop.db"), "jam")

@pytest.mark.parametrize("item", ["tea", "jam"])
def test_records(mock_server, item):
    ask(mock_server("new.db", record={shop()!r}), item)

def test_ci(mock_server, monkeypatch):
    monkeypatch.setenv("CI", "true")
    ask(mock_server("ci.db", record={shop()!r}), "tea")
"""
    mistyped = '@pytest.mark.replay("shop.db", alow=["*"])\ndef test_it(recorded_call): pass'
    (project / "test_mistyped.py").write_text(f"import pytest\n{mistyped}")

    options = "-rfE", "-pno:syrupy", "--continue-on-collection-errors"
    output = pytest_in(project, source, *options).stdout

    lines = [line.split() for line in output.splitlines() if line.startswith(("FAILED t", "ERROR"))]
    assert {line[1].rpartition("::")[2] for line in lines} == {
        "test_mistyped.py",
        "test_recorded[new-price-1]",
        "test_snapshot[initialize-1]",
        "test_snapshot[export-1]",
        "test_nothing_checked[initialize-1]",
        "test_unsure[price-1]",
        "test_miss",
        "test_ci",
    }, output
    assert "export-2.json: stale" in output and "differs at arguments.item" in output
    assert "unsure   price-1" in output and "pytest.mark.replay has no option alow." in output
    assert [check.name for check in snapshot("new.db").checks] == ["price-1", "price-2"]
    assert not (project / "ci.db").exists()
