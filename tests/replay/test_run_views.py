"""A run's timeline, the overview and its stored summaries, and --call."""

import contextlib
import itertools
import json
import sqlite3
import subprocess

import pytest

from recorder.log.reader import Log
from replay import summaries
from replay.show.overview import Overview
from replay.show.run import RunTimeline
from tests.support.commands import REPLAY, one_line_error, proxy, recorder, replay, rows
from tests.support.playbook import EPOCH, Playbook, policy, tool

CYCLE = [("fs", "read", "x" * 4000), ("git", "status", "clean"), ("mem", "search", "a note")]
_starts = itertools.count(EPOCH, 3600 * 10**6)


def record(log, run, calls, reconnects=False, toml="", **arguments):
    """One agent's calls, each a server's name, a tool and its answer. Returns the session ids."""
    now, books, made = next(_starts), {}, []
    for server, name, answer in calls:
        if reconnects or server not in books:
            books[server] = Playbook(policy(toml), name=server, run=run, at=now)
            books[server].lists(tool(name, read_only=name != "write"))
            made.append(books[server])
        books[server].now = now = now + 10**6
        books[server].call(name, **arguments).answered(answer)
        now += 10**6
    return [book.save(log) and book.session.id for book in made]


def runs(log, *options):
    return json.loads(replay(log, "--json", *options).stdout)["runs"]


def test_a_cycle_over_three_servers_is_one_loop_in_one_run(log):
    sessions = record(log, "stuck", CYCLE * 4)
    record(log, "other", CYCLE * 2)

    stuck, other = runs(log)

    (loop,) = stuck["loops"]
    assert (stuck["id"], stuck["sessions"], other["loops"]) == ("stuck", sessions, [])
    assert (loop["kind"], loop["tools"]) == ("cycle", ["read", "status", "search"])
    assert (loop["calls"], loop["servers"]) == (list(range(12)), ["fs", "git", "mem"])
    assert loop["places"][4] == {"session": sessions[1], "call": 1}


def test_a_runs_timeline(log, snapshot):
    record(log, "demo", [("git", "log", "one commit"), *CYCLE * 3, ("fs", "write", "done")])

    assert replay(log).stdout.split("\n", 1)[1] == snapshot


def test_a_cycle_of_long_names_is_named_whole(log):
    names = [f"mcp__some_server__tool_{letter}" for letter in "abc"]
    record(log, "run", [("fs", name, name) for name in names] * 4)

    assert " > ".join(names) in replay(log, "--loops").stdout


def test_a_time_that_is_shown_can_be_given_to_since(log):
    record(log, "first", CYCLE)
    record(log, "second", CYCLE)
    heading = replay(log, "--last").stdout.splitlines()[0]

    assert [run["id"] for run in runs(log, "--since", heading.split("  ")[-1])] == ["second"]
    assert "No session was" in one_line_error(replay(log, "--since", "2100-01-01", "--call", 1))


def test_one_tools_name_on_two_servers_is_two_tools(log):
    record(log, "run", [("a", "search", "same"), ("b", "search", "same")] * 2)

    assert runs(log)[0]["loops"] == []


def test_a_loops_cost_counts_its_arguments(log):
    record(log, "run", [("fs", "write", "done")] * 3, text="x" * 3989)

    assert runs(log)[0]["loops"][0]["wasted_tokens"] == 2 * (4000 + 4) / 4


def test_a_loop_over_reconnects_is_found_and_a_what_if_warns_of_it(log):
    record(log, "run", CYCLE[:1] * 6, reconnects=True)

    assert [loop["count"] for loop in runs(log)[0]["loops"]] == [6]
    assert "4 calls would have been warned: 3-6" in replay(log, "--warn-loops").stdout


@pytest.fixture
def month(log):
    record(log, "cheap", CYCLE[1:2] * 3)
    record(log, "costly", CYCLE * 5)
    for day in range(20):
        record(log, f"day-{day}", CYCLE)
    return log


def test_many_sessions_open_as_an_overview_that_fits_a_screen(month):
    shown = replay(month)

    lines = shown.stdout.splitlines()
    opened = [line.rpartition("--run ")[2] for line in lines if "--run " in line]
    assert opened[:4] == ["costly", "cheap", "day-19", "day-18"]
    assert len(lines) <= 24 and shown.returncode == 0
    assert "22 runs, 64 sessions, 78 tool calls" in lines[0]
    assert replay(month, "--all").stdout.count("every decision came out the same") == 22


def test_loops_and_the_exit_status_obey_the_choice(month):
    def status(*options):
        return replay(month, "--fail-on-loop", *options).returncode

    assert (status(), status("--loops"), status("--run", "cheap")) == (1, 1, 1)
    assert status("--last") == 0
    assert replay(month, "--loops").stdout.count("tokens wasted") == 2
    assert replay(month, "--loops", "--last").stdout == "No loops.\n"


def test_a_session_that_diverges_after_it_was_summarised_still_fails(month):
    session, *_ = record(month, "late", CYCLE[:1] * 3, toml="repeats.warn_loops = true")
    assert replay(month).returncode == 0
    with contextlib.closing(sqlite3.connect(month)) as db, db:
        db.execute("update events set body = replace(body, 'recorder proxy', 'x') where rule > ''")

    for shown in replay(month), replay(month), replay(month, "--loops"):
        assert shown.returncode == 1 and (session in shown.stdout)


def test_a_summary_is_made_again_only_if_it_may_be_out_of_date(month, monkeypatch):
    def summarised():
        read.clear()
        with Log(month) as opened:
            assert len(Overview(opened, opened.runs(), None).looping) >= 2
        return read

    read, of = [], RunTimeline.of
    monkeypatch.setattr(
        RunTimeline, "of", lambda log, own: read.append(own[0].start.run) or of(log, own)
    )
    assert len(summarised()) == 22
    assert summarised() == []

    record(month, "day-3", CYCLE * 3)
    assert summarised() == ["day-3"]

    with contextlib.closing(sqlite3.connect(month)) as db, db:
        db.execute("update summaries set body = x'c1' where rowid = 1")
    assert summarised() == ["cheap"]

    monkeypatch.setattr(summaries, "VERSION", summaries.VERSION + 1)
    assert len(summarised()) == 22


def looping(log):
    with Log(log) as opened:
        return {run.id for run in Overview(opened, opened.runs(), None).looping}


def test_a_loop_shows_once_the_events_that_were_missing_have_come(month):
    with contextlib.closing(sqlite3.connect(month, isolation_level=None)) as db:
        [(session,)] = db.execute("select session_id from sessions where run_id = 'cheap'")
        calls = f"method = 'tools/call' and session_id = '{session}'"
        db.execute(f"create temp table aside as select * from events where {calls}")
        db.execute(f"delete from events where {calls}")
        assert looping(month) == {"costly"}
        db.execute("insert into events select * from aside")

    assert looping(month) == {"cheap", "costly"}


def test_a_summary_is_not_kept_of_events_that_changed_while_it_was_made(month, monkeypatch):
    def read_and_then_changed(log, sessions):
        run = of(log, sessions)
        if run.id == "cheap":
            with contextlib.closing(sqlite3.connect(month)) as db, db:
                db.execute("update events set body = replace(body, 'clean', char(65 + seq))")
        return run

    of = RunTimeline.of
    with monkeypatch.context() as patched:
        patched.setattr(RunTimeline, "of", read_and_then_changed)
        assert "cheap" in looping(month)

    assert "cheap" not in looping(month)


def test_pruning_takes_the_summaries_along(month):
    replay(month), replay("stats", month)
    assert rows(month, "select count(*) from summaries") == [(2 * 64,)]

    recorder("prune", "--db", month, "--run", "costly")

    assert rows(month, "select count(*) from summaries") == [(2 * 61,)]
    assert "costly" not in replay(month).stdout


def test_a_log_that_cannot_be_written_gives_the_same_figures(month):
    with contextlib.closing(sqlite3.connect(month, isolation_level=None)) as writer:
        writer.execute("begin immediate")
        unstored = replay("stats", month).stdout, replay(month).stdout.split("\n")[1:]
    assert rows(month, "select count(*) from summaries") == [(0,)]

    for _ in range(2):
        assert (replay("stats", month).stdout, replay(month).stdout.split("\n")[1:]) == unstored


def test_call_prints_what_was_sent_and_what_came_back(log):
    _, git, _ = record(log, "run", [*CYCLE, ("git", "status", "line 1\r\n\x1b[2Jline 2")], n=7)

    shown = replay(log, "--call", 4).stdout
    whole = json.loads(replay(log, "--call", 2, "--session", git, "--json").stdout)

    assert f"call 2 of session {git}" in shown and '"n": 7' in shown
    assert "  line 1\n  \\x1b[2Jline 2\n" in shown
    assert whole["answer"]["result"]["content"][0]["text"].endswith("line 2")
    assert "has 4 tool calls" in one_line_error(replay(log, "--call", 5))
    record(log, "other", CYCLE)
    assert "--last" in one_line_error(replay(log, "--call", 1))


def test_follow_starts_from_now_and_knows_a_loop_that_had_begun(log):
    def connect_and_call():
        with proxy(log) as client:
            client.text("doc")

    record(log, "old", CYCLE * 3)
    connect_and_call()
    command = [*REPLAY, log, "--follow", "--json", "--fail-on-loop"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        assert b"Watching" in watcher.stderr.readline()
        connect_and_call()
        second = json.loads(watcher.stdout.readline())
        connect_and_call()
        third = json.loads(watcher.stdout.readline())

    assert second["request"]["tool"] == "doc"
    assert (third["loop"]["calls"], watcher.returncode) == ([0, 1, 2], 1)


def test_two_runs_are_compared_server_by_server(log):
    record(log, "before", CYCLE + CYCLE[:1] * 2, reconnects=True)
    record(log, "after", CYCLE[::-1])

    compared = replay("diff", log, log, "--old-run", "before", "--last", "--json")

    different = [each for each in json.loads(compared.stdout)["checks"] if each["status"] != "same"]
    assert [(each["name"][:4], each["status"]) for each in different] == [("read", "removed")] * 2
