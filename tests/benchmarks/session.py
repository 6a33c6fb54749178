"""Starts a candidate, shakes hands with it, watches its CPU and memory, and ends it. Linux only.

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
import time
from pathlib import Path

import psutil

from tests.benchmarks import echo_server
from tests.benchmarks.clients import HttpClient, StdioClient, encode

PEERS = Path(__file__).parents[2] / ".peers/bench"
SERVER = [str(PEERS / "ours/bin/python"), "-I", "-S", echo_server.__file__]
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
def spawned(argv, folder):
    """A process in a group of its own, all of which is gone afterwards."""
    with subprocess.Popen(
        argv,
        bufsize=1 << 18,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if os.environ.get("BENCH_STDERR") else subprocess.DEVNULL,
        env=os.environ | {"RECORDER_HOME": str(folder.parent / "home")},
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
            session = Session(process, client, start_ms=(time.perf_counter() - began) * 1e3)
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
    reply = client.call(encode(id="list", method="tools/list"))
    while isinstance(client, StdioClient) and json.loads(reply).get("id") != "list":
        reply = client.receive()  # some mocks answer the notification too


class Session:
    def __init__(self, process, client, start_ms):
        self.process, self.client, self.start_ms = process, client, start_ms
        self.peak_mb = 0

    def proxy_pids(self):
        """The candidate and its descendants, less the echo server."""
        pids = []
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(self.process.pid)
            for member in root, *root.children(recursive=True):
                if member.cmdline()[1:4] != SERVER[1:]:
                    pids.append(member.pid)
        return pids

    def settled_cpu(self):
        """The proxy's CPU seconds once its deferred work has stopped, or after 3 s."""
        pids, before, now = self.proxy_pids(), -1.0, 0.0
        for _ in range(40):
            now = 0.0
            for pid in pids:
                with contextlib.suppress(OSError):
                    # The clock that clock_getcpuclockid(pid) names; /proc counts only in ticks.
                    now += time.clock_gettime(~pid << 3 | 2)
            if not pids or now - before < 0.001:
                break
            before = now
            time.sleep(0.075)
        return now

    def sample_memory(self, pids):
        kilobytes = 0
        for pid in pids:
            with contextlib.suppress(OSError):
                if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()):
                    kilobytes += int(found[1])
        self.peak_mb = max(self.peak_mb, kilobytes / 1024)

    def finish(self, patience=PATIENCE):
        """Ends the session as a user would, and returns the milliseconds that it took."""
        pids = self.proxy_pids()
        self.sample_memory(pids)
        began = time.perf_counter()
        self.client.close()
        if isinstance(self.client, HttpClient):
            self.process.send_signal(signal.SIGINT)
        while self.process.poll() is None and time.perf_counter() < began + patience:
            self.sample_memory(pids)
            time.sleep(0.004)
        return (time.perf_counter() - began) * 1e3
