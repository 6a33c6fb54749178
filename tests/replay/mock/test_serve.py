import contextlib
import json
import sqlite3

import pytest

from tests.support.commands import REPLAY, Peer, one_line_error, proxy, replay
from tests.support.playbook import Playbook

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}}


def lines(*calls):
    requests = [("initialize", HELLO), ("tools/list", {}), *(("tools/call", c) for c in calls)]
    return "".join(
        json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + "\n"
        for number, (method, params) in enumerate(requests)
    )


@pytest.fixture
def log(tmp_path):
    with proxy(tmp_path / "session.db") as live:
        live.ask("initialize", **HELLO)
        live.ask("tools/list")
        for _ in range(3):
            live.call("doc")
        live.call("echo", text="hello")
    return tmp_path / "session.db"


def test_the_same_requests_give_the_same_bytes_and_the_log_is_untouched(log):
    before, requests = log.read_bytes(), lines(*[{"name": "doc"}] * 5)

    first, second = (replay("serve", log, input=requests) for _ in range(2))

    assert (first.returncode, first.stderr) == (0, "")
    assert first.stdout == second.stdout
    assert [json.loads(line)["id"] for line in first.stdout.splitlines()] == [*range(7)]
    assert first.stdout.count("timesAsked") == 3  # though all five calls came in one read
    assert log.read_bytes() == before


def test_a_miss_is_an_error_a_line_on_stderr_and_status_1(log):
    done = replay("serve", log, input=lines({"name": "echo", "arguments": {"text": "bye"}}))

    assert done.returncode == 1
    assert (
        "differs at arguments.text" in json.loads(done.stdout.splitlines()[-1])["error"]["message"]
    )
    assert done.stderr.count("\n") == 1
    assert 'Nearest: call 4, which differs at arguments.text ("hello").' in done.stderr


@pytest.mark.posix("signals")
def test_a_miss_is_in_the_file_before_the_client_hears_of_it_and_outlives_a_signal(log, tmp_path):
    misses = tmp_path / "misses.jsonl"
    with Peer(*REPLAY, "serve", log, "--misses", misses) as mock:
        error = mock.ask("tools/call", name="nope")["error"]

        assert json.loads(misses.read_text()) == error["message"]
        mock.terminate()
        assert mock.wait(30) == 1


def test_bad_input_gets_one_line(tmp_path):
    log = tmp_path / "session.db"
    assert "no log" in one_line_error(replay("serve", log))
    Playbook(name="docs").save(log)
    assert "not a path" in one_line_error(replay("serve", log, "--ignore", "a..b"))
    assert "Cannot write" in one_line_error(replay("serve", log, "--misses", tmp_path))
    Playbook(name="git").save(log)
    assert "--name or --session" in one_line_error(replay("serve", log))


def test_a_log_with_a_gap_says_so(tmp_path):
    recording = Playbook()
    recording.tell("gap", "host", {"lost": 4})

    done = replay("serve", recording.save(tmp_path / "session.db"), input=lines())

    assert "The log lost 4 events" in done.stderr


def test_a_session_that_is_pruned_meanwhile_gives_misses(log):
    with Peer(*REPLAY, "serve", log) as mock:
        assert mock.text("echo", text="hello") == "hello"
        with contextlib.closing(sqlite3.connect(log)) as db, db:
            db.execute("delete from events")

        assert "has been removed" in mock.ask("tools/call", name="doc")["error"]["message"]
