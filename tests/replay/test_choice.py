import contextlib
import json
import sqlite3
import time

import pytest

from recorder.errors import UserError
from recorder.log.choice import Choice
from recorder.log.reader import Log
from tests.support.commands import one_line_error, recorder, replay, replayed, rows
from tests.support.playbook import Playbook

HOUR = 3600 * 10**6


def record(log, name, run, hours_ago, answer="text"):
    book = Playbook(name=name, run=run, at=int(time.time() * 1e6 - hours_ago * HOUR))
    book.call("read").answered(answer)
    book.save(log)
    return book.session.id


@pytest.fixture
def ids(log):
    sessions = [("fs", "a", 9), ("git", "a", 8), ("fs", "ab", 5), ("fs", None, 4), ("fs", "a", 1)]
    return [record(log, *each) for each in sessions]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        (Choice(run="a"), [0, 1, 4]),
        (Choice(run="a", name="fs"), [0, 4]),
        (Choice(run="ab"), [2]),
        (Choice(last=True), [3]),
        (Choice(last=True, name="git"), [1]),
        (Choice(since="6h"), [2, 3, 4]),
        (Choice(since="1m", last=True), []),
    ],
)
def test_sessions_meet_every_condition(log, ids, choice, expected):
    with Log(log) as opened:
        assert [ids.index(each.start.id) for each in opened.sessions(choice)] == expected


def test_a_session_without_a_run_is_its_own(log, ids):
    with Log(log) as opened:
        assert [run.id for run in opened.runs()] == ["a", "ab", ids[3]]
        with pytest.raises(UserError, match="no run whose id starts with zz"):
            opened.runs(Choice(run="zz"))
    assert rows(log, "select run_id from sessions where session_id = ?", ids[3]) == [(ids[3],)]


def test_two_runs_of_several_servers_stand_side_by_side(log, ids):
    sides = json.loads(replay("stats", log, "--run", "a", "--against", "ab", "--json").stdout)

    assert {tool["name"]: tool["calls"] for tool in sides["a"]["tools"]} == {
        "fs/read": 2,
        "git/read": 1,
    }
    assert [sides[side]["per_session"]["calls"]["mean"] for side in "ab"] == [3, 1]
    assert sides["a"]["repeats"] == 1  # over a reconnect, and not from one server to another
    assert "For each run" in replay("stats", log, "--last", "--against", "ab").stdout


def test_a_run_can_be_pruned(log, ids):
    assert "Removed 3 sessions" in recorder("prune", "--db", log, "--run", "a").stdout
    assert [each["id"] for each in replayed(log)] == ids[2:4]


def from_a_newer_build(log):
    with contextlib.closing(sqlite3.connect(log)) as db, db:
        db.execute("""update events set body = replace(body, '"git"', '["git"]') where seq = 0""")


def damaged(log):
    log.write_bytes(log.read_bytes().replace(b'"name":"git"', b'"name"\xff"git"'))


@pytest.mark.parametrize("spoil", [from_a_newer_build, damaged])
def test_an_unreadable_start_is_named_blocks_nothing_and_can_be_pruned(log, ids, spoil):
    spoil(log)

    shown = replay(log, "--json")
    assert [each["id"] for each in json.loads(shown.stdout)["sessions"]] == [ids[0], *ids[2:]]
    assert shown.returncode == 1 and ids[1] in shown.stderr
    assert ids[1] in one_line_error(replay(log, "--session", ids[1]))
    assert replay("stats", log).returncode == replay(log, "--last").returncode == 0
    assert len(rows(log, "select * from sessions")) == 5

    assert recorder("prune", "--db", log, "--session", ids[1][:8]).returncode == 0
    assert replay(log).returncode == 0
    assert rows(log, "pragma integrity_check") == [("ok",)]
