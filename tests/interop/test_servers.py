"""Suites for third-party servers pass on another machine, and catch what is planted."""

import pytest

from replay.api import snapshot
from tests.servers.checkouts import checked, is_caught, written
from tests.servers.planted import PEERS, PLANTS
from tests.support.commands import RECORDER, Peer


@pytest.mark.parametrize("server", ["time", "sqlite", "excel"])
def test_a_suite(server, tmp_path):
    checkout = written(server, tmp_path)
    stored = "".join(file.read_text("utf-8") for file in checkout.glob("snapshots/*/*.json"))

    assert str(tmp_path) not in stored
    assert set(checked(server, checkout).values()) == {"same"}
    planted = [plant for plant in PLANTS if plant.server == server]
    assert [plant.what for plant in planted if not is_caught(plant, checkout)] == []


def test_a_recording_verifies_in_another_checkout_and_names_no_user(tmp_path):
    ada, bob = (tmp_path / name / "project" for name in ("ada", "bob"))
    server = [PEERS / "excel/bin/excel-mcp-server", "stdio", "--allow-dir", "."]
    for folder in ada, bob:
        folder.mkdir(parents=True)
    with Peer(*RECORDER, "--db", log := tmp_path / "a.db", "--", *server, cwd=ada) as client:
        info = {"name": "test", "version": "1"}
        client.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=info)
        client.call("create_workbook", path=str(ada / "shop.xlsx"))
        client.call("describe_workbook", path=str(ada / "shop.xlsx"))
        client.call("describe_workbook", path=str(ada / "notes.txt"))
    snapshot(log, folder=tmp_path, update=True)

    report = snapshot(log, server, cwd=bob, folder=tmp_path, allow=["create_*"], strict=True)

    assert report.ok and (bob / "shop.xlsx").exists(), str(report)
    assert not any("ada" in file.read_text("utf-8") for file in tmp_path.glob("a/*workbook*"))
