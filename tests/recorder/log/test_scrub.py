"""Logs that already hold secrets: `recorder scrub`, and exports."""

import base64
import contextlib
import json

import pytest

from recorder.log import journal, store
from tests.support.commands import (
    REPLAY,
    SERVER,
    Peer,
    one_line_error,
    proxy,
    recorder,
    replay,
    rows,
)

SECRET = "q7Zr2mXv9LpT4wKd"
NAMELESS = 'blue"horse/77'
TEXTS = [f"first seen as {SECRET}", f"password: {SECRET}\n" + "text " * 2000, f"say {NAMELESS}"]


@pytest.fixture
def leaky(log):
    """Recorded with no redaction. The repeats get warnings, which replay checks."""
    with proxy(log, "--no-redact", "--warn-loops") as client:
        client.ask("initialize", protocolVersion="2025-11-25", capabilities={})
        client.ask("tools/list")
        for text in [*TEXTS, *[TEXTS[1]] * 4]:
            client.call("echo", text=text)
    assert replay("stats", log).returncode == 0  # which stores summaries
    return log


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir() if path.is_file())


def test_scrub_leaves_no_trace_and_the_log_still_replays(leaky):
    count = rows(leaky, "select count(*) from events")

    assert "Would redact 1 value" in recorder("scrub", "--db", leaky, "--dry-run").stdout
    assert SECRET.encode() in everything_in(leaky.parent)
    assert "Redacted 1 value" in recorder("scrub", "--db", leaky).stdout

    assert SECRET.encode() not in everything_in(leaky.parent)
    assert rows(leaky, "select count(*) from events") == count
    assert replay(leaky).returncode == 0
    assert "Redacted 0 values" in recorder("scrub", "--db", leaky).stdout


def test_a_damaged_event_loses_its_secret_too(leaky):
    out = leaky.parent / "exports"
    out.mkdir()
    with contextlib.closing(store.connect(leaky)) as connection:
        connection.execute("update events set body = substr(body, 2) where body like '%password%'")

    replay("export", leaky, "-o", out / "out.db")
    assert SECRET.encode() not in (out / "out.db").read_bytes()
    assert recorder("scrub", "--db", leaky).returncode == 0
    assert SECRET.encode() not in everything_in(leaky.parent)


def test_a_scrubbed_log_serves_and_verifies(leaky, monkeypatch):
    recorder("scrub", "--db", leaky)

    with Peer(*REPLAY, "serve", leaky) as mock:
        mock.ask("initialize", protocolVersion="2025-11-25", capabilities={})
        assert mock.text("echo", text=TEXTS[1]).startswith("password: ")
    monkeypatch.setenv("ANY_NAME", SECRET)
    assert replay("verify", leaky, "--allow", "*", "--", *SERVER).returncode == 0


def test_a_secret_on_stdin_goes_in_every_spelling(leaky):
    done = recorder("scrub", "--db", leaky, "--stdin", input=f"\ufeff{NAMELESS}\r\n\r\n")

    assert "Redacted 2 values" in done.stdout
    assert b"horse" not in everything_in(leaky.parent)
    assert replay(leaky).returncode == 0


@pytest.mark.parametrize(
    ("given", "cause"),
    [("\n", "no secret"), ("id\n", "under 6"), ("s\0e\0c\0r\0e\0t\0", "not UTF-8")],
)
def test_an_unusable_secret_changes_nothing(log, given, cause):
    assert cause in one_line_error(recorder("scrub", "--db", log, "--stdin", input=given))


def test_a_decision_made_from_the_secret_is_excused_and_any_other_is_not(play, log):
    playbook = play("sql.read_only = { run = 'query' }", key=None)
    playbook.lists({"name": "run", "inputSchema": {"type": "object"}})
    assert playbook.call("run", query="SELECT 77777777").reached_server
    playbook.call("run", query="DROP TABLE t")
    playbook.save(log)

    recorder("scrub", "--db", log, "--stdin", input="SELECT 77777777")
    assert replay(log).returncode == 0

    connection = store.connect(log)
    connection.execute("update events set body = replace(body, 'DROP TABLE t', 'SELECT 1')")
    connection.close()
    assert replay(log).returncode == 1


@pytest.mark.posix("to delete a file that is open")
def test_a_dead_proxys_journal_is_scrubbed_and_a_live_one_is_named(play, log):
    playbook = play(key=None)
    playbook.call("echo", password=SECRET)
    store.connect(log, create=True).close()
    live = journal.Journal(log)
    live.append(playbook.session.id, playbook.log)

    assert "Stop the proxies" in one_line_error(recorder("scrub", "--db", log))

    live._owner_lock.release()
    assert recorder("scrub", "--db", log).returncode == 0
    assert SECRET.encode() not in everything_in(log.parent)


@pytest.mark.posix("to rename a file that is open")
def test_a_damaged_journal_goes_and_its_good_frames_stay(play, log):
    playbook = play(key=None)
    playbook.call("echo", password=SECRET, text="damage me")
    playbook.call("later")
    dead = journal.Journal(log)
    for event in playbook.log:
        dead.append(playbook.session.id, [event])
    (segment,) = dead.end()
    dead._owner_lock.release()
    segment.write_bytes(segment.read_bytes().replace(b"damage me", b"damage ME"))

    assert "Would delete" in recorder("scrub", "--db", log, "--dry-run").stderr
    assert SECRET.encode() in everything_in(log.parent)
    assert recorder("scrub", "--db", log).returncode == 0

    assert SECRET.encode() not in everything_in(log.parent)
    assert rows(log, "select tool from calls") == [("later",)]


@pytest.mark.parametrize("name", ["out.jsonl", "out.db"])
def test_an_export_is_redacted_again_and_the_log_is_left_alone(leaky, name):
    out = leaky.parent / "exports"
    out.mkdir()

    done = replay("export", leaky, "-o", out / name)

    assert "Redacted 1 value" in done.stderr
    assert SECRET.encode() not in everything_in(out)
    assert SECRET in json.dumps(rows(leaky, "select body from events"))
    assert replay("import", out / name, "--db", out / "again.db").returncode == 0
    assert replay(out / "again.db").returncode == 0
    assert SECRET in replay("export", leaky, "--no-redact").stdout


@pytest.mark.parametrize("options", [[], ["--no-redact"]])
def test_a_report_is_redacted_again(leaky, options):
    page = leaky.with_name("report.html")

    assert replay("report", leaky, "-o", page, *options).returncode == 0
    assert (SECRET in page.read_text(encoding="utf-8")) == bool(options)


def test_a_secret_on_stdin_goes_as_echo_and_base64_spell_it(log):
    encoded = base64.b64encode(b"marmalade\n").decode()
    with proxy(log, "--no-redact") as client:
        client.call("echo", text=f"see {encoded}")

    recorder("scrub", "--db", log, "--stdin", input="marmalade")

    assert encoded[:12].encode() not in log.read_bytes()
