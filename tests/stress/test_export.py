"""Killing `replay export --follow` and its back end loses no span. STRESS=1 for the long run."""

import contextlib
import os
import random
import socket
import subprocess
import threading

import pytest

from tests.support.collector import attributes, collecting
from tests.support.commands import REPLAY, proxy, rows

SEEDS, KILLS = (8, 25) if os.environ.get("STRESS") else (1, 4)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_call_arrives_at_least_once(tmp_path, monkeypatch, seed):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "1")
    rng, log = random.Random(seed), tmp_path / "session.db"
    with contextlib.ExitStack() as stack:
        collector = stack.enter_context(collecting())
        clients = [stack.enter_context(proxy(log)) for _ in range(2)]
        for client in clients:
            client.text("doc")
        with proxy(log) as client:
            client.text("doc")
        before = set(rows(log, "select session_id, seq from calls"))

        def started():
            command = [*REPLAY, "export", log, "--follow", "--endpoint", collector.url]
            exporter = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE))
            stack.callback(exporter.kill)
            return exporter

        def on_request(connection):
            """A back end that dies has either stored the spans or not, and never says which."""
            fate = fates.choice(["lives"] * 3 + ["dies before", "dies after", "both die"])
            if fate == "both die":
                exporter.kill()
            if fate != "lives":
                connection.shutdown(socket.SHUT_RDWR)
            return fate in ("lives", "dies after")

        exporter = started()
        exporter.stderr.readline()
        fates, collector.keeps = random.Random(seed), on_request
        for _ in range(KILLS):
            threading.Timer(rng.uniform(0, 1.5), exporter.kill).start()
            is_running = True
            while is_running:
                rng.choice(clients).text("echo", text=str(rng.random()))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    is_running = not exporter.wait(0.01)
            assert exporter.returncode == -9
            exporter = started()
        collector.keeps = lambda connection: True
        exporter.kill()
        exporter.wait()
        started()
        assert [client.finish() for client in clients] == [0, 0]
        calls = set(rows(log, "select session_id, seq from calls where tool = 'echo'"))

        def arrived():
            spans = map(attributes, collector.spans())
            return {(span["mcp.session.id"], span["recorder.seq"]) for span in spans}

        collector.wait_for(lambda: arrived() >= calls)
        assert calls and arrived().isdisjoint(before)
