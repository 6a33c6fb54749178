"""What users stored with the last release opens whole, and is shown, served and verified."""

import contextlib
import shutil
import sqlite3
import sys

import pytest

from recorder.log import journal
from recorder.log.reader import Log
from tests.logs import record
from tests.support.commands import REPLAY, SERVER, Peer, replay, replayed, rows

RELEASED = record.HERE / "released"
APP = [sys.executable, record.HERE / "server.py"]
PROBE = "requested"
# What the proxy did for each request of `record.converse`, in order.
ACTIONS = [
    ["changed"],  # initialize
    [PROBE, "changed"],  # tools/list
    ["answered"],  # the third doc gets a note
    ["answered"],  # execute_sql is not listed yet
    ["forwarded", PROBE, "joined", "notified", "answered"],  # start_app
    ["answered"],  # the DROP is refused
    ["notified", "answered"],  # load_tools
    ["forwarded", PROBE, "answered"],  # place_order
    ["requested", "asked", "answered"],  # the user declines the edit
    ["requested", "asked", "requested", "allowed", "forwarded", PROBE, "changed"],  # and allows it
    ["requested", "answered"],  # its snippet is gone
    ["warned"],
    ["warned"],
]


@pytest.fixture(params=["http.db", "killed.db", "export.jsonl"])
def stored(request, tmp_path):
    """A log of `record.converse`, as the release left it, and how many events that holds."""
    for file in RELEASED.glob(f"{request.param}*"):
        shutil.copy(file, tmp_path)
    path = tmp_path / request.param
    if path.name == "killed.db":
        return path, 70
    if path.name == "export.jsonl":
        assert replay("import", path, "--db", tmp_path / "imported.db").returncode == 0
        path = tmp_path / "imported.db"
    return path, 127


def actions(log):
    found = rows(log, "select action from events where source = 'proxy' order by rowid")
    return [action for (action,) in found]


def test_it_is_shown_whole_and_each_of_the_proxys_events_gets_its_action(stored):
    log, events = stored

    shown = replay(log)

    assert shown.returncode == 0 and "15 tool calls" in shown.stdout
    assert "it is a DROP statement" in shown.stdout
    assert rows(log, "select count(*), max(seq) from events") == [(events, events - 1)]
    assert actions(log) == [action for request in ACTIONS for action in request]
    assert not journal.segments(log)


def test_it_stands_in_for_its_server(stored):
    with Peer(*REPLAY, "serve", stored[0]) as mock:
        mock.ask("initialize", protocolVersion="2025-11-25", capabilities={})
        assert mock.text("doc", name="sql").startswith("The sql component")
        assert mock.text("read_file", path="route.yaml") == "to: log\n"
        assert mock.finish() == 0


def test_it_passes_its_server_and_fails_a_changed_one(stored, tmp_path):
    changed = tmp_path / "changed.py"
    changed.write_text(APP[1].read_text().replace("runs queries", "runs nothing"))

    assert replay("verify", stored[0], "--allow", "*", "--", *APP).returncode == 0
    assert replay("verify", stored[0], "--allow", "*", "--", APP[0], changed).returncode == 1


def test_the_stdio_log_of_format_1_is_served_and_verified(log):
    shutil.copy(record.HERE / "format-1.db", log)

    with Peer(*REPLAY, "serve", log, "--name", "scripted") as mock:
        mock.ask("initialize", protocolVersion="2025-11-25", capabilities={})
        assert len(mock.text("doc", name="sql")) == 17_073
    assert replay("verify", log, "--name", "scripted", "--", *SERVER).returncode == 0
    assert None not in actions(log)


def test_a_released_proxy_goes_on_writing_after_its_log_is_migrated(log):
    shutil.copy(RELEASED / "http.db", log)
    with contextlib.closing(sqlite3.connect(log, isolation_level=None)) as old_proxy:
        later = old_proxy.execute("select * from events where seq > 40")
        names = [column[0] for column in later.description]
        insert = f"insert into events ({', '.join(names)}) values ({', '.join('?' * len(names))})"
        events = later.fetchall()
        old_proxy.execute("delete from events where seq > 40")
        old_proxy.execute(insert, events[0])

        replayed(log)
        old_proxy.executemany(insert, events[1:])

    assert actions(log) == [action for request in ACTIONS for action in request]


@pytest.mark.parametrize(
    ("change", "action"),
    [
        ("body = '" + "[" * 3000 + "]" * 3000 + "'", "changed"),
        ("outcome = 'noted', reason = 'the caller is unknown'", "changed"),
        ("outcome = 'error', rule = 'proxy'", "answered"),
        (
            """rule = 'confirm', body = '{"result":{"requestState":"recorder-confirm-1"}}'""",
            "asked",
        ),
        ("""kind = 'decision', body = '{"action":"waiting"}'""", "asked"),
    ],
    ids=["deep", "note-after-answer", "server-gone", "input-required", "waits-for-approve"],
)
def test_rarer_events_get_their_action(log, change, action):
    shutil.copy(RELEASED / "http.db", log)
    with contextlib.closing(sqlite3.connect(log, isolation_level=None)) as old:
        old.execute(f"update events set {change} where source = 'proxy' and method = 'initialize'")

    with Log(log):
        assert actions(log)[0] == action


def test_the_script_records_a_log_in_which_every_rule_acts(log):
    record.record(log)

    rules = {name for (rule,) in rows(log, "select rule from events") for name in names_in(rule)}
    assert rules >= {"repeats", "loops", "groups", "sql", "confirm", "edits", "identifiers"}
    assert replay(log).returncode == 0
    assert bytes(record.HERE) not in log.read_bytes()


def names_in(rule):
    return rule.split(", ") if rule else []
