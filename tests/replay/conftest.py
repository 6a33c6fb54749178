import pytest

from replay.compare.variation import Variation


@pytest.fixture
def next_second():
    """For a server whose answers come from the clock's seconds: its second run waits for one."""


@pytest.fixture(autouse=True)
def second_run_at_once(request, monkeypatch):
    """The other servers' values are random or fixed, so the wait would only cost time."""
    if "next_second" not in request.fixturenames:
        monkeypatch.setattr(Variation, "wait", lambda _: None)
