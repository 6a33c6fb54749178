"""`kill -9` at any moment loses nothing that either side received. STRESS=1 for the long run."""

import contextlib
import json
import os
import random
import re
import shlex
import sys
import threading

import pytest

from recorder.log import journal
from recorder.log.reader import Log
from replay.show.timeline import Timeline
from tests.support.commands import SERVER, proxy, rows, run

KILLS = 100 if os.environ.get("STRESS") else 2
TAG = re.compile(rb"tag\d+x")


def call(number, size):
    params = {"name": "big", "arguments": {"size": size, "tag": f"tag{number}x"}}
    return json.dumps({"id": number, "method": "tools/call", "params": params}).encode() + b"\n"


@pytest.mark.parametrize("window", [1, 64], ids=["sequential", "pipelined"])
@pytest.mark.parametrize("seed", range(KILLS))
def test_what_either_side_received_is_in_the_log(tmp_path, seed, window):
    rng, log, heard = random.Random(seed), tmp_path / "session.db", tmp_path / "heard"
    server = ["sh", "-c", f"tee {shlex.quote(str(heard))} | {shlex.join(SERVER)}"]
    size, answers = rng.choice([10, 2000, 60_000]), []

    with contextlib.suppress(BrokenPipeError), proxy(log, server=server) as client:
        client.ask("ping")
        client.write(b"".join(call(number, size) for number in range(window)))
        answers.append(client.stdout.readline())
        threading.Timer(rng.uniform(0, 0.7), client.kill).start()
        while answers[-1]:
            with contextlib.suppress(BrokenPipeError):
                client.write(call(window + len(answers), size))
            answers.append(client.stdout.readline())

    with Log(log) as opened:
        (session,) = opened.sessions()
        events = list(opened.events(session.start.id))
        assert opened.query("pragma integrity_check") == [("ok",)]
    for side, received in ("client", b"".join(answers)), ("server", heard.read_bytes()):
        logged = b"".join(event.body[:200] for event in events if event.target == side)
        assert set() < set(TAG.findall(received)) <= set(TAG.findall(logged))
    rerun = Timeline(session.start, 0).read(events).rerun
    assert (rerun.gaps, rerun.differences) == ([], [])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["heard", "session.db"]


OPEN_COPIES_AND_KILL = """
import itertools, os, pathlib, shutil, signal, sqlite3, sys
import recorder.log.migrations
from recorder.log.reader import Log

def doomed(*args, connect=sqlite3.connect, **options):
    connection = connect(*args, **options)
    connection.execute("pragma cache_size = 1")  # so that changes reach the file early
    connection.set_progress_handler(
        lambda: next(steps) == last_step and os.kill(os.getpid(), signal.SIGKILL), 1
    )
    return connection

sqlite3.connect = doomed
for last_step in itertools.count(0, int(sys.argv[2])):
    copy = pathlib.Path(shutil.copytree(sys.argv[1], f"killed-{last_step}"))
    if not os.fork():
        steps = itertools.count()
        Log(copy / "session.db")
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""


def test_a_kill_while_the_log_is_migrated_or_a_journal_is_taken_in_loses_nothing(tmp_path):
    log = tmp_path / "crashed" / "session.db"
    log.parent.mkdir()
    log.write_text("in the way, so that everything stays in the journal")
    with proxy(log) as client:
        for _ in range(40):
            client.call("big", size=2000)
    log.unlink()

    stride = 23 if KILLS > 2 else 311
    assert (
        run([sys.executable, "-c", OPEN_COPIES_AND_KILL, log.parent], stride, cwd=tmp_path).stderr
        == ""
    )

    copies = [folder / log.name for folder in tmp_path.glob("killed-*")]
    assert any(copy.with_suffix(".db-journal").exists() for copy in copies)
    for copy in copies:
        with Log(copy):
            assert rows(copy, "select count(*) from calls where outcome = 'answered'") == [(40,)]
        assert rows(copy, "pragma integrity_check") == [("ok",)]
        assert journal.segments(copy) == {}
