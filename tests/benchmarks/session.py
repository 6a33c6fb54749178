"""Starts a candidate, shakes hands with it, reads its memory, and ends it. Linux only.

A candidate is a command line, split as a shell would after these are filled in:

    {server}    the stdio echo server
    {upstream}  http://127.0.0.1:N, an HTTP echo server
    {port}      a free port, at which the client then speaks Streamable HTTP instead of stdio
    {dir}       a folder for the recording
    {peers}     the folder that install.sh fills
"""

import contextlib
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks import echo_server
from tests.benchmarks.clients import HttpClient, StdioClient, encode

PEERS = Path(__file__).parents[2] / ".peers/bench"
SERVER = [sys.executable, "-I", "-S", echo_server.__file__]
PATIENCE = 20  # seconds before a wait counts as a hang


@contextlib.contextmanager
def deadline(seconds):
    """Interrupts blocking I/O in the main thread, at no cost to the timed calls."""

    def expire(*_):
        raise TimeoutError(f"no answer in {seconds:g} s")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def connect(port, process):
    while process.poll() is None:
        with contextlib.suppress(ConnectionRefusedError):
            return HttpClient(port)
        time.sleep(0.002)
    raise EOFError(f"exited with {process.returncode} before listening")


@contextlib.contextmanager
def spawned(argv, folder, stdout=subprocess.PIPE):
    """A process in a group of its own, all of which is gone afterwards."""
    with subprocess.Popen(
        argv,
        bufsize=1 << 18,
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=None if os.environ.get("BENCH_STDERR") else subprocess.DEVNULL,
        env=os.environ | {"RECORDER_HOME": str(folder / "home")},
        cwd=folder,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def started(command, folder):
    """A Session with the candidate, ready for calls."""
    with contextlib.ExitStack() as stack:
        with deadline(PATIENCE):
            upstream = free_port()
            if "{upstream}" in command:
                server = stack.enter_context(spawned([*SERVER, str(upstream)], folder))
                connect(upstream, server).close()
            port = free_port()
            line = command.format(
                server=shlex.join(SERVER),
                upstream=f"http://127.0.0.1:{upstream}",
                port=port,
                dir=shlex.quote(str(folder)),
                peers=shlex.quote(str(PEERS)),
            )
            began = time.perf_counter()
            process = stack.enter_context(spawned(shlex.split(line), folder))
            client = connect(port, process) if "{port}" in command else StdioClient(process)
            stack.callback(client.close)
            initialize(client)
            session = Session(process, client, time.perf_counter() - began)
            list_tools(client)
        yield session


def initialize(client):
    params = {
        "protocolVersion": echo_server.PROTOCOL,
        "capabilities": {},
        "clientInfo": {"name": "benchmark", "version": "1"},
    }
    reply = client.call(encode(id="init", method="initialize", params=params))
    if "result" not in json.loads(reply):
        raise ValueError(f"initialize failed: {reply[:160]!r}")


def list_tools(client):
    client.send(encode(method="notifications/initialized"))
    client.call(encode(id="list", method="tools/list"))


class Session(NamedTuple):
    process: subprocess.Popen
    client: StdioClient | HttpClient
    start_seconds: float

    def peak_mb(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1000

    def finish(self):
        """Ends a stdio session as a client would."""
        self.client.close()
        self.process.wait(PATIENCE)
