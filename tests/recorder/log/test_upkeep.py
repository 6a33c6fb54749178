"""What keeps a log small and true while a proxy runs for long."""

import time

import pytest

from recorder.log.key import key
from recorder.log.writer import Writer
from recorder.session import Session, Setup
from tests.support.commands import RECORDER, one_line_error, proxy, replay, rows, run
from tests.support.playbook import Playbook, Policy

DAY = 86_400_000_000


def test_keep_removes_only_old_sessions_that_were_recorded_of_this_server(log):
    now = time.time_ns() // 1000
    theirs = log.with_name("theirs.db")
    for id_, name, days, file in [
        ("old", "docs", 31, log),
        ("new", "docs", 29, log),
        ("other", "shop", 31, log),
        ("imported", "docs", 32, theirs),
    ]:
        book = Playbook(name=name, at=now - days * DAY, journal="a" * 12, new_id=lambda i=id_: i)
        book.call("doc").answered(f"text of {id_}")
        book.save(file)
    assert replay("import", theirs, "--db", log).returncode == 0

    with proxy(log, "--name", "docs") as client:
        client.text("echo", text="keeps all")
    assert b"text of old" in log.read_bytes()
    with proxy(log, "--name", "docs", "--keep", "30d") as client:
        while rows(log, "select 1 from sessions where session_id = 'old'"):
            assert client.text("echo", text="flows") == "flows"
            time.sleep(0.1)  # the writer works in a lull

    assert {"new", "other", "imported"} < {
        id_ for (id_,) in rows(log, "select session_id from sessions")
    }
    assert b"text of old" not in log.read_bytes()


def test_upkeep_runs_though_the_session_ends_before_its_first_batch(log):
    steps = []
    writer = Writer(log, lambda: map(steps.append, range(3)))
    writer.close()

    assert steps[:1] == [0]


@pytest.mark.parametrize("age", ["6m", "30", "0d", ""])
def test_keep_refuses_an_age_that_may_be_meant_otherwise(log, age):
    assert "30d" in one_line_error(run(RECORDER, "--db", log, "--keep", age, "--", "true"))


def test_a_repeated_line_of_stderr_is_folded_in_its_place():
    book = Playbook()
    book.session.stderr([b"retrying"] * 2000)
    book.wait(6)
    book.session.stderr([b"retrying"] * 2)
    book.session.stderr([b"retrying"] * 3)
    book.call("doc")
    book.session.stderr([b"retrying", b"", b"", b"done", b"done", b"done"])
    book.session.close()

    assert [event.text if event.kind == "stderr" else event.kind for event in book.log[1:]] == [
        "retrying",
        "[the line above came 2,001 more times]",
        "[the line above came 3 more times]",
        *("message", "retrying", "", "", "done"),
        "[the line above came 2 more times]",
        "end",
    ]
    book.check()


def test_durations_stay_right_when_the_clock_steps_back_and_a_sleep_counts(monkeypatch):
    events, wall, steady = [], 9000, 0
    monkeypatch.setattr(time, "time_ns", lambda: wall * 10**9)
    monkeypatch.setattr(time, "monotonic_ns", lambda: steady * 10**9)
    session = Session(Setup("docs", Policy(), lambda _, some: events.extend(some)))

    for wall, steady in (5402, 2), (5405, 5), (20_000, 6):  # noqa: B007
        session.receive("server", [b"noise"])

    assert [event.at // 10**6 for event in events] == [9000, 9002, 9005, 20_000]


def test_a_key_that_cannot_be_kept_is_said_once(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("RECORDER_HOME", str(tmp_path / "file" / "home"))

    assert key() == key()
    assert capsys.readouterr().err.count("Cannot keep a redaction key") == 1
