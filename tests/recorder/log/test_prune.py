import contextlib
import shutil
import sys
import time

import pytest

from recorder.errors import UserError
from recorder.log import store
from recorder.log.journal import Journal
from recorder.log.prune import Criteria, expire, plan, prune
from recorder.log.reader import Log
from recorder.quantities import moment, size
from tests.support.commands import is_private, one_line_error, proxy, recorder, rows, run
from tests.support.exchange import events_in
from tests.support.playbook import Playbook

DAY = 86_400 * 10**6
EVERYTHING = Criteria(before=2**62)


def session(id, day=0, bytes=20_000, **setup):
    """A session whose last event is on that day."""
    playbook = Playbook(new_id=lambda: id, **setup)
    playbook.now = day * DAY
    playbook.call("doc").server_answers(f"answer of {id} " + "x " * (bytes // 2))
    return playbook


@pytest.fixture
def log(tmp_path):
    for id, day, name in [("aa", 1, "git"), ("bb", 4, "docs"), ("cc", 2, "docs"), ("dd", 3, "git")]:
        session(id, day, 100_000, name=name).save(tmp_path / "log.db")
    return tmp_path / "log.db"


@pytest.mark.parametrize(
    ("criteria", "left"),
    [
        (Criteria(before=3 * DAY), ["bb", "dd"]),
        (Criteria(before=3 * DAY, name="docs"), ["aa", "bb", "dd"]),
        (Criteria(sessions=["b", "d"]), ["aa", "cc"]),
        (Criteria(max_bytes=290_000), ["bb", "dd"]),
        (Criteria(max_bytes=290_000, sessions=["b"]), ["cc", "dd"]),
        (Criteria(max_bytes=1, name="git"), ["bb", "cc"]),
        (Criteria(max_bytes=10**6), ["aa", "bb", "cc", "dd"]),
    ],
)
def test_whole_sessions_go_as_planned_and_leave_no_trace(log, criteria, left):
    before = events_in(log)
    planned = plan(log, criteria)
    assert events_in(log) == before

    assert prune(log, criteria) == planned

    assert events_in(log) == {id: before[id] for id in left}
    assert log.stat().st_size < len(left) * 105_000 + 80_000
    assert [id for id in before if f"answer of {id}".encode() in log.read_bytes()] == left
    assert list(log.parent.iterdir()) == [log] and is_private(log)


def test_the_file_ends_under_any_limit_that_an_empty_log_meets(log, tmp_path):
    for limit in range(80_000, 480_000, 19_000):
        copy = shutil.copy(log, tmp_path / "copy.db")

        prune(copy, Criteria(max_bytes=limit))

        assert limit - 130_000 < copy.stat().st_size <= limit


def test_nothing_expires_of_a_server_that_has_no_session_yet(log):
    before = events_in(log)

    assert [*expire(log, "new", 2**62)] == []
    assert events_in(log) == before


def test_a_running_proxy_keeps_its_session_whole_while_a_killed_one_loses_its_own(log):
    with proxy(log, "--name", "killed") as killed:
        killed.text("echo", text="last words")
        killed.kill()
    with proxy(log, "--name", "running") as running:
        running.text("echo", text="before")

        done = prune(log, EVERYTHING)

        running.text("echo", text="after")
        assert running.finish() == 0
    assert [each.name for each in done.running] == ["running"] and len(done.removed) == 5
    [events] = events_in(log).values()
    assert [event.seq for event in events] == list(range(len(events)))
    assert len(rows(log, "select * from calls where outcome = 'answered'")) == 2


@contextlib.contextmanager
def live_journal(log):
    journal = Journal(log)
    yield journal
    with contextlib.closing(store.connect(log)) as db:
        for segment in journal.end():
            store.ingest(db, segment)
            journal.discard(segment)


def test_an_idle_session_stays_though_its_journal_is_empty(log):
    with live_journal(log) as journal:
        journal.append("other", [])
        session("idle", journal=journal.owner).save(log, end=False)

        with pytest.raises(UserError, match="idle may still be running"):
            prune(log, Criteria(sessions=["idle", "aa"]))
        assert len(prune(log, EVERYTHING).removed) == 4

    assert list(events_in(log)) == ["idle"]


def test_an_ended_session_does_not_come_back_in_part_from_a_journal(log):
    with live_journal(log) as journal:
        ended = session("ended", journal=journal.owner)
        ended.save(log)
        journal.append("ended", ended.log[-2:])

        prune(log, EVERYTHING)

    assert events_in(log) == {"ended": ended.log}
    assert len(prune(log, EVERYTHING).removed) == 1


PRUNE_COPIES_AND_KILL = """
import itertools, os, pathlib, shutil, signal, sys
from recorder.log import prune, store

def doomed(path, timeout, create=False, connect=store.connect):
    connection = connect(path, timeout, create)
    if not create:  # the one that removes
        steps = itertools.count()
        connection.execute("pragma cache_size = 1")  # so that changes reach the file early
        connection.set_progress_handler(
            lambda: next(steps) == last_step and os.kill(os.getpid(), signal.SIGKILL), 1
        )
    return connection

store.connect = doomed
for last_step in itertools.count(0, 61):
    copy = pathlib.Path(shutil.copy(sys.argv[1], f"killed-{last_step}.db"))
    if not os.fork():
        prune.prune(copy, prune.Criteria(["aa", "cc"]))
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""


@pytest.mark.posix("fork")
def test_a_kill_at_any_step_leaves_all_or_none_and_the_next_prune_finishes(log, tmp_path):
    before = events_in(log)
    after = {id: before[id] for id in ("bb", "dd")}

    assert run([sys.executable, "-c", PRUNE_COPIES_AND_KILL, log], cwd=tmp_path).stderr == ""

    assert list(tmp_path.glob("*.db-journal")), "no kill came in the middle of a write"
    states = set()
    for copy in tmp_path.glob("killed-*.db"):
        left = events_in(copy)
        assert left in (before, after)
        assert rows(copy, "pragma integrity_check") == [("ok",)]
        states.add((len(left), copy.stat().st_size < 300_000))
        prune(copy, Criteria(before=3 * DAY))
        assert copy.stat().st_size < 300_000
    assert states == {(4, False), (2, False), (2, True)}


def test_a_dry_run_lists_what_the_command_then_removes(log):
    options = "prune", "--db", log, "--older-than", "1970-01-03T12:00Z"

    listed = recorder(*options, "--dry-run").stdout.splitlines()

    assert [line[:2] for line in listed[:-1]] == ["aa", "cc"]
    assert listed[-1].startswith("Would remove 2 sessions.")
    assert recorder(*options).stdout.startswith("Removed 2 sessions.")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "Say what to remove"),
        (["--max-size", "500"], "such as 500MB"),
        (["--older-than", "6m"], "Give months as days"),
        (["--older-than", "1d", "--session", "zz"], "no session whose id starts with zz"),
    ],
)
def test_bad_usage_removes_nothing(log, options, cause):
    assert cause in one_line_error(recorder("prune", "--db", log, *options))
    assert len(events_in(log)) == 4


def test_ages_and_sizes_are_read_as_people_type_them():
    assert moment("1.5d", "") == pytest.approx(time.time() * 1e6 - 1.5 * DAY, abs=60e6)
    assert moment("1970-01-02T01:00+01:00", "") == DAY
    assert [size(text, "") for text in ("2kB", "1.5 MB", "1GiB")] == [2000, 1_500_000, 2**30]


@pytest.mark.parametrize("change", ["kind = 'enb'", "source = cast(x'ff' as text)", "at = 'noon'"])
def test_a_damaged_last_event_does_not_make_a_session_old(log, change):
    with Log(log) as opened:
        opened.query(f"update events set {change} where kind = 'end'")

    assert [each.id for each in plan(log, Criteria(before=3 * DAY)).removed] == ["aa", "cc"]


def test_a_locked_log_does_not_make_a_session_old(log):
    with Log(log) as opened, contextlib.closing(store.connect(log)) as other:
        opened.query("pragma busy_timeout = 0")
        other.execute("begin exclusive")

        with pytest.raises(UserError, match="locked"):
            opened.last("bb")
