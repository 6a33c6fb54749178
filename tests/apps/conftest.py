import threading
from pathlib import Path

import psutil
import pytest

pytest.register_assert_rewrite("tests.apps.desk")

from tests.apps.desk import Desk  # noqa: E402
from tests.apps.model import ScriptedModel  # noqa: E402


def pytest_collection_modifyitems(items):
    """A test of apps that were not chosen is left out, rather than shown as skipped."""
    here = Path(__file__).parent
    items[:] = [
        i for i in items if i.path.parent != here or isinstance(i.callspec.params["app"], type)
    ]


@pytest.fixture
def model():
    with ScriptedModel() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def app(request, tmp_path, model):
    networks = [name for name, state in psutil.net_if_stats().items() if state.isup]
    assert networks == ["lo"], "These apps may have no network but loopback: run `make apps`."
    return request.param(tmp_path, model.url)


@pytest.fixture
def desk(app):
    return Desk(app)
