"""Suites for third-party servers pass on another machine, and catch what is planted."""

import pytest

from tests.servers.checkouts import checked, is_caught, written
from tests.servers.planted import PLANTS


@pytest.mark.parametrize("server", ["time", "sqlite", "excel"])
def test_a_suite(server, tmp_path):
    checkout = written(server, tmp_path)
    stored = "".join(file.read_text("utf-8") for file in checkout.glob("snapshots/*/*.json"))

    assert str(tmp_path) not in stored
    assert set(checked(server, checkout).values()) == {"same"}
    planted = [plant for plant in PLANTS if plant.server == server]
    assert [plant.what for plant in planted if not is_caught(plant, checkout)] == []
