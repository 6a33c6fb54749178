"""Measures `replay` and `replay stats` on one session of each size.

The session has 20 tools and answers of about 250 bytes. One call in twelve fails, and one in thirty
is made five times. Writing the log of a million calls takes some minutes.
"""

import argparse
import contextlib
import multiprocessing
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

from recorder.log import store
from tests.benchmarks.report import print_figures
from tests.support.commands import REPLAY
from tests.support.playbook import Playbook, text_result, tool

TOOLS = [tool(f"tool_{n}", deterministic=n % 4 == 0, read_only=n % 2 == 0) for n in range(20)]
COMMANDS = {"replay": [], "replay stats": ["stats"]}


def write_log(path, calls):
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghijklmnop", k=5)) for _ in range(3000)]
    proxy, again = Playbook(key=None), 0
    proxy.initialize()
    proxy.lists(*TOOLS)
    with contextlib.closing(store.connect(path, create=True)) as db, store.transaction(db):
        for _ in range(calls):
            if (again := again - 1) < 0:
                name, file = chance.choice(TOOLS)["name"], f"src/{chance.randrange(10**6)}.py"
                answer = text_result(" ".join(chance.choices(words, k=40)))
                if chance.randrange(12) == 0:
                    answer = text_result(f"No such file {file}", isError=True)
                again = 0 if chance.randrange(30) else 4
            if (call := proxy.call(name, path=file)).reached_server:
                call.server_returns(answer)
            store.append(db, [(proxy.session.id, proxy.log)])
            proxy.log, proxy.sent = [], []
    proxy.save(path)


def measured(command):
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    return {
        "s": time.perf_counter() - began,
        "CPU s": usage.ru_utime + usage.ru_stime,
        "peak MB": usage.ru_maxrss / 1024,
    }


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.reading", description=__doc__)
    parser.add_argument("calls", nargs="*", type=int, default=[100_000, 1_000_000])
    for calls in parser.parse_args().calls:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            log = Path(folder, "session.db")
            with multiprocessing.Pool(1) as pool:  # a child's peak memory starts at its parent's
                pool.apply(write_log, [log, calls])
            rows = {name: measured([*REPLAY, *words, log]) for name, words in COMMANDS.items()}
            print_figures(f"{calls:,} calls", rows)


if __name__ == "__main__":
    main()
