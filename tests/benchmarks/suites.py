"""Who is measured in each suite (as command lines: see session.py), and what we aim for."""

from typing import NamedTuple

RECORDER = "{peers}/ours/bin/recorder --db {dir}/r.db"
LISTEN = "--listen http://127.0.0.1:{port}/mcp"
MCP_REC = "{peers}/mcp-rec/bin/mcp-rec"
MCP_VCR = "{peers}/mcp-vcr/bin/mcp-vcr"
MCP_CASSETTE = "{peers}/mcp-cassette/bin/mcp-cassette record --cassette {dir}/r.json"
MCP_PROXY = "{peers}/mcp-proxy/bin/mcp-proxy --host 127.0.0.1 --port {port} --log-level ERROR"

RELAYS = {
    "stdio": {
        "direct": "{server}",
        "ours": RECORDER + " -- {server}",
        "mcp-rec": MCP_REC + " record -o {dir}/r.jsonl -- {server}",
        "mcp-vcr": MCP_VCR + " record --format ndjson -o {dir}/r.ndjson -- {server}",
        "mcp-cassette": MCP_CASSETTE + " -- {server}",
    },
    "http": {
        "direct": "{server} {port}",
        "ours": f"{RECORDER} {LISTEN}" + " --url {upstream}/mcp",
        "mcp-cassette": MCP_CASSETTE + " --url {upstream}/mcp --port {port}",
        "ours to stdio": f"{RECORDER} {LISTEN}" + " -- {server}",
        "mcp-proxy": MCP_PROXY + " -- {server}",
    },
}
# Each plays what the stdio candidate of the same name recorded.
MOCKS = {
    "ours": "{peers}/ours/bin/replay serve {dir}/r.db",
    "mcp-rec": MCP_REC + " replay {dir}/r.jsonl",
}
LOG_SIZES = {"small log": 100, "large log": 20_000}


class Target(NamedTuple):
    """Our figure over the peer's is at most `ratio`; for calls/s, at least."""

    workload: str
    column: str
    peer: str
    ratio: float | None  # None: shown, with no bound
    ours: str = "ours"
    peer_workload: str | None = None


TARGETS = {
    "stdio": [
        Target("200B", "added p50 µs", "mcp-vcr", 0.5),
        Target("17KB", "added p50 µs", "mcp-vcr", 0.5),
        Target("1MB", "added p50 µs", "mcp-vcr", 0.5),
        Target("200B", "added p50 µs", "mcp-rec", None),
        Target("17KB", "added p50 µs", "mcp-rec", None),
        Target("1MB", "added p50 µs", "mcp-rec", 1 / 1.5),
        Target("pipelined", "calls/s", "mcp-vcr", 2),
        Target("200B", "added start ms", "mcp-vcr", 0.5),
    ],
    "http": [
        Target("200B", "added p50 µs", "mcp-cassette", 0.4),
        Target("pipelined", "calls/s", "mcp-cassette", 5),
        Target("200B", "added p50 µs", "mcp-proxy", 0.5, ours="ours to stdio"),
    ],
    "mock": [
        Target("large log", "start ms", "mcp-rec", 0.5),
        # A call takes no longer on a large log; the margin is for noise.
        Target("large log", "p50 µs", "ours", 1.25, peer_workload="small log"),
    ],
}
STDIO_PEAK_MB = 60
