"""The log under real processes, locks and faults: traffic flows, and nothing is lost unmarked."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from recorder.errors import UserError
from recorder.log import journal, migrations, store
from recorder.log.reader import Log
from recorder.log.writer import Writer
from tests.support.commands import (
    REPLAY,
    SERVER,
    Peer,
    one_line_error,
    proxy,
    replay,
    replayed,
    rows,
    run,
)
from tests.support.playbook import Playbook


def echoed(log):
    return [call["arguments"]["text"] for session in replayed(log) for call in session["calls"]]


def test_an_sqlite_that_is_too_old_is_named(log, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))

    with pytest.raises(UserError, match=r"needs SQLite 3\.32"):
        store.connect(log, create=True)


def test_the_format_is_the_number_of_migrations(log):
    Playbook().save(log)

    assert rows(log, "select count(*) from _sqlite_migrations") == [(store.FORMAT,)]
    assert len(migrations.migrations._migrations) == store.FORMAT


def test_a_new_log_has_the_schema_of_a_migrated_one(log, tmp_path):
    old = Path(shutil.copy(Path(__file__).parents[2] / "logs/format-1.db", tmp_path))
    for each in log, old:
        Playbook().save(each)

    # sqlite-utils spells a table as its version does, so those are compared by their columns.
    schema = """select name, iif(type = 'table', null, sql),
        (select group_concat(name) from pragma_table_info(part.name))
        from sqlite_master as part order by name"""
    assert rows(log, schema) == rows(old, schema)


def test_eight_proxies_start_on_one_new_file(log):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(proxy(log, stderr=subprocess.PIPE)) for _ in range(8)]
        for number, client in enumerate(clients):
            assert client.text("echo", text=str(number)) == str(number)
        complaints = [client.communicate()[1] for client in clients]

    assert complaints == [b""] * 8
    assert list(log.parent.iterdir()) == [log]
    assert sorted(echoed(log)) == list("01234567")


def test_after_kill_9_the_next_reader_takes_in_the_journal(log):
    with proxy(log) as client:
        client.text("echo", text="kept")
        client.kill()

    (session,) = replayed(log)
    assert [call["outcome"] for call in session["calls"]] == ["answered"]
    assert (session["complete"], session["diverged"]) == (False, False)
    assert "No end is recorded" in replay(log).stdout
    assert list(log.parent.iterdir()) == [log]


def test_a_reader_sees_a_running_session_and_leaves_its_journal_alone(log):
    with proxy(log) as client:
        client.text("echo", text="one")
        assert echoed(log) == ["one"]
        client.text("echo", text="two")

    assert echoed(log) == ["one", "two"]


@pytest.mark.parametrize("tail", [b"\0\0", b"\0\0\1\0torn", b"\0" * 64, b"\xff" * 64])
def test_a_torn_journal_gives_its_whole_frames(log, tail):
    book, segments = Playbook(), journal.Journal(log)
    segments.append(book.session.id, book.log)
    (segment,) = segments.end()
    with segment.open("ab") as file:
        file.write(tail)

    assert list(journal.frames(segment)) == [(book.session.id, book.log)]
    segments.discard(segment)


IMPATIENT_RECORDER = """
from recorder.cli import main
from recorder.log import writer

writer.GIVE_UP_SECONDS = 0.5
main()
"""


def test_while_another_program_holds_the_write_lock_traffic_flows_and_nothing_is_lost(log):
    Playbook().save(log)
    with contextlib.closing(sqlite3.connect(log, isolation_level=None)) as other:
        other.execute("begin immediate")
        command = sys.executable, "-c", IMPATIENT_RECORDER, "--db", log, "--", *SERVER
        with Peer(*command, stderr=subprocess.PIPE) as client:
            client.text("echo", text="before")
            assert b"database is locked" in client.stderr.readline()
            client.text("echo", text="during")
            assert echoed(log) == ["before", "during"]
            other.execute("rollback")
            assert client.communicate()[1] == b""

    assert rows(log, "select count(*) from calls") == [(2,)]
    assert list(log.parent.iterdir()) == [log]


def test_events_that_come_without_a_pause_still_reach_the_log(log, monkeypatch):
    monkeypatch.setattr("recorder.log.writer.BURST_SECONDS", 0.1)
    book = Playbook()
    store.connect(log, create=True).close()
    with contextlib.closing(Writer(log)) as writer:
        while not (moved := rows(log, "select kind from events")):
            writer.append(book.session.id, book.log[:1])

    assert moved == [("start",)]


def foreign(log):
    rows(log, "create table orders (id)")


def newer(log):
    rows(Playbook().save(log), "pragma user_version = 99")


BAD_LOGS = [
    (lambda log: log.write_text("not a database " * 20), "not a"),
    (foreign, "another program"),
    (newer, "format 99"),
    (lambda log: log.write_bytes(Playbook().save(log).read_bytes()[:5000]), "malformed"),
]


@pytest.mark.parametrize(("make", "cause"), BAD_LOGS, ids=["text", "foreign", "newer", "damaged"])
def test_a_file_that_is_no_usable_log_is_named_and_left_alone(log, make, cause):
    make(log)
    before = log.read_bytes()

    assert cause in one_line_error(replay(log))
    with proxy(log, stderr=subprocess.PIPE) as client:
        assert client.text("echo", text="kept") == "kept"
        complaint = client.communicate()[1].decode()

    assert cause in complaint and complaint.count("\n") == 1
    assert log.read_bytes() == before
    log.unlink()
    assert echoed(log) == ["kept"]


def test_a_missing_or_empty_log_is_named_and_not_made(log):
    with pytest.raises(UserError, match="no log at"):
        Log(log)
    log.touch()
    with pytest.raises(UserError, match="is empty"):
        Log(log)
    assert log.read_bytes() == b""


def test_a_folder_that_cannot_be_written_does_not_stop_traffic(log):
    log.touch()
    with proxy(log / "inside" / "a-file.db", stderr=subprocess.PIPE) as client:
        assert [client.text("echo", text=text) for text in "ab"] == ["a", "b"]
        complaint = client.communicate()[1]

    assert complaint.count(b"\n") == 1 and b"Traffic goes on" in complaint


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_what_a_full_disk_could_not_take_is_marked_as_a_gap(log):
    resource = pytest.importorskip("resource")

    def limit_files(size):
        resource.prlimit(client.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with proxy(log, stderr=subprocess.PIPE) as client:
        client.text("echo", text="before")
        limit_files(10)
        assert client.text("echo", text="lost") == "lost"
        limit_files(resource.RLIM_INFINITY)
        client.text("echo", text="after")
        assert client.communicate()[1].count(b"\n") == 1

    assert rows(log, "select seq, body from events where kind = 'gap'") == [(3, '{"lost":2}')]
    assert echoed(log) == ["before", "after"]
    shown = replay(log)
    assert shown.returncode == 1
    assert "gap at event 3" in shown.stdout and "came out the same" not in shown.stdout


@pytest.mark.posix("modes of files")
def test_the_db_alone_replays_from_a_read_only_folder(log, tmp_path):
    with proxy(log) as client:
        client.text("echo", text="copied")
    folder = tmp_path / "read-only"
    folder.mkdir()
    os.chmod(shutil.copy(log, folder), 0o444)
    folder.chmod(0o555)
    # Root ignores permissions, unless it gives up the right to.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    assert run([*unprivileged, "touch"], folder / "probe").returncode != 0
    assert "copied" in run([*unprivileged, *REPLAY], folder / log.name).stdout


def test_no_journal_moves_into_a_locked_log_while_a_reader_makes_its_copy(log, monkeypatch):
    """Its events would then be in neither the copy nor the journals."""

    def commit_as_the_journals_are_read(*arguments, **options):
        if options.get("is_copy"):
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                writer.execute("commit")
        tried.append(take_in(*arguments, **options))

    tried, take_in = [], store.take_in
    store.connect(log, create=True).close()
    with contextlib.closing(store.connect(log, timeout=0)) as writer:
        writer.execute("begin immediate")
        writer.execute("create table moved (events)")
        with proxy(log) as client:
            client.text("echo", text="waits in the journal")
            client.kill()
        monkeypatch.setattr(store, "take_in", commit_as_the_journals_are_read)
        with Log(log) as opened:
            assert tried and opened.query("select count(*) from calls") == [(1,)]


@pytest.mark.parametrize("lose", [os.unlink, lambda log: os.truncate(log, 0)], ids=["rm", "empty"])
def test_a_session_goes_on_if_its_log_is_deleted_or_emptied(log, lose):
    if lose is os.unlink and sys.platform == "win32":
        pytest.skip("Windows does not delete a database that is open")
    with proxy(log) as client:
        client.text("echo", text="before")
        while not log.exists() or not log.stat().st_size or not rows(log, "select * from calls"):
            time.sleep(0.02)
        lose(log)
        client.text("echo", text="after")

    (session,) = replayed(log)
    assert session["gaps"] and session["calls"][-1]["arguments"] == {"text": "after"}


@pytest.mark.parametrize("resumes", [True, False], ids=["next-write", "close"])
@pytest.mark.parametrize("lost", [1, 3])
def test_a_lost_start_is_written_once_the_folder_can_be(tmp_path, lost, resumes):
    book, log = Playbook(), tmp_path / "folder" / "session.db"
    book.call("doc").answered("one")
    book.call("doc").answered("two")
    log.parent.touch()
    writer = Writer(log)
    for event in book.log[:lost]:
        writer.append(book.session.id, [event])

    log.parent.unlink()
    log.parent.mkdir()
    kept = book.log[lost:] if resumes else []
    for event in kept:
        writer.append(book.session.id, [event])
    writer.close()

    gap = [(1, "gap")] if lost > 1 else []
    expected = [(0, "start"), *gap, *((event.seq, event.kind) for event in kept)]
    assert rows(log, "select seq, kind from events order by seq") == expected
