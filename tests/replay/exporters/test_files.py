import json
import os
import subprocess

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from recorder.core.events import Event
from recorder.log.reader import Log
from recorder.places import default_log
from replay.exporters.copies import scrubbed
from replay.exporters.jsonl import Line, lines
from tests.support.commands import REPLAY, is_private, one_line_error, replay
from tests.support.exchange import TOKEN, events_in, imported
from tests.support.playbook import Playbook, tool

ODD = [
    b'{"id":7,"result":{"x":NaN}}',
    b'{"id":7,"result":"\\ud83d"}',
    b'{"id":7,"result":"\xff\xc2\x9b2J\xe2\x80\xae\xe2\x80\xa8\x7f"}',
    b'{"id":7,\r"result":1.10}\r',
    b"\x1b[2Jbooting",
    b'1,"kind":"end"',
    b"[" * 5000 + b"]" * 5000,
    b" 1",
    b"",
]


@pytest.fixture
def log(tmp_path):
    """An old session of `docs` with notes and odd lines, and a later one of `git`."""
    docs = Playbook()
    docs.lists(tool("doc", deterministic=True))
    for _ in range(3):
        docs.call("doc", name="sql", _meta={"callId": "c1"}).answered("the manual \xe9 " * 100)
    for line in ODD:
        docs.receive("server", line)
    docs.session.stderr([b"warning \xff\x1b[0m"])
    docs.save(tmp_path / "session.db")
    git = Playbook(name="git")
    git.wait(10 * 365 * 86400)
    git.call("status").server_answers("nothing to commit")
    return git.save(tmp_path / "session.db")


def test_each_event_is_one_object_with_a_readable_body(log):
    events = [json.loads(line) for line in replay("export", log).stdout.splitlines()]

    assert len(events) == sum(map(len, events_in(log).values()))
    note = next(event for event in events if event.get("outcome") == "noted")
    assert note["body"]["result"]["_meta"] == {"recorder/repeat": {"timesAsked": 3}}
    assert "raw" not in note
    assert {"id": 7, "result": 1.1} in [event["body"] for event in events if "raw" in event]


@given(st.binary() | st.text().map(lambda text: json.dumps(text, ensure_ascii=False).encode()))
@example(b'"\xc2\x85"')
def test_any_body_is_strict_json_on_one_safe_line_and_comes_back(body):
    for each in (body, *ODD):
        [line] = lines("s", [Event(1, 0, "noise", "server", each)])

        msgspec.json.decode(line)
        assert len(line.decode().splitlines()) == 1
        assert not set(line.decode()) & set("\x1b\x7f\x9b\u202e")
        read = msgspec.json.decode(line, type=Line)
        assert (bytes(read.body) if read.raw is None else read.raw) == each


@pytest.mark.parametrize("name", ["out.jsonl", "out.db"])
def test_an_export_is_one_private_file_that_imports_as_the_same_events(log, tmp_path, name):
    out = tmp_path / name

    assert replay("export", log, "-o", out).returncode == 0

    assert sorted(tmp_path.iterdir()) == [out, log]
    assert is_private(out)
    imported(tmp_path / "copy.db", out, key=b"another machine's key")
    assert events_in(tmp_path / "copy.db") == events_in(log)


@pytest.mark.parametrize("choice", [("--name", "git"), ("--since", "2035-01-01")])
def test_a_db_export_has_no_trace_of_other_sessions(log, tmp_path, choice):
    replay("export", log, "--format", "db", "-o", tmp_path / "bug", *choice)

    assert list(events_in(tmp_path / "bug").values()) == list(events_in(log).values())[1:]
    assert b"the manual" not in (tmp_path / "bug").read_bytes()


def test_no_name_of_the_log_is_overwritten_nor_the_default_log(log, tmp_path):
    os.link(log, tmp_path / "link.db")
    Playbook().save(default_log())
    before = log.read_bytes()

    assert "the log itself" in one_line_error(replay("export", log, "-o", tmp_path / "link.db"))
    assert "record into" in one_line_error(replay("export", log, "-o", default_log()))
    assert log.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--format", "db"], "give -o FILE"),
        (["--since", "lately"], "not lately"),
        (["-o", "no/such/folder.db"], f"Cannot write {os.path.normpath('no/such/folder.db')}"),
    ],
)
def test_bad_usage_names_its_cause(log, options, cause):
    assert cause in one_line_error(replay("export", log, *options, cwd=log.parent))


def test_a_suite_is_redacted_again_like_any_export(tmp_path):
    secret, file = "ghp_" + "aB3dE6gH9" * 4, tmp_path / "calls.yaml"
    proxy = Playbook(key=None)
    proxy.call("open", token=secret).server_answers("ok")
    log = proxy.save(tmp_path / "raw.db")

    assert "always redacted" in one_line_error(replay("export", log, "-o", file, "--no-redact"))
    assert "Redacted 1 value" in replay("export", log, "-o", file).stderr
    assert "tool: open" in file.read_text() and secret not in file.read_text()


def test_a_secret_that_is_recorded_during_an_export_stays_out_of_it(tmp_path):
    proxy = Playbook(key=None)
    proxy.call("status").server_answers("nothing to hide")
    path = proxy.save(tmp_path / "raw.db", end=False)

    with Log(path) as log, scrubbed(log, log.sessions()) as (redacted, [session]):
        proxy.call("open", token=TOKEN).server_answers("ok")
        proxy.save(path)
        exported = b"".join(event.body for event in redacted.events(session.start.id))

    assert b"nothing to hide" in exported and TOKEN.encode() not in exported


def test_a_closed_pipe_ends_the_export_quietly(log):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*REPLAY, "export", log], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)

    assert done.stderr == b""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_an_error(log):
    with open("/dev/full", "wb") as full:
        done = replay("export", log, capture_output=False, stdout=full, stderr=subprocess.PIPE)

    assert "No space left" in one_line_error(done)
