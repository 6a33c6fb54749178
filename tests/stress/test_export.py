"""`kill -9` of `replay export --follow` and its back end loses no span. STRESS=1: the long run."""

import contextlib
import os
import queue
import random
import socket
import subprocess
import sys
import threading

import pytest

from tests.support import collector
from tests.support.commands import REPLAY, proxy, rows

SEEDS, KILLS = (4, 50) if os.environ.get("STRESS") else (1, 4)


@pytest.fixture
def port():
    """Held throughout, so that no other program takes it while the back end is down."""
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_call_arrives_at_least_once(tmp_path, monkeypatch, port, seed):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "1")
    rng, log, lines = random.Random(seed), tmp_path / "session.db", queue.SimpleQueue()
    commands = {
        "exporter": [*REPLAY, "export", log, "--follow", "--endpoint", f"http://127.0.0.1:{port}"],
        "back end": [sys.executable, "-P", collector.__file__, str(port)],
    }
    with contextlib.ExitStack() as stack:

        def started(name):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen(commands[name], **pipes))
            reader = threading.Thread(target=lambda: list(map(lines.put, process.stdout)))
            reader.start()
            stack.callback(reader.join)
            stack.callback(process.kill)
            return process

        with proxy(log) as client:
            client.text("doc")
        clients = [stack.enter_context(proxy(log)) for _ in range(2)]
        running = {"exporter": started("exporter")}
        running["exporter"].stderr.readline()
        for client in clients:  # the first spans meet an outage
            client.text("echo", text="first")
        assert "Trying again" in running["exporter"].stderr.readline()
        running["back end"] = started("back end")

        for name in (name for _ in range(KILLS // 2) for name in rng.sample(list(commands), 2)):
            threading.Timer(rng.uniform(0, 2), running[name].kill).start()
            while running[name].returncode is None:
                rng.choice(clients).text("echo", text=str(rng.random()))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    running[name].wait(0.01)
            assert running[name].returncode == -9
            running[name] = started(name)

        assert [client.finish() for client in clients] == [0, 0]
        sql = "select session_id || ' ' || seq from calls where tool = 'echo'"
        calls, arrived = {call for (call,) in rows(log, sql)}, set()
        while len(arrived) < len(calls):
            arrived.add(lines.get(timeout=60).strip())
        assert calls and arrived == calls
