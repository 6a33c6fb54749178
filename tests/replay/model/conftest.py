import pytest

from replay.model import endpoint
from tests.support.chat import scripted_chat
from tests.support.playbook import Playbook, tool


@pytest.fixture
def chat(monkeypatch):
    monkeypatch.delenv(endpoint.KEY_VARIABLE, raising=False)
    monkeypatch.setattr(endpoint, "RETRY_SECONDS", (0, 0, 0))
    with scripted_chat() as scripted:
        yield scripted


@pytest.fixture
def log(tmp_path):
    """A recording of a deterministic tool, and of one that fails."""
    proxy = Playbook()
    proxy.initialize()
    proxy.lists(tool("doc", deterministic=True, description="A page."), tool("files.read"))
    proxy.call("doc", page="sql").server_answers("the manual")
    proxy.call("files.read").server_fails("no such file")
    return proxy.save(tmp_path / "session.db")
