import json

import pytest

from recorder.overlay import Overlay
from tests.support.commands import one_line_error, replay, rows
from tests.support.playbook import Playbook, tool


def record(log, name, asks, notes=True):
    proxy = Playbook(Overlay(notes=notes).over(), name=name)
    proxy.lists(tool("doc", deterministic=True), tool("idle"))
    for _ in range(asks):
        proxy.call("doc", name="sql").answered("x" * 4000)
    proxy.call("doc", name="jms").server_fails("No page jms")
    proxy.save(log)
    return proxy.session.id


def stats(*args):
    done = replay("stats", *args)
    assert done.returncode == 0, done.stderr
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def as_json(*args):
    return json.loads(replay("stats", *args, "--json").stdout)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "runs.db"


@pytest.mark.parametrize(
    "command",
    [
        ["stats"],
        ["export"],
        pytest.param(["report", "-o", "/dev/stdout"], marks=pytest.mark.posix("/dev/stdout")),
    ],
)
def test_with_no_log_named_the_default_one_is_read(log, monkeypatch, command):
    session = record(log, "docs", 1)
    monkeypatch.setenv("RECORDER_DB", str(log))

    assert session in replay(*command).stdout


def test_each_server_has_its_tables(log):
    session = record(log, "docs", 4, notes=False)
    record(log, "other", 1)

    lines = stats(log)

    assert "docs: 1 session, 5 tool calls, ~4,003 tokens of answers" in lines
    assert any(line.startswith("doc 5 1 3 1.0 ms 1.0 ms 4,003") for line in lines)
    assert "doc 3 0 consistent in 1 session; marked deterministic" in lines
    assert f"1 doc call 5 of {session} No page *" in lines
    assert lines.count("idle") == 2


def test_json_agrees_with_the_calls_view(log):
    record(log, "docs", 4)
    record(log, "docs", 7)

    [server] = as_json(log)["servers"]

    counts = dict(rows(log, "select outcome, count(*) from calls group by 1"))
    assert (server["errors"], server["noted"]) == (counts["error"], counts["noted"])
    assert server["calls"] == sum(counts.values())
    assert server["per_session"]["calls"] == {"mean": 6.5, "min": 5, "max": 8}


def test_two_names_stand_side_by_side_for_each_session(log):
    record(log, "raw", 9, notes=False)
    record(log, "raw", 13, notes=False)
    record(log, "noted", 5)

    lines = stats(log, "--against", "noted")

    assert lines[0].startswith("A: raw in") and lines[1].startswith("B: noted in")
    assert "calls 12 (10-14) 6 -50%" in lines
    assert "noted 0 3" in lines
    assert "2 1 doc No page *" in lines


def test_two_sessions_or_two_logs_can_be_compared(log, tmp_path):
    first, second, _ = (record(log, "docs", asks) for asks in (1, 2, 3))
    record(tmp_path / "after.db", "docs", 10)

    sessions = as_json(log, "--session", first, "--against", second[:8])
    logs = as_json(log, tmp_path / "after.db")

    assert (sessions["a"]["calls"], sessions["b"]["calls"]) == (2, 3)
    assert (logs["a"]["calls"], logs["b"]["calls"]) == (9, 11)


def test_a_side_must_be_the_sessions_of_one_server(log):
    record(log, "a", 1)
    assert "no sessions for one side" in one_line_error(replay("stats", log, "--against", "a"))

    record(log, "second", 1)
    record(log, "third", 1)
    assert "(a, second)" in one_line_error(replay("stats", log, "--against", "third"))
    assert "no session of x" in one_line_error(replay("stats", log, "--against", "x"))


def test_a_gap_is_not_passed_over(log):
    proxy = Playbook()
    proxy.tell("gap", "host", {"lost": 3})

    assert "The log has a gap in 1 session, so calls may be missing." in stats(proxy.save(log))


def test_recorded_text_cannot_drive_the_terminal(log):
    hostile = "\x1b[2J\x9b\u202e\ud800"
    proxy = Playbook(name=hostile)
    proxy.lists(tool(hostile), tool(f"idle{hostile}"))
    for answer in "ab":
        proxy.call(hostile).server_answers(answer)
    proxy.call(hostile).server_fails(hostile)
    proxy.save(log)

    for arguments in ([], [log], ["--json"]):
        printed = "".join(stats(log, *arguments))
        assert "[2J" in printed and printed.isprintable()
    called, idle = as_json(log)["servers"][0]["tools"]
    assert (called["calls"], called["determinism"]["verdict"], idle["calls"]) == (3, "varies", 0)
