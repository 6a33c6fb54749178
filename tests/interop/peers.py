"""The real servers and clients that `install.sh` puts in `.peers/`, and one way to drive them.

    run = drive("ts1", recorded(log, filesystem(folder)), [LIST_TOOLS, call("read_file", {...})])
    assert "hello" in run.outcomes[1].text

Every child process gets the test's whole environment, RECORDER_HOME included.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PEERS = HERE.parents[1] / ".peers"
RECORDER = [sys.executable, "-m", "recorder"]
REPLAY = [sys.executable, "-m", "replay"]
LEGACY, MODERN = "2025-11-25", "2026-07-28"
TIMEOUT = 60


def installed(path):
    if not (PEERS / path).exists():
        pytest.fail(f".peers/{path} is missing. Run tests/interop/install.sh.", pytrace=False)
    return str(PEERS / path)


def node_package(name):
    script = f"node/node_modules/@modelcontextprotocol/{name}/dist/index.js"
    return [installed("bin/node"), installed(script)]


# Servers: each function gives a command.


def everything():
    """Legacy. Leave its `get-env` and `gzip-file-as-resource` (a download) alone."""
    return [*node_package("server-everything"), "stdio"]


def filesystem(folder):
    """Legacy; every tool has an outputSchema."""
    return [*node_package("server-filesystem"), str(folder)]


def memory(file):
    """Legacy; keeps its graph in `file`."""
    return ["env", f"MEMORY_FILE_PATH={file}", *node_package("server-memory")]


def git(repository):
    """Both eras."""
    return [installed("mcp2/bin/mcp-server-git"), "--repository", str(repository)]


def sqlite(database):
    """Legacy."""
    return [installed("mcp1/bin/mcp-server-sqlite"), "--db-path", str(database)]


def example(transport="stdio"):
    """The Python SDK's everything-server, in both eras, over stdio, http (/mcp) or sse (/sse).

    Start the last two with `listening`. The conformance suite is written for this server.
    """
    python, script = installed("mcp2/bin/python"), installed("example/server.py")
    if transport == "http":
        return [python, script, "--port", "{port}", "--log-level", "ERROR"]
    run = {"stdio": "run('stdio')", "sse": "run('sse', port={port})"}[transport]
    return [python, "-c", f"import runpy, sys; runpy.run_path(sys.argv[1])['mcp'].{run}", script]


def websocket_docs():
    """Legacy, with one deterministic tool, `doc(name)`. Start it with `listening`."""
    return [installed("mcp1/bin/python"), str(HERE / "servers/websocket_docs.py"), "{port}"]


def conformance():
    """The official suite; add `server --url URL --requirements REVISION -o FOLDER`."""
    return node_package("conformance")


def recorded(log, server, *options):
    """The same server behind `recorder`."""
    return [*RECORDER, "--db", str(log), *map(str, options), "--", *server]


@contextlib.contextmanager
def listening(command):
    """Runs a command with `{port}` filled in, and yields that port once it takes connections."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [str(word).replace("{port}", str(port)) for word in command]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            wait_for_port(port, process)
            yield port
        finally:
            stop(process)


def wait_for_port(port, process):
    deadline = time.monotonic() + 2 * TIMEOUT  # MLflow is slow to start
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port)).close()
        time.sleep(0.02)
    pytest.fail(f"{process.args} never listened (exit status {process.returncode}).")


def stop(process):
    process.terminate()
    try:
        process.wait(10)
    finally:
        process.kill()


# Clients: name -> (SDK, mode). An "auto" client is modern where the server is, else legacy.

CLIENTS = {
    "py1": ("py1", "legacy"),
    "py2-legacy": ("py2", "legacy"),
    "py2-auto": ("py2", "auto"),
    "py2-modern": ("py2", MODERN),  # sends no server/discover, and never falls back
    "ts1": ("ts1", "legacy"),
    "ts2-legacy": ("ts2", "legacy"),
    "ts2-auto": ("ts2", "auto"),  # starts a stdio command twice: the first sees only the probe
}
WEBSOCKET_CLIENTS = ["py1", "ts1"]


@dataclass(frozen=True)
class Step:
    """A request, sent through the SDK's own method for it (see `send` in the drivers)."""

    method: str
    params: dict = field(default_factory=dict)
    progress: bool = False


LIST_TOOLS = Step("tools/list")


def call(tool, arguments=None, *, meta=None, progress=False):
    params = {"name": tool, "arguments": arguments or {}}
    return Step("tools/call", params | ({"_meta": meta} if meta else {}), progress)


def read_resource(uri):
    return Step("resources/read", {"uri": uri})


def get_prompt(name, arguments=None):
    return Step("prompts/get", {"name": name, "arguments": arguments or {}})


def accept(**content):
    """An answer to an elicitation."""
    return {"action": "accept", "content": content}


DECLINE = {"action": "decline"}


def completion(text):
    """An answer to a sampling request."""
    return {"role": "assistant", "model": "scripted", "content": {"type": "text", "text": text}}


@dataclass
class Outcome:
    """What one step gave the client: a result, or the error that the SDK raised."""

    progress: list
    result: dict | None = None
    error: dict | None = None  # message, and for a protocol error its code and data

    @property
    def text(self):
        assert self.error is None
        return "".join(block.get("text", "") for block in self.result["content"])


@dataclass
class Run:
    protocol: str
    outcomes: list[Outcome]
    notifications: list  # {method, params}, other than progress
    elicitations: list  # the params of each
    samplings: list
    faults: list  # errors that the SDK met outside any step, such as a line that is not JSON


class ClientFailedError(Exception):
    """The client could not connect, or its connection broke."""


def drive(client, server, steps, *, elicit=(), sample=(), headers=None, env=None, timeout=TIMEOUT):
    """Takes one of CLIENTS through `steps` on one connection, and returns what it got.

    `server` is a command or a URL: ws://…, HTTP+SSE if it ends in /sse, else Streamable HTTP.
    A step is a Step, a list of Steps to send at once, or a function that is given the outcomes
    so far and returns either of these, or None. `elicit` and `sample` are answers to give in
    turn, the last one again and again; without any, the client lacks that capability.
    """
    sdk, mode = CLIENTS[client]
    setup = {
        "sdk": sdk,
        "mode": mode,
        "server": server if isinstance(server, str) else [str(word) for word in server],
        "transport": transport_of(server),
        "headers": headers or {},
        "elicit": elicit,
        "sample": sample,
        "timeout": timeout,
    }
    with subprocess.Popen(
        driver(sdk),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        env=os.environ | {"NODE_PATH": installed("node/node_modules")} | (env or {}),
    ) as process:
        try:
            protocol, outcomes = exchange(process, setup)["protocol"], []
            for step in steps:
                if batch := step(outcomes) if callable(step) else step:
                    batch = [asdict(one) for one in (batch if isinstance(batch, list) else [batch])]
                    outcomes += [Outcome(**one) for one in exchange(process, batch)["outcomes"]]
            process.stdin.close()
            return Run(protocol, outcomes, **reply(process))
        finally:
            stop(process)


def transport_of(server):
    if not isinstance(server, str):
        return "stdio"
    if server.startswith("ws"):
        return "websocket"
    return "sse" if server.endswith("/sse") else "http"


def driver(sdk):
    if sdk.startswith("ts"):
        return [installed("bin/node"), HERE / "clients/typescript_sdk.cjs"]
    python = installed({"py1": "mcp1/bin/python", "py2": "mcp2/bin/python"}[sdk])
    return [python, "-W", "ignore", HERE / "clients/python_sdk.py"]


def exchange(process, message):
    print(json.dumps(message), file=process.stdin, flush=True)
    return reply(process)


def reply(process):
    message = json.loads(process.stdout.readline() or '{"failed": "the driver ended"}')
    if "failed" in message:
        raise ClientFailedError(message["failed"])
    return message
