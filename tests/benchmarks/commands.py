"""The rows for `replay`'s commands, each against the same command of the last release."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

from tests.benchmarks.features import SERVER, opened
from tests.benchmarks.session import PEERS, spawned
from tests.benchmarks.table import Row
from tests.support.commands import Peer
from tests.support.playbook import Playbook

RELEASE = "225bb81"
BUILDS = "ours", "release"
IDLE_SECONDS = 5
RUNS, REPEAT_SECONDS = 5, 10
NO_DETECTOR = """
from recorder.log.calls import RecordedCall
from replay.cli import main

RecordedCall.answered = lambda call: None
main()
"""
VERIFY = ["replay", "verify", "a.db", "--", *SERVER]
BARE_CLIENT = """
import json, pathlib, sqlite3, subprocess, sys

server = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
messages = "select source, cast(body as blob) from events where kind = 'message' order by seq"
for source, body in sqlite3.connect("a.db").execute(messages):
    if source == "client":
        server.stdin.write(body + b"\\n")
        server.stdin.flush()
    else:
        assert json.loads(server.stdout.readline()) == json.loads(body)
if sys.argv[1] == "`snapshot`":
    for file in pathlib.Path("snapshots/a").iterdir():
        json.loads(file.read_bytes())
server.communicate()
"""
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
        once("ours", scratch, "replay", *words, logs["ours"])
    overview, stats = (
        [seconds(build, scratch, "replay", *words, logs[build]) for build in BUILDS]
        for words in ([], ["stats"])
    )
    last = seconds("ours", scratch, "replay", "--last", logs["ours"])
    (start, idle), (old_start, _) = followed("ours", scratch), followed("release", scratch, 0.1)
    yield against_release("A month's log: the overview", *overview, at_most=0.05)
    yield against_release("A month's log: `stats`", *stats, at_most=0.05)
    Playbook().save(scratch / "short.db")
    short = seconds("ours", scratch, "replay", "stats", "short.db")
    yield against_release("The same, on a log with no call", short, stats[1])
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
    rest = seconds("ours", scratch, "python", "-c", NO_DETECTOR, "ours.db")
    yield against_release("The same, with no search for loops", rest, times[1])


def regression_tests(scratch, _rounds):
    works = {
        "`verify`": VERIFY,
        "`snapshot`": ["replay", "snapshot", "a.db", "--", *SERVER],
        "`diff`": ["replay", "diff", "a.db", "b.db"],
        "The pytest plugin": ["pytest", "-q", "test_server.py"],
    }
    for build in BUILDS:
        record(build, scratch / build, map(usual_call, range(10_000)))
        record(build, scratch / f"{build}-orders", (("order", {"n": n}) for n in range(2000)))
    times = {}
    for work, command in works.items():
        times[work] = [seconds(build, scratch / build, *command) for build in BUILDS]
        yield against_release(f"{work}, on 10,000 calls", *times[work], at_most=0.5)
    for work in "`verify`", "`snapshot`":
        bare = seconds("ours", scratch / "ours", "python", "-c", BARE_CLIENT, work, *SERVER)
        yield Row(f"A bare client in place of {work}", "s", bare, RELEASE, times[work][1])
    (scratch / "test_nothing.py").write_text(EMPTY_TESTS)
    alone = seconds("ours", scratch, "pytest", "-q", "test_nothing.py")
    plugin = f"{RELEASE}'s plugin", times["The pytest plugin"][1]
    yield Row("pytest alone, on 10,000 empty tests", "s", alone, *plugin)
    yield Row("The same, plus `verify`", "s", alone + times["`verify`"][0], *plugin)
    varying = [seconds(build, scratch / f"{build}-orders", *VERIFY) for build in BUILDS]
    yield against_release("`verify`, on 2,000 answers that all vary", *varying)


def against_release(work, ours, theirs, at_most=None):
    return Row(work, "s", ours, RELEASE, theirs, at_most)


def program(build, name):
    return PEERS / build / "bin" / name


def seconds(*command):
    """The median of `RUNS` runs, or of as many as start within `REPEAT_SECONDS`."""
    times = []
    while len(times) < RUNS and sum(times) < REPEAT_SECONDS:
        times.append(once(*command))
    return statistics.median(times)


def once(build, folder, name, *words):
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


def usual_call(number):
    if number % 10:
        return f"tool_{number % 496}", {"n": number}
    return "content", {"kind": ("source", "json", "image")[number % 3], "size": 5000}


def record(build, folder, calls):
    """A folder with two copies of a log, its snapshots, and a test that verifies it."""
    folder.mkdir()
    command = [program(build, "recorder"), "--db", folder / "a.db", "--", *SERVER]
    with opened(Peer(*command, env=os.environ | {"RECORDER_HOME": str(folder / "home")})) as peer:
        for tool, arguments in calls:
            peer.call(tool, **arguments)
    shutil.copy(folder / "a.db", folder / "b.db")
    (folder / "test_server.py").write_text(PLUGIN.format(server=json.dumps(SERVER)))
    once(build, folder, "replay", "snapshot", "a.db", "--update")
