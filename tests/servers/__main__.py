"""Plants each change, and runs each unchanged server many times. Needs `install.sh all`."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.servers.checkouts import checked, is_caught, written
from tests.servers.planted import PLANTS, SERVERS

parser = argparse.ArgumentParser("python -m tests.servers", description=__doc__)
parser.add_argument("servers", nargs="*", default=SERVERS)
parser.add_argument("--runs", type=int, default=20)
options = parser.parse_args()

faults = 0
for server in options.servers:
    with tempfile.TemporaryDirectory() as scratch:
        checkout = written(server, Path(scratch))
        for plant in (each for each in PLANTS if each.server == server):
            caught = is_caught(plant, checkout)
            faults += not caught
            print(f"{'caught' if caught else 'MISSED'}  {server}: {plant.what}", flush=True)
        runs = [checked(server, checkout) for _ in range(options.runs)]
        failed = [run for run in runs if set(run.values()) != {"same"}]
        faults += len(failed)
        print(f"{len(failed)} of {len(runs)} runs of {server} failed falsely", *failed, flush=True)
sys.exit(bool(faults))
