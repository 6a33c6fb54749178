import gc
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support import forked  # noqa: E402
from tests.support.playbook import Playbook, policy  # noqa: E402
from tests.support.spec import ABSENT, SPEC  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

if sys.platform == "win32":
    import _winapi

    vars(_winapi).pop("CopyFile2", None)  # it crashes Wine 8, and shutil copies without it


def pytest_terminal_summary(terminalreporter):
    if not SPEC.is_dir():
        terminalreporter.write_line(ABSENT, yellow=True)


def pytest_collection_finish():
    gc.freeze()  # modules and tests are never garbage, and each collection would walk them


def pytest_runtest_setup(item):
    if sys.platform == "win32" and (mark := item.get_closest_marker("posix")):
        pytest.skip(f"needs {mark.args[0]}")


@pytest.fixture(autouse=True, scope="session")
def quick_commands():
    if forked.IS_POSSIBLE:
        forked.start()


@pytest.fixture(scope="session")
def state_folders(tmp_path_factory):
    return tmp_path_factory.mktemp("states")


@pytest.fixture(autouse=True)
def private_state(state_folders, monkeypatch):
    """Keep every test away from the real default log and redaction key."""
    folder = Path(tempfile.mkdtemp(dir=state_folders))  # `mktemp` lists every earlier folder
    monkeypatch.setenv("RECORDER_HOME", str(folder))
    monkeypatch.delenv("RECORDER_DB", raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # tests start many processes
    monkeypatch.delenv("PYTHONUTF8", raising=False)  # under Wine, only the tests have it
    return folder


@pytest.fixture
def play():
    """Makes playbooks. Afterwards each must replay, and the proxy's messages must be valid."""
    played = []

    def new(toml="", **options):
        played.append(Playbook(policy(toml), **options))
        return played[-1]

    yield new
    for playbook in played:
        playbook.check()
        if SPEC.is_dir():
            playbook.check_against_the_specification()


@pytest.fixture(params=[False, True], ids=["legacy", "modern"])
def modern(request):
    return request.param


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "session.db"
