"""A client that connects anew for every call."""

import contextlib
import json
import os
import sqlite3

from recorder.core.loops import PAUSE_SECONDS, WINDOW
from recorder.log.earlier import recent_calls
from tests.support.commands import proxy, replay, replayed
from tests.support.playbook import Playbook


def connect(log, run, *options):
    return proxy(log, "--warn-loops", *options, env=os.environ | {"RECORDER_RUN": run})


def is_warned(client):
    return "recorder proxy" in json.dumps(client.call("doc"))


def ask_once(log, run="agent", *options):
    with connect(log, run, *options) as client:
        return is_warned(client)


def test_the_third_connection_is_warned_and_replays_alone(log, tmp_path):
    assert [ask_once(log), ask_once(log), ask_once(log, "other")] == [False] * 3
    assert ask_once(log)

    replay("export", log, "--session", replayed(log)[-1]["id"], "-o", tmp_path / "one.db")
    (alone,) = replayed(tmp_path / "one.db")
    assert alone["checked"] and not alone["diverged"] and alone["calls"][0]["decisions"]


def test_the_answer_is_never_withheld(log):
    for _ in range(4):
        with connect(log, "agent", "--deterministic", "doc", "--single-client") as client:
            result = client.call("doc")
    with proxy(log) as client:
        assert client.call("doc")["content"][0] in result["content"]


def test_a_session_that_is_still_open_may_be_another_agents(log):
    with connect(log, "program") as first:
        assert not is_warned(first) and not is_warned(first)
        assert not ask_once(log, "program")


def test_killed_proxies_count_from_their_journals_while_the_log_is_locked(log):
    ask_once(log, "other")
    warned = []
    with contextlib.closing(sqlite3.connect(log, isolation_level=None)) as lock:
        lock.execute("begin exclusive")
        for _ in range(3):
            with connect(log, "agent") as client:
                warned.append(is_warned(client))
                client.kill()

    assert warned == [False, False, True]


def test_only_the_last_calls_are_taken_and_only_for_a_while(log):
    book = Playbook(run="agent")
    for page in range(2 * WINDOW):
        book.call("doc", page=page).answered("secret text")
    book.save(log)

    recent = recent_calls(log, "agent", "docs", book.now)

    assert len(recent) == WINDOW and "secret text" not in repr(recent)
    assert recent_calls(log, "agent", "docs", book.now + PAUSE_SECONDS * 10**6) == ()
    assert recent_calls(log, "agent", "another server", book.now) == ()


def test_a_file_that_is_no_log_does_not_fail_a_start(log):
    log.write_bytes(b"not a log" * 1000)

    assert recent_calls(log, "agent", "docs", 0) == ()
