"""Measures this checkout beside its peers and its last release, and prints one table of ratios.

Run tests/benchmarks/install.sh first. Set BENCH_STDERR=1 to see the candidates' stderr, and TMPDIR
to choose the disk. docs/performance.md has the method.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks import commands, relays
from tests.benchmarks.session import PEERS
from tests.benchmarks.table import print_rows

PARTS = {
    "stdio": relays.stdio,
    "bare": relays.bare,
    "http": relays.http,
    "month": commands.month,
    "session": commands.long_session,
    "mock": relays.mock,
    "tests": commands.regression_tests,
}


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5, help="for stdio, bare, http and mock")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part: {', '.join(sorted(unknown))}")
    if not (PEERS / "release/installed").exists():
        sys.exit("The peers are missing. Run tests/benchmarks/install.sh.")
    rows = []
    for name in options.parts or PARTS:
        began = time.perf_counter()
        with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
            rows += PARTS[name](Path(scratch), options.rounds)
        print(f"Measured {name} in {time.perf_counter() - began:.0f} s", file=sys.stderr)
    print_rows(rows)


main()
