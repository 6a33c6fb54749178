"""Run the official conformance suite against a URL, and compare runs check by check.

The suite's exit status ignores the scenarios that it does not score, so it is not used.
"""

import json
import re
import subprocess
from collections import Counter
from typing import NamedTuple

from tests.interop import peers

REVISIONS = [peers.LEGACY, peers.MODERN]
PASSING_DIRECTLY = {peers.LEGACY: 84, peers.MODERN: 169}


class Check(NamedTuple):
    scenario: str
    id: str
    status: str
    error: str | None


def url(port):
    return f"http://127.0.0.1:{port}/mcp"


def run(port, revision, folder):
    """Every check of the suite, against the server on this port. Its reports go into `folder`."""
    options = ["--url", url(port), "--requirements", revision, "-o", str(folder)]
    subprocess.run([*peers.conformance(), "server", *options], capture_output=True, timeout=150)
    return [
        Check(scenario(report), check["id"], check["status"], check.get("errorMessage"))
        for report in sorted(folder.rglob("checks.json"))
        for check in json.loads(report.read_text(encoding="utf-8"))
    ]


def scenario(report):
    return re.sub(r"-\d{4}-\d\d-\d\dT.*", "", report.parent.name)


def direct(revision, folder):
    with peers.listening(peers.example("http")) as port:
        return run(port, revision, folder / "direct")


def recorded(revision, folder, *options):
    """The checks through `recorder`, and the log. Both programs have ended by then."""
    log = folder / "conformance.db"
    with peers.listening(peers.example("http")) as server:
        proxy = [*peers.RECORDER, "--db", log, "--url", url(server), "--listen", url("{port}")]
        with peers.listening([*proxy, *options]) as port:
            return run(port, revision, folder / "recorded"), log


def passed(checks):
    return Counter((check.scenario, check.id) for check in checks if check.status == "SUCCESS")


def lost(before, after):
    """The checks that passed before and no longer do, each with what became of it."""
    errors = {(c.scenario, c.id): c.error or c.status for c in after if c.status != "SUCCESS"}
    return {key: errors.get(key, "not run") for key in passed(before) - passed(after)}
