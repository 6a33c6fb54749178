"""Write a suite's snapshots as its author, and check them as somebody else."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from tests.servers.planted import PEERS
from tests.support import shop
from tests.support.commands import REPLAY

NOT_NOW = time.strftime("%H:30", time.gmtime(time.time() + (9 + 12) * 3600))
"""Half a day from the time in Tokyo. Any fixed time would be the time of the run once a day."""


def written(server, scratch):
    """Ada's checkout, with its snapshots."""
    checkout = shutil.copytree(Path(__file__).with_name("suites"), scratch / "ada" / "project")
    statuses = _snapshot(server, checkout, {"TZ": "Europe/Berlin"}, "--update")
    assert set(statuses.values()) == {"written"}, statuses
    return checkout


def checked(server, checkout, plant=None):
    """The status of each check, in another folder, home and time zone, and under another key."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        copy = shutil.copytree(checkout, scratch / "bob" / "work" / "copy")
        changed = plant.environment(scratch / "changed") if plant else {}
        return _snapshot(server, copy, {"TZ": "Pacific/Auckland", **changed})


def is_caught(plant, checkout):
    return checked(plant.server, checkout, plant)[plant.caught_by] in ("changed", "failed")


def _snapshot(server, checkout, variables, *options):
    home = checkout.parent
    environment = os.environ | {"HOME": str(home), "RECORDER_HOME": str(home / ".recorder")}
    environment |= {"NOT_NOW": NOT_NOW}
    environment |= {"PEERS": str(PEERS), "SHOP": shop.__file__, "PLANTED": "nothing", **variables}
    command = [*REPLAY, "snapshot", f"{server}.yaml", "--json", "--timeout", "120", *options]
    done = subprocess.run(command, cwd=checkout, env=environment, capture_output=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return {check["name"]: check["status"] for check in json.loads(done.stdout)["checks"]}
