"""Measures a direct connection, this checkout and its peers in one run.

Candidates take turns in every round, and the tables show medians over the rounds. CPU and memory
cover a candidate's processes less the echo server. Set BENCH_STDERR=1 to see their stderr, and
TMPDIR to choose the disk. Run tests/benchmarks/install.sh first.
"""

import argparse
import functools
import random
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import report, workloads
from tests.benchmarks.session import PEERS
from tests.benchmarks.suites import LOG_SIZES, MOCKS, RELAYS, TARGETS


def attempt(job):
    try:
        return job()
    except (OSError, EOFError, ValueError) as error:
        return {"failed": f"{type(error).__name__}: {error}"[:90]}


def in_turns(jobs, rounds):
    """Each job's rows, taken in a new order each round. A job that fails is not run again."""
    rows = {name: [] for name in jobs}
    for turn in range(rounds):
        for name in random.Random(turn).sample(list(jobs), len(jobs)):
            if not any("failed" in row for row in rows[name]):
                rows[name].append(attempt(jobs[name]))
    return rows


def relay_job(command, workload, scratch, scale):
    workload = workloads.WORKLOADS[workload]
    workload = workload._replace(calls=max(1, int(workload.calls * scale)))

    def job():
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            return workloads.relay(command, Path(folder), workload)

    return job


def mock_job(name, log, scratch):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    record = functools.cache(
        lambda: workloads.record(RELAYS["stdio"][name], folder, LOG_SIZES[log])
    )

    def job():
        record()
        return workloads.mock(MOCKS[name], folder, LOG_SIZES[log])

    return job


def run(suite, options, scratch):
    figures = {}
    names = [
        name
        for name in (MOCKS if suite == "mock" else RELAYS[suite])
        if name not in options.without
    ]
    for workload in LOG_SIZES if suite == "mock" else options.only or workloads.WORKLOADS:
        jobs = {
            name: mock_job(name, workload, scratch)
            if suite == "mock"
            else relay_job(RELAYS[suite][name], workload, scratch, options.scale)
            for name in names
        }
        figures[workload] = report.summary(in_turns(jobs, options.rounds))
        report.print_figures(f"{suite}, {workload}", figures[workload])
    report.print_targets(suite, figures)


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(TARGETS)} (default: all)")
    add("--rounds", type=int, default=5)
    add("--scale", type=float, default=1, help="multiply the number of relayed calls")
    add("--only", action="append", choices=workloads.WORKLOADS, help="relay only this workload")
    add("--without", action="append", default=[], metavar="NAME", help="leave a candidate out")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(TARGETS):
        parser.error(f"unknown suite: {', '.join(sorted(unknown))}")
    if not (PEERS / "ours/installed").exists():
        sys.exit("The peers are missing. Run tests/benchmarks/install.sh.")
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        for suite in options.suites or TARGETS:
            run(suite, options, scratch)


main()
