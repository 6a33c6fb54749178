"""One measurement of one candidate, as a row of figures.

Every timed answer is checked after the clock has stopped.
"""

import time
from typing import NamedTuple

from tests.benchmarks.clients import check, request
from tests.benchmarks.session import PATIENCE, deadline, started

WARM_UP = 20
SECONDS = 2  # a timed phase is cut short after this
SMALL = 200


class Workload(NamedTuple):
    size: int
    calls: int
    pipelined: bool = False


WORKLOADS = {
    "200B": Workload(SMALL, 2000),
    "17KB": Workload(17_000, 500),
    "1MB": Workload(1_000_000, 30),
    "pipelined": Workload(SMALL, 10_000, pipelined=True),
}


def one_by_one(client, messages, until):
    answers, times = [], []
    for message in messages:
        sent = time.perf_counter()
        answers.append(client.call(message))
        times.append((time.perf_counter() - sent) * 1e6)
        if sent > until:
            break
    times.sort()
    return answers, {f"p{rank} µs": times[len(times) * rank // 100] for rank in (50, 99)}


def timed(session, first, workload):
    messages = [request(seq, workload.size) for seq in range(first, first + workload.calls)]
    cpu = session.settled_cpu()
    with deadline(SECONDS + PATIENCE):
        began = time.perf_counter()
        if workload.pipelined:
            answers, latency = session.client.pipeline(messages, began + SECONDS), {}
        else:
            answers, latency = one_by_one(session.client, messages, began + SECONDS)
        elapsed = time.perf_counter() - began
    return {
        "calls": len(answers),
        **latency,
        "calls/s": len(answers) / elapsed,
        "start ms": session.start_ms,
        "CPU µs/call": (session.settled_cpu() - cpu) * 1e6 / len(answers),
        "byte-exact": check(answers, workload.size),
    }


def untimed(session, calls):
    with deadline(PATIENCE + calls / 100):
        for seq in range(1, calls + 1):
            session.client.call(request(seq, SMALL))


def relay(command, folder, workload):
    with started(command, folder) as session:
        untimed(session, WARM_UP)
        row = timed(session, WARM_UP + 1, workload)
        row["exit ms"] = session.finish()
    stored = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return row | {"peak MB": session.peak_mb, "disk B/call": stored / row["calls"]}


def record(command, folder, calls):
    with started(command, folder) as session:
        untimed(session, calls)
        session.finish()


def mock(command, folder, calls):
    """Asks a mock for the calls that `record` left in the folder."""
    with started(command, folder) as session:
        row = timed(session, 1, Workload(SMALL, calls))
        session.finish(patience=0)
    return row | {"peak MB": session.peak_mb}
