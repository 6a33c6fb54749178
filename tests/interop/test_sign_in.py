"""The official suite's core `auth/*` scenarios, through the installed `recorder --url`."""

import json
import subprocess
import sys

import pytest

from tests.interop import peers
from tests.support.browser import BROWSER

SCENARIOS = """
    metadata-default metadata-var1 metadata-var2 metadata-var3 basic-cimd pre-registration
    scope-from-www-authenticate scope-from-scopes-supported scope-omitted-when-undefined
    scope-step-up scope-retry-limit
    token-endpoint-auth-basic token-endpoint-auth-post token-endpoint-auth-none
    2025-03-26-oauth-metadata-backcompat 2025-03-26-oauth-endpoint-fallback
    resource-mismatch offline-access-scope offline-access-not-supported
    authorization-server-migration metadata-issuer-mismatch
    iss-supported iss-not-advertised iss-supported-missing iss-wrong-issuer iss-unexpected
    iss-normalized
""".split()  # noqa: SIM905


def test_these_are_all_of_the_core_scenarios():
    listed = subprocess.check_output([*peers.conformance(), "list", "--client"], text=True)

    core = [line for line in listed.splitlines() if "auth/" in line and "extension" not in line]

    assert sorted(line.split()[1] for line in core) == sorted(f"auth/{s}" for s in SCENARIOS)
    assert len(SCENARIOS) == 27


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_passes(scenario, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER", BROWSER)
    client = f"{sys.executable} -I -S {peers.HERE / 'clients/signing_in.py'}"
    options = ["--command", client, "--scenario", f"auth/{scenario}", "--timeout", "60000"]

    done = subprocess.run(
        [*peers.conformance(), "client", *options, "-o", tmp_path], capture_output=True, text=True
    )

    (report,) = tmp_path.rglob("checks.json")
    statuses = {check["status"] for check in json.loads(report.read_bytes())}
    assert statuses - {"INFO"} == {"SUCCESS"}, done.stderr
    assert done.returncode == 0, done.stderr
