import contextlib
import json
import os
import sqlite3
import subprocess
from pathlib import Path

import pytest

from recorder.log import store
from tests.support.app import YES, App, user_says
from tests.support.commands import REPLAY, one_line_error, proxy, replay, replayed, rows
from tests.support.playbook import EPOCH, Playbook, policy, tool

LOGS = sorted(Path(__file__).parents[1].glob("logs/*.db"))


def stuck(toml="", answers=("x" * 17_073,) * 16, **options):
    book = Playbook(policy(toml), **options)
    book.lists(tool("doc"))
    for answer in answers:
        book.call("doc", name="sql").answered(answer)
    return book


def test_the_timeline_folds_a_loop_into_one_line(log, snapshot):
    book = Playbook(
        policy("repeats = { deterministic = ['doc'], single_client = true }"),
        new_id=lambda: "3f2a9c41d07b",
        at=EPOCH,
    )
    book.initialize()
    book.lists(tool("doc"), tool("open"))
    for _ in range(16):
        book.call("doc", name="sql").answered("x" * 17_073)
    book.call("open", path="/a").server_fails("no such file")
    book.call("open", path="/b").cancel()

    assert replay(book.save(log)).stdout == snapshot


def test_json_has_every_session_oldest_first(log):
    older, newer = (
        stuck("repeats = { deterministic = ['doc'], single_client = true }"),
        stuck(answers=["a", "b"]),
    )
    newer.save(log)

    first, second = replayed(older.save(log))

    assert (first["id"], second["id"]) == (older.session.id, newer.session.id)
    assert [call["repeat_of"] for call in first["calls"]] == [None] + [0] * 15
    assert (
        first["calls"][2].items()
        >= {"tool": "doc", "arguments": {"name": "sql"}, "outcome": "noted"}.items()
    )
    assert (
        first["loops"][0].items()
        >= {"kind": "repeat", "tools": ["doc"], "count": 16, "wasted_tokens": 4321}.items()
    )
    assert second["loops"] == []
    assert replayed(log, "--session", second["id"][:8]) == [second]
    assert "no session" in one_line_error(replay(log, "--session", "zz"))


def test_a_log_whose_decisions_do_not_follow_from_its_inputs_diverges(log):
    stuck("repeats = { deterministic = ['doc'], single_client = true }").save(log)
    with contextlib.closing(sqlite3.connect(log)) as db, db:
        db.execute("update events set body = replace(body, 'sql', 'xml') where seq = 8")

    shown = replay(log)

    assert shown.returncode == 1 and "Diverged" in shown.stdout


@pytest.mark.posix("a pseudo-terminal")
def test_recorded_text_stays_text_even_at_a_terminal(log):
    book = Playbook(name="\x1b]0;title\x07")
    book.call("[red]\x1b[2J\ud83d", text="\x9b2J\u202e\r").answered("a")
    book.save(log)
    screen, terminal = os.openpty()
    subprocess.run([*REPLAY, log], stdout=terminal, env=os.environ | {"NO_COLOR": "1"}, check=True)
    os.close(terminal)

    for shown in os.read(screen, 9999).decode().replace("\r\n", ""), replay(log, "--json").stdout:
        assert "[red]" in shown
        assert shown.replace("\n", "").isprintable()
    os.close(screen)


def test_fail_on_loop_is_for_ci(log):
    assert replay(stuck(answers="abc").save(log), "--fail-on-loop").returncode == 0
    assert replay(stuck().save(log), "--fail-on-loop").returncode == 1


def test_what_if_notes_a_raw_loop(log):
    (session,) = replayed(
        stuck("repeats.notes = false").save(log), "--deterministic", "doc", "--single-client"
    )

    assert [call["outcome"] for call in session["calls"]] == ["answered"] * 2 + ["noted"] * 14
    assert session["what_if"]["first_difference"] == 2
    assert session["what_if"]["saved_tokens"] > 58_000
    assert not session["diverged"]


def test_what_if_gives_no_note_for_an_answer_that_had_changed(log):
    shown = replay(stuck(answers="aaab").save(log), "--deterministic", "doc").stdout

    assert "1 call would have been noted: 3" in shown


def test_what_if_without_notes_brings_the_full_answers_back(log):
    (session,) = replayed(
        stuck("repeats = { deterministic = ['doc'], single_client = true }").save(log), "--no-notes"
    )

    assert [call["tokens"] for call in session["calls"]] == [4268] * 16


def test_what_if_shows_what_guards_would_have_refused_or_asked_about(log, tmp_path, modern):
    book = Playbook(modern=modern, capabilities={"elicitation": {}})
    if not modern:
        book.initialize()
    App(book)
    book.call("execute_sql", query="DELETE FROM t")
    book.call("stop_app")
    book.call("get_status")
    book.request("tools/list")
    toml = tmp_path / "policy.toml"
    toml.write_text("sql.read_only.execute_sql = 'query'\nconfirm.risky = true")

    shown = replay(book.save(log), "--policy", toml).stdout

    assert "1 call would have been refused: 1\n" in shown
    assert "1 call would have been asked about: 2\n" in shown


def test_what_if_needs_no_recorded_listing(log, tmp_path):
    book = Playbook()
    book.call("read").answered("text")
    book.call("write").answered("done")
    (tmp_path / "policy.toml").write_text("tools.hide = ['write']")

    (session,) = replayed(book.save(log), "--policy", tmp_path / "policy.toml")

    assert [call["outcome"] for call in session["calls"]] == ["answered", "refused"]


def test_what_if_with_yes_takes_a_confirmed_call_as_answered(log, modern):
    book = Playbook(policy("confirm.risky = true"), modern, capabilities={"elicitation": {}})
    if not modern:
        book.initialize()
    App(book)
    user_says(book, book.call("stop_app"), YES)

    (session,) = replayed(book.save(log), "--yes")

    assert {call["outcome"] for call in session["calls"]} == {"answered"}


def test_follow_shows_calls_as_they_happen_and_can_stop_at_a_loop(log):
    with proxy(log) as client:
        client.text("echo", text="first")
        command = [*REPLAY, log, "--follow", "--all", "--json", "--fail-on-loop"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as watcher:
            first = json.loads(watcher.stdout.readline())
            for _ in range(3):
                client.text("doc")
            last = json.loads(watcher.stdout.readlines()[-1])

    assert first["request"]["arguments"] == {"text": "first"}
    assert (last["loop"]["count"], watcher.returncode) == (3, 1)


def test_there_is_a_log_of_every_format():
    assert {path.stem for path in LOGS} >= {f"format-{n + 1}" for n in range(store.FORMAT)}


@pytest.mark.parametrize("path", LOGS, ids=lambda path: path.name)
def test_every_log_of_an_earlier_format_opens_whole_and_replays(path, log):
    log.write_bytes(path.read_bytes())
    stored = rows(log, "select count(*) from events")

    sessions = replayed(log)

    assert sessions and all(each["complete"] and not each["diverged"] for each in sessions)
    assert rows(log, "select count(*) from events") == stored
    assert all(each["checked"] for each in sessions) == (f"-{store.FORMAT}" in path.stem)
