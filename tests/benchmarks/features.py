"""Times a call under each rule and over each transport, at one size and at ten times that.

    python -m tests.benchmarks.features [rules] [transports]

No peer does the same, so there is no ratio but that of the two sizes.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.table import print_table, shown
from tests.support.commands import RECORDER, Peer, proxy

SERVER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("wide_server.py"))]
HANDSHAKE = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "wide"}}


def opened(peer):
    peer.ask("initialize", **HANDSHAKE)
    peer.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
    peer.ask("tools/list")
    time.sleep(1)  # until the new log has its schema
    return peer


def median_ms(peer, ask, size, calls=41):
    """`ask(peer, size, number)` sends a request; the clock stops when its answer is read."""
    times = []
    for number in range(calls):
        began = time.perf_counter()
        ask(peer, size, number)
        answer = peer.stdout.readline()
        times.append((time.perf_counter() - began) * 1e3)
        assert not json.loads(answer)["result"].get("isError"), answer[:300]
    return statistics.median(times)


def row(what, sizes, small, large):
    return [what, sizes, shown(small), shown(large)]


def content_of(kind):
    return lambda peer, size, n: peer.send(
        "tools/call", name="content", arguments={"kind": kind, "size": size, "n": n}
    )


def tool(name, arguments):
    return lambda peer, size, n: peer.send("tools/call", name=name, arguments=arguments(size, n))


def edit(peer, size, number):
    if number == 0:
        lines = "".join(f"key{n}: value {n}\n" for n in range(size))
        peer.call("write", path="a.yaml", content=f"{lines}version: 0\n")
    change = {"find": f"version: {number}", "replace": f"version: {number + 1}"}
    peer.send("tools/call", name="edit_snippet", arguments={"path": "a.yaml"} | change)


def listing(peer, _size, _number):
    peer.send("tools/list")


numbers = tool("tool_1", lambda size, n: {"n": n, "items": list(range(size))})
paths = tool("tool_1", lambda size, _: {"path": [f"/usr/{n}" for n in range(size)]})
query = tool("query", lambda size, n: {"sql": f"select {n}" + ", a + 1" * size + " from t"})
EDIT = "edit = { read.tool = 'read', write.tool = 'write', trust_reads = true }"
OUTSIDE = "confirm.rules = [{ tool = '*', argument = 'path', outside = '/usr' }]"
RULES = [
    ("no rule", "", numbers, 100, "numbers"),
    ("notes: new questions", "repeats.deterministic = ['*']", content_of("source"), 10**4, "B"),
    ("--warn-loops", "repeats.warn_loops = true", content_of("source"), 10**4, "B"),
    ("groups: a call", "tools = { mode = 'core', core = ['tool_1*'] }", numbers, 100, "numbers"),
    ("groups: a listing", "tools = { mode = 'core', core = ['tool_1*'] }", listing, 0, ""),
    ("read-only SQL", "sql.read_only.query = 'sql'", query, 10, "columns"),
    ("confirm: paths", OUTSIDE, paths, 10, "paths"),
    ("snippet edit", EDIT, edit, 300, "lines of YAML"),
    ("arguments as body", "arguments_as_body.tool_1 = 'body'", numbers, 100, "numbers"),
]


def rules(folder):
    """Milliseconds for a whole call"""
    for number, (what, toml, ask, size, unit) in enumerate(RULES):
        (policy := folder / "policy.toml").write_text(toml)
        with opened(proxy(folder / f"{number}.db", "--policy", policy, server=SERVER)) as peer:
            times = [median_ms(peer, ask, n, calls=21) for n in (size, size * 10)]
        yield row(what, f"{size:,} and {size * 10:,} {unit}" if size else "500 tools", *times)


@contextlib.contextmanager
def listening(log, url):
    command = [*RECORDER, "--db", log, "--listen", url, "--", *SERVER]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stderr.readline().split()[-1]
        finally:
            process.terminate()


def transports(folder):
    """Milliseconds for a call through two proxies: stdio to a back, and that front to stdio"""
    for url in "http://127.0.0.1:0/mcp", "http://127.0.0.1:0/sse", "ws://127.0.0.1:0":
        with (
            listening(folder / "far.db", url) as far,
            opened(Peer(*RECORDER, "--db", folder / "near.db", "--url", far)) as peer,
        ):
            times = [median_ms(peer, content_of("source"), size) for size in (10**4, 10**5)]
        yield row(url.replace("127.0.0.1:0", ""), "10 kB, 100 kB", *times)


SUITES = {suite.__name__: suite for suite in (rules, transports)}

if __name__ == "__main__":
    for name in sys.argv[1:] or SUITES:
        with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
            os.environ["RECORDER_HOME"] = scratch
            print(SUITES[name].__doc__)
            print_table(["Work", "Sizes", "Smaller", "Larger"], list(SUITES[name](Path(scratch))))
