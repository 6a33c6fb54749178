"""`recorder demo`, run as a user runs it."""

import contextlib
import os
import re
import sqlite3
import subprocess
import sys
from pathlib import Path

README = Path(__file__).parents[2] / "README.md"


def without_times(text):
    return re.sub(r"[\d.]+ ?m?s\b", "", text).replace(" ", "")


def demo(folder, *options, **environment):
    return subprocess.run(
        [sys.executable, "-P", "-m", "recorder", "demo", *options],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
    )


def test_a_warning_ends_a_loop_and_sixteen_calls_get_two_answers_and_fourteen_notes(tmp_path):
    done = demo(tmp_path, "--db", "my demo.db")

    assert (done.returncode, done.stderr) == (0, "")
    assert "calls 1 to 2   the full answer, 17,073 characters" in done.stdout
    assert "calls 3 to 16  a note" in done.stdout
    assert "replay 'my demo.db' --json" in done.stdout
    with contextlib.closing(sqlite3.connect(tmp_path / "my demo.db")) as log:
        outcomes = log.execute("select outcome, count(*) from calls group by outcome").fetchall()
    assert dict(outcomes) == {"error": 3, "answered": 2 + 2, "noted": 14}
    warning, notes = re.findall(
        r"(?s)(?:demo's session|notes of 91):\n\n```\n(.*?)```", README.read_text()
    )
    assert warning in done.stdout and without_times(notes) in without_times(done.stdout)


def test_without_a_log_it_leaves_nothing_behind(tmp_path, private_state):
    (tmp_path / "replay.py").write_text("raise SystemExit('the wrong replay')")

    done = demo(tmp_path, RECORDER_DB=str(tmp_path / "mine.db"), TMPDIR=str(tmp_path))

    assert (done.returncode, done.stderr) == (0, "")
    assert "recorder demo --db demo.db" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["replay.py"]
    assert not list(private_state.iterdir())


def test_a_file_that_is_no_log_is_named_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("My notes.")

    done = demo(tmp_path, "--db", "notes.txt")

    assert (done.returncode, done.stdout) == (2, "")
    assert "notes.txt is not a recorder log" in done.stderr
    assert done.stderr.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    assert (tmp_path / "notes.txt").read_text() == "My notes."
