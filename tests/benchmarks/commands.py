"""The rows for `replay`'s commands, each against the same command of the last release."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

from tests.benchmarks.features import SERVER, opened
from tests.benchmarks.session import PEERS, spawned
from tests.benchmarks.table import Row
from tests.support.commands import Peer

RELEASE = "225bb81"
BUILDS = "ours", "release"
IDLE_SECONDS = 5
PLUGIN = """
import pytest

pytest_plugins = ["replay.pytest_plugin"]

@pytest.mark.replay("a.db", server={server})
def test_server(recorded_call):
    recorded_call.assert_unchanged()
"""
EMPTY_TESTS = """
import pytest

@pytest.fixture(params=range(10_000))
def nothing():
    pass

def test_nothing(nothing):
    pass
"""


def month(scratch, _rounds):
    """Summaries are made once for each session, so the first reading is not timed."""
    logs = kept_logs("month")
    for words in [], ["stats"]:
        seconds("ours", scratch, "replay", *words, logs["ours"])
    overview, stats = (
        [seconds(build, scratch, "replay", *words, logs[build]) for build in BUILDS]
        for words in ([], ["stats"])
    )
    last = seconds("ours", scratch, "replay", "--last", logs["ours"])
    (start, idle), (old_start, _) = followed("ours", scratch), followed("release", scratch, 0.1)
    yield against_release("A month's log: the overview", *overview, at_most=0.05)
    yield against_release("A month's log: `stats`", *stats, at_most=0.05)
    yield against_release("A month's log: `--last`", last, overview[1], at_most=0.05)
    yield against_release("A month's log: the start of `--follow`", start, old_start, at_most=0.05)
    yield Row("A month's log: `--follow` when idle", "%", idle * 100, "a core", 100, at_most=0.01)


def long_session(scratch, _rounds):
    """Each build reads a session of its own rules' version, so that both check every decision."""
    times = []
    for build in BUILDS:
        write_log(build, "session", scratch / f"{build}.db")
        times.append(seconds(build, scratch, "replay", f"{build}.db"))
    yield against_release("`replay` on a session of 100,000 calls", *times, at_most=1)


def regression_tests(scratch, _rounds):
    works = {
        "`verify`": ["replay", "verify", "a.db", "--", *SERVER],
        "`snapshot`": ["replay", "snapshot", "a.db", "--", *SERVER],
        "`diff`": ["replay", "diff", "a.db", "b.db"],
        "The pytest plugin": ["pytest", "-q", "test_server.py"],
    }
    for build in BUILDS:
        record(build, scratch / build)
    for work, command in works.items():
        times = [seconds(build, scratch / build, *command) for build in BUILDS]
        yield against_release(f"{work}, on 10,000 calls", *times, at_most=0.5)
    (scratch / "test_nothing.py").write_text(EMPTY_TESTS)
    alone = seconds("ours", scratch, "pytest", "-q", "test_nothing.py")
    yield Row("pytest alone, on 10,000 empty tests", "s", alone, f"{RELEASE}'s plugin", times[1])


def against_release(work, ours, theirs, at_most):
    return Row(work, "s", ours, RELEASE, theirs, at_most)


def program(build, name):
    return PEERS / build / "bin" / name


def seconds(build, folder, name, *words):
    began = time.perf_counter()
    subprocess.run(
        [program(build, name), *words],
        cwd=folder,
        env=os.environ | {"RECORDER_HOME": str(folder / "home")},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return time.perf_counter() - began


def write_log(build, kind, path):
    script = Path(__file__).with_name("logs.py")
    subprocess.run([program(build, "python"), "-I", script, kind, path], check=True)


def kept_logs(kind):
    """A copy for each build of a log that the release wrote. They stay for the next run."""
    logs = {build: PEERS / "logs" / f"{kind}-{build}.db" for build in BUILDS}
    if not logs["ours"].exists():
        print(f"Writing 5 GB of logs to {PEERS / 'logs'}", file=sys.stderr)
        shutil.rmtree(PEERS / "logs", ignore_errors=True)
        (PEERS / "logs").mkdir()
        write_log("release", kind, logs["release"])
        shutil.copy(logs["release"], PEERS / "logs/copy").rename(logs["ours"])
    return logs


def followed(build, scratch, idle_seconds=IDLE_SECONDS):
    """The seconds until `--follow` first rests for 0.2 s, and its share of a core after that."""
    command = [program(build, "replay"), "--follow", kept_logs("month")[build]]
    began = time.perf_counter()
    with spawned(command, scratch, stdout=subprocess.DEVNULL) as process:
        clock = ~process.pid << 3 | 2  # as clock_getcpuclockid gives it; /proc counts in ticks
        samples = deque(maxlen=21)
        while len(samples) < samples.maxlen or samples[-1][1] - samples[0][1] > 0.001:
            samples.append((time.perf_counter(), time.clock_gettime(clock)))
            time.sleep(0.01)
        time.sleep(idle_seconds)
        if process.poll() is not None:
            raise SystemExit(f"{command} ended.")
        return samples[0][0] - began, (time.clock_gettime(clock) - samples[-1][1]) / idle_seconds


def record(build, folder, calls=10_000):
    """A folder with two copies of a log, its snapshots, and a test that verifies it."""
    folder.mkdir()
    command = [program(build, "recorder"), "--db", folder / "a.db", "--", *SERVER]
    with opened(Peer(*command, env=os.environ | {"RECORDER_HOME": str(folder / "home")})) as peer:
        for number in range(calls):
            if number % 10:
                peer.call(f"tool_{number % 496}", n=number)
            else:
                peer.call("content", kind=("source", "json", "image")[number % 3], size=5000)
    shutil.copy(folder / "a.db", folder / "b.db")
    (folder / "test_server.py").write_text(PLUGIN.format(server=json.dumps(SERVER)))
    seconds(build, folder, "replay", "snapshot", "a.db", "--update")
