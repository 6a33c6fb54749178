"""The rows for the proxy and the mock. session.py says how a candidate's command is filled in.

Candidates take turns in every round, and a figure is the median over the rounds. Every timed answer
is checked after the clock has stopped.
"""

import random
import shlex
import shutil
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from recorder.log import store
from tests.benchmarks.clients import check, request
from tests.benchmarks.session import PATIENCE, deadline, started
from tests.benchmarks.table import Row

RECORDER = "{peers}/ours/bin/recorder --db {dir}/r.db --warn-loops"
MCP_REC = "{peers}/mcp-rec/bin/mcp-rec"
BARE = "{peers}/ours/bin/python " + shlex.quote(str(Path(__file__).with_name("bare_relay.py")))
BOUNDS = {"parse": "A bare relay", "redact": "With redaction", "detect": "With the detector too"}
STDIO = {
    "direct": "{server}",
    "ours": RECORDER + " -- {server}",
    **{work: f"{BARE} {work} {{server}}" for work in BOUNDS},
    "mcp-rec": MCP_REC + " record -o {dir}/r.jsonl -- {server}",
    "mcp-vcr": "{peers}/mcp-vcr/bin/mcp-vcr record --format ndjson -o {dir}/r.ndjson -- {server}",
}
HTTP = {
    "direct": "{server} {port}",
    "ours": RECORDER + " --listen http://127.0.0.1:{port}/mcp --url {upstream}/mcp",
    **{work: f"{BARE} {work} --http {{port}} {{upstream}}/mcp" for work in BOUNDS},
    "mitmproxy": "{peers}/mitmproxy/bin/mitmdump -q --set confdir={dir}/../mitmproxy"
    " --mode reverse:{upstream} --listen-host 127.0.0.1 -p {port} -w {dir}/flows",
}
MOCK = "{peers}/ours/bin/replay serve {dir}/r.db"

WARM_UP = 20
SECONDS = 1  # a timed phase is cut short after this


class Workload(NamedTuple):
    kind: str = "source"
    size: int = 200
    calls: int = 10_000
    is_pipelined: bool = False


SMALL, PIPELINED = Workload(), Workload(calls=30_000, is_pipelined=True)


def stdio(scratch, rounds):
    def measure(workload, *peers):
        return relayed(STDIO, ["direct", "ours", *peers], workload, scratch, rounds)

    small = measure(SMALL, "mcp-vcr", "mcp-rec")
    yield added("Added to a 200 B call", "µs", small, "median", "mcp-vcr", 0.5)
    yield added("Added to its 99th percentile", "µs", small, "p99", "mcp-vcr", 0.5)
    yield added("Added to a 200 B call", "µs", small, "median", "mcp-rec")
    yield added("Added to the start", "ms", small, "start", "mcp-vcr")
    yield rate("Pipelined calls a second", measure(PIPELINED, "mcp-rec"), "mcp-rec", 1)
    for kind, target in ("source", 3), ("JSON rows", 3), ("password hashes", 40):
        large = measure(Workload(kind, 1_000_000, 15), "mcp-rec")
        yield added(f"Added to 1 MB of {kind}", "ms", large, "median", "mcp-rec", target)
    for size in 1, 10:
        growth = memory_for(Workload("password hashes", size * 1_000_000), scratch)
        yield Row(f"Memory for {size} MB of them", "MB", growth, "their size", size, at_most=10)


def bare(scratch, rounds):
    """The rows for small calls and source again, with `bare_relay.py` in the proxy's place."""
    small = relayed(STDIO, ["direct", *BOUNDS, "mcp-vcr"], SMALL, scratch, rounds)
    many = relayed(STDIO, [*BOUNDS, "mcp-rec"], PIPELINED, scratch, rounds)
    for name, relay in BOUNDS.items():
        small["ours"], many["ours"] = small[name], many[name]
        yield added(f"{relay}: added to a call", "µs", small, "median", "mcp-vcr")
        yield added(f"{relay}: 99th percentile", "µs", small, "p99", "mcp-vcr")
        yield rate(f"{relay}: pipelined", many, "mcp-rec")
    names = ["direct", "parse", "redact", "mcp-rec"]
    large = relayed(STDIO, names, Workload("source", 1_000_000, 15), scratch, rounds)
    for name in "parse", "redact":
        large["ours"] = large[name]
        yield added(f"{BOUNDS[name]}: 1 MB of source", "ms", large, "median", "mcp-rec")


def http(scratch, rounds):
    names = ["ours", "parse", "detect", "mitmproxy"]
    small = relayed(HTTP, ["direct", *names], SMALL, scratch, rounds)
    many = relayed(HTTP, names, PIPELINED, scratch, rounds)
    yield added("HTTP: added to a 200 B call", "µs", small, "median", "mitmproxy", 0.3)
    yield rate("HTTP: calls a second on 64 connections", many, "mitmproxy", 3.6)
    for name, relay in ("parse", "A bare HTTP relay"), ("detect", "With redaction and detector"):
        small["ours"], many["ours"] = small[name], many[name]
        yield added(f"{relay}: added", "µs", small, "median", "mitmproxy")
        yield rate(f"{relay}: calls a second", many, "mitmproxy")


def mock(scratch, rounds):
    """The time from starting the mock to its first tool's answer. The margin is for noise."""
    jobs = {}
    for calls in 100, 20_000:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        with started(STDIO["ours"], folder) as session:
            untimed(session, calls)
            session.finish()
        with started(MOCK, folder) as session:  # this stores the index of a long log
            untimed(session, 1)
            session.finish()
        jobs[calls] = partial(first_answer, folder)
    small, large = (figures["ms"] for figures in in_turns(jobs, rounds).values())
    yield Row("The mock's first call, on 20,000 calls", "ms", large, "on 100", small, at_most=1.25)


def added(work, unit, figures, column, peer, at_most=None):
    scale = {"ms": 1e3, "µs": 1e6}[unit]
    ours, theirs = (figures[name][column] - figures["direct"][column] for name in ("ours", peer))
    return Row(work, unit, ours * scale, peer, theirs * scale, at_most)


def rate(work, figures, peer, at_least=None):
    ours, theirs = (figures[name]["rate"] for name in ("ours", peer))
    return Row(work, "", ours, peer, theirs, at_least=at_least)


def relayed(commands, names, workload, scratch, rounds):
    jobs = {name: partial(relay, commands[name], workload, scratch) for name in names}
    return in_turns(jobs, rounds)


def in_turns(jobs, rounds):
    """The median of each job's figures. The jobs run in a new order each round."""
    taken = {name: [] for name in jobs}
    for turn in range(rounds):
        for name in random.Random(turn).sample(list(jobs), len(jobs)):
            taken[name].append(jobs[name]())
    return {
        name: {column: statistics.median(row[column] for row in rows) for column in rows[0]}
        for name, rows in taken.items()
    }


def relay(command, workload, scratch):
    """One candidate's figures, with times in seconds."""
    numbers = range(WARM_UP + 1, WARM_UP + 1 + workload.calls)
    messages = [request(number, workload.kind, workload.size) for number in numbers]
    folder = folder_with_log(scratch)
    with started(command, folder) as session:
        untimed(session, WARM_UP)
        with deadline(SECONDS + PATIENCE):
            timed = pipelined if workload.is_pipelined else one_by_one
            answers, figures = timed(session.client, messages, time.perf_counter() + SECONDS)
    shutil.rmtree(folder)
    check(answers, workload.kind, workload.size)
    return figures | {"start": session.start_seconds}


def memory_for(workload, scratch):
    """The megabytes by which one answer raises our peak, from its arrival until it is in SQLite."""
    with started(STDIO["ours"], folder_with_log(scratch)) as session:
        untimed(session, WARM_UP)
        time.sleep(SECONDS)
        before = session.peak_mb()
        session.client.call(request(0, workload.kind, workload.size))
        time.sleep(SECONDS)
        return session.peak_mb() - before


def folder_with_log(scratch):
    """Only a user's first session has to make the log."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    store.connect(folder / "r.db", create=True).close()
    return folder


def one_by_one(client, messages, until):
    answers, times = [], []
    for message in messages:
        sent = time.perf_counter()
        answers.append(client.call(message))
        times.append(time.perf_counter() - sent)
        if sent > until:
            break
    times.sort()
    return answers, {"median": times[len(times) // 2], "p99": times[len(times) * 99 // 100]}


def pipelined(client, messages, until):
    began = time.perf_counter()
    answers = client.pipeline(messages, until)
    return answers, {"rate": len(answers) / (time.perf_counter() - began)}


def untimed(session, calls):
    with deadline(PATIENCE + calls / 100):
        for number in range(1, calls + 1):
            session.client.call(request(number, SMALL.kind, SMALL.size))


def first_answer(folder):
    began = time.perf_counter()
    with started(MOCK, folder) as session, deadline(PATIENCE):
        answer = session.client.call(request(50, SMALL.kind, SMALL.size))
        elapsed = time.perf_counter() - began
    check([answer], SMALL.kind, SMALL.size)
    return {"ms": elapsed * 1e3}
