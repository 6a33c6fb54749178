"""Record the committed logs, through the command line alone, so that any build can do it.

python -m tests.logs.record           format-N*.db anew; run it whenever the rules change
python -m tests.logs.record PYTHON    released/*, with the release that PYTHON has installed
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from recorder.log.store import FORMAT
from tests.support.commands import RECORDER, Peer

HERE = Path(__file__).parent
LISTENING = {
    "http": "http://127.0.0.1:0/mcp",
    "sse": "http://127.0.0.1:0/sse",
    "websocket": "ws://127.0.0.1:0",
}
YES = {"action": "accept", "content": {"approve": True}}
EDIT = {"path": "route.yaml", "find": "to: log", "replace": "to: sql"}
CALLS = [
    # The tool, its arguments, and what the user says if asked.
    *[("doc", {"name": "sql"}, None)] * 3,
    ("execute_sql", {"query": "select 1", "password": "Zq8xK2mV9rT4bN7w"}, None),
    ("start_app", {}, None),
    ("execute_sql", {"query": "drop table orders"}, None),
    ("load_tools", {"group": "debug"}, None),
    ("place_order", {"item": "tea"}, None),
    ("edit_snippet", EDIT, {"action": "decline"}),
    ("edit_snippet", EDIT, YES),
    ("edit_snippet", EDIT, None),
    *[("read_file", {"path": path}, None) for path in "abcd"],
]


def converse(send):
    """`send` takes a message, and yields what arrives until a request has its answer."""

    def ask(rpc_id, method, params, reply=None):
        for message in send({"jsonrpc": "2.0", "id": rpc_id, "method": method, "params": params}):
            if message.get("method") == "elicitation/create":
                list(send({"jsonrpc": "2.0", "id": message["id"], "result": reply}))

    client = {"name": "script", "version": "1"}
    opening = {"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}}
    ask(1, "initialize", opening | {"clientInfo": client})
    list(send({"jsonrpc": "2.0", "method": "notifications/initialized"}))
    ask(2, "tools/list", {})
    for rpc_id, (tool, arguments, reply) in enumerate(CALLS, 3):
        meta = {"_meta": {"callId": "call-1"}} if tool == "start_app" else {}
        ask(rpc_id, "tools/call", {"name": tool, "arguments": arguments, **meta}, reply)


def over_stdio(proxy):
    def send(message):
        proxy.write(json.dumps(message).encode() + b"\n")
        is_open = "id" in message and "method" in message
        while is_open:
            received = proxy.read()
            is_open = "method" in received
            yield received

    return send


def over_http(url):
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(message):
        request = urllib.request.Request(url, json.dumps(message).encode(), headers)
        with opener.open(request, timeout=30) as response:
            if session := response.headers["mcp-session-id"]:
                headers["mcp-session-id"] = session
            for line in response:
                if line.startswith((b"{", b"data: {")):
                    yield json.loads(line.removeprefix(b"data: "))

    return send


def start(python, log, *options, **popen):
    """The proxy. Its folders and its key are not this machine's."""
    for name in "server.py", "policy.toml":
        shutil.copy(HERE / name, log.parent)
    (log.parent / "route.yaml").write_bytes(b"to: log\n")  # which shows that a read of it is whole
    path = os.pathsep.join([os.path.dirname(python), os.defpath])
    environment = {"PATH": path, "HOME": "/home/user", "RECORDER_HOME": str(log.parent / "home")}
    options = ["--db", log, "--name", "app", "--policy", "policy.toml", *options]
    command = [python, "-m", "recorder", *options, "--", "python", "server.py"]
    return Peer(*command, cwd=log.parent, env=environment, **popen)


def record(log):
    with start(sys.executable, log) as proxy:
        converse(over_stdio(proxy))
    return log


def record_listening(log, url):
    """A second proxy, whose log is thrown away, is the client on that transport."""
    with start(sys.executable, log, "--listen", url, stderr=subprocess.PIPE) as proxy:
        try:
            url = proxy.stderr.readline().split()[-1].decode()
            options = ["--db", log.with_name("client.db"), "--no-notes", "--url", url]
            with Peer(*RECORDER, *options, env={"RECORDER_HOME": str(log.parent)}) as client:
                converse(over_stdio(client))
        finally:
            proxy.terminate()
    return log


def record_released(python, scratch, folder):
    log = scratch / "http.db"
    with start(python, log, "--listen", "http://127.0.0.1:0/mcp", stderr=subprocess.PIPE) as proxy:
        try:
            converse(over_http(proxy.stderr.readline().split()[-1].decode()))
        finally:
            proxy.terminate()
    shutil.copy(log, folder)
    export = [python, "-m", "replay", "export", log, "-o", folder / "export.jsonl"]
    subprocess.run(export, cwd=scratch, check=True)

    # A log that cannot be used leaves every event in the journal.
    (scratch / "killed.db").write_text("not a log")
    with start(python, scratch / "killed.db") as proxy:
        converse(over_stdio(proxy))
        proxy.kill()
    for file in scratch.glob("killed.db.*"):
        shutil.copy(file, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:]:
            record_released(os.path.abspath(sys.argv[1]), Path(scratch), HERE / "released")
        else:
            shutil.copy(record(Path(scratch, "new.db")), HERE / f"format-{FORMAT}.db")
            for name, url in LISTENING.items():
                shutil.copy(
                    record_listening(Path(scratch, f"format-{FORMAT}-{name}.db"), url), HERE
                )
