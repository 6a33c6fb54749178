import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    """Keep every test away from the real default log and redaction key."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("RECORDER_HOME", str(folder))
    monkeypatch.delenv("RECORDER_DB", raising=False)
    return folder
