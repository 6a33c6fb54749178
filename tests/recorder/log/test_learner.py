"""`recorder --learn`, as a user runs it, and the learner of a proxy that stays up."""

import contextlib
import shutil
import sqlite3
import threading
from pathlib import Path

from recorder.log import learning as learner
from recorder.overlay import Overlay
from recorder.policy import Policy
from recorder.recording import recording
from recorder.session import Session, Setup
from recorder.transports.connect import Upstream
from tests.support.commands import proxy, replayed, rows
from tests.support.playbook import Playbook, tool


def reads(client, times):
    """Whether `read` is marked, and how many of its answers are notes."""
    listing = {each["name"]: each for each in client.ask("tools/list")["result"]["tools"]}
    answers = [client.call("read", path="a") for _ in range(times)]
    return "_meta" in listing["read"], sum("_meta" in answer for answer in answers)


def saved(log, answer="the manual", calls=2):
    session = Playbook()
    session.lists(tool("doc", read_only=True))
    for _ in range(calls):
        session.call("doc").server_answers(answer)
    session.save(log)


def learning(log):
    return recording(log, Overlay(learn=True).over(), Upstream(("docs",)))


def until(condition):
    tick = threading.Event()
    while not condition():
        tick.wait(0.01)


def test_the_third_session_is_learned_and_never_stale(log):
    for _ in range(2):
        with proxy(log) as client:
            assert reads(client, 3) == (False, 0)

    with proxy(log, "--learn") as client:
        assert reads(client, 4) == (True, 2)
        client.call("write", path="a", content="new")
        assert client.text("read", path="a") == "new"

    with proxy(log, "--learn") as client:
        assert reads(client, 3) == (False, 0)
    assert [path.name for path in log.parent.iterdir()] == [log.name]
    assert not any(session["diverged"] for session in replayed(log))


def test_sessions_that_were_killed_count(log):
    for expected in [(False, 0), (False, 0), (True, 1)]:
        with proxy(log, "--learn") as client:
            assert reads(client, 3) == expected
            client.kill()


def test_a_proxy_that_stays_up_learns_and_unlearns_for_its_later_sessions(log, monkeypatch):
    monkeypatch.setattr(learner, "REFRESH_SECONDS", 0)

    def later_session_learns(tools):
        session = Session(setup)
        session.close()
        return session.state.start.learned == tools

    with learning(log) as setup:
        assert setup.learned == ()
        saved(log)
        saved(log)
        until(lambda: later_session_learns(("doc",)))
        saved(log, "the new manual")
        until(lambda: later_session_learns(()))


def test_a_start_does_not_wait_for_the_upgrade_of_a_large_log(log, monkeypatch):
    shutil.copy(Path(__file__).parents[2] / "logs/format-1.db", log)
    monkeypatch.setattr(learner, "BUDGET", 1000)
    learner.Learner(log, Setup("docs", Policy()))
    assert rows(log, "pragma user_version") == [(1,)]


def test_a_locked_log_teaches_nothing_and_says_so(log, capsys):
    saved(log)
    saved(log)
    with contextlib.closing(sqlite3.connect(log, isolation_level=None)) as other:
        other.execute("begin exclusive")
        with learning(log) as setup:
            assert setup.learned == ()
            other.execute("rollback")
    assert "is locked" in capsys.readouterr().err


def test_an_event_that_cannot_be_read_teaches_nothing_and_says_so(log, capsys):
    saved(log)
    saved(log)
    with contextlib.closing(sqlite3.connect(log, isolation_level=None)) as db:
        db.execute("update events set request = 1, method = 'tools/list', raw = 5 where seq = 4")
    with learning(log) as setup:
        assert setup.learned == ()
    assert "cannot be read" in capsys.readouterr().err


def test_a_damaged_log_stops_no_traffic_and_is_left_alone(log):
    log.write_bytes(damaged := b"not a database " * 100)
    with proxy(log, "--learn") as client:
        assert reads(client, 3) == (False, 0)
        assert client.finish() == 0
    assert log.read_bytes() == damaged
