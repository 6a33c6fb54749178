"""Crowds, locks, full disks and hostile sizes. STRESS=1 for the long run."""

import contextlib
import os
import resource
import sqlite3
import subprocess
import time

import psutil
import pytest

from tests.support.commands import proxy, replay, replayed, rows
from tests.support.playbook import Playbook

long_run = pytest.mark.skipif(not os.environ.get("STRESS"), reason="set STRESS=1")


def pipeline(client, calls, size=10):
    for start in range(0, calls, 100):
        client.write(
            b"".join(
                b'{"id":%d,"method":"tools/call","params":{"name":"big","arguments":'
                b'{"size":%d,"tag":"%d"}}}\n' % (number, size, number)
                for number in range(start, start + 100)
            )
        )
        assert all(b"result" in client.stdout.readline() for _ in range(100))


@long_run
def test_sixteen_busy_proxies_share_one_new_log(log):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(proxy(log)) for _ in range(16)]
        for _ in range(10):
            for client in clients:
                pipeline(client, 200)
        for client in clients:
            client.stdin.close()

    assert list(log.parent.iterdir()) == [log]
    assert [(len(each["calls"]), each["complete"]) for each in replayed(log)] == [(2000, True)] * 16


@long_run
def test_a_write_lock_held_for_thirty_seconds(log):
    Playbook().save(log)
    with contextlib.closing(sqlite3.connect(log, isolation_level=None)) as other:
        other.execute("begin exclusive")
        calls, until = 0, time.monotonic() + 30
        with proxy(log, stderr=subprocess.PIPE) as client:
            while time.monotonic() < until:
                calls += client.text("echo", text="x") == "x"
            other.execute("rollback")
            assert client.communicate()[1].count(b"\n") == 1

    assert rows(log, "select count(*) from calls where outcome = 'answered'") == [(calls,)]


@long_run
def test_a_disk_that_is_really_full(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "small", tmp_path]).returncode:
        pytest.skip("needs the right to mount")
    log, ballast = tmp_path / "session.db", tmp_path / "ballast"
    try:
        ballast.write_bytes(bytes(2**20))
        with proxy(log, stderr=subprocess.PIPE) as client:
            pipeline(client, 500, size=17_000)
            subprocess.run(["mount", "-o", "remount,size=50m", tmp_path], check=True)
            client.text("echo", text="after")
            assert client.communicate()[1].count(b"\n") == 1
        shown = replay(log)
        assert shown.returncode == 1 and "gap at event" in shown.stdout and "after" in shown.stdout
    finally:
        subprocess.run(["umount", tmp_path], check=True)


@long_run
@pytest.mark.timeout(900)
def test_memory_is_flat_over_a_million_calls(log):
    with proxy(log, "--deterministic", "big") as client:
        memory = psutil.Process(client.pid).memory_info
        pipeline(client, 300_000)  # by then it has moved a full segment of the journal
        early = memory().rss
        pipeline(client, 700_000)
        late = memory().rss

    print(f"{early / 1e6:.1f} MB after 300,000 calls, {late / 1e6:.1f} MB after a million")
    assert late < min(early * 1.1, 60e6)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_guards_refuse_input_past_each_limit_under_a_memory_cap(log, tmp_path):
    (tmp_path / "policy.toml").write_text("sql.read_only.echo = 'text'")
    deep = b'{"id":1,"method":"tools/call","params":{"name":"echo","arguments":' + b"[" * 10**6

    with proxy(log, "--policy", tmp_path / "policy.toml") as client:
        client.ask("ping")
        resource.prlimit(client.pid, resource.RLIMIT_DATA, (400 * 2**20, 400 * 2**20))
        client.write(deep + b"]" * 10**6 + b"}}\n")
        assert "cannot check" in client.read()["error"]["message"]
        assert "characters" in client.text("echo", text="SELECT 1" + ", 1" * 10**6)
        for _ in range(600):
            client.write(bytes(2**20))
        assert "over 128 MiB" in client.read()["error"]["message"]
        client.write(b"\n")
        assert client.text("echo", text="SELECT 1") == "SELECT 1"
