import contextlib

import pytest

from recorder.log.reader import Log
from replay.mock import Mock
from tests.support.mocking import Client


@pytest.fixture
def serve(tmp_path):
    """`serve(*playbooks)` saves them in one log, and gives a function that connects a client."""
    with contextlib.ExitStack() as stack:

        def serve(*playbooks, **options):
            for playbook in playbooks:
                playbook.save(tmp_path / "session.db")
            log = stack.enter_context(Log(tmp_path / "session.db"))
            mock = Mock(log, log.sessions(), **options)
            return lambda **profile: Client(mock, **profile)

        yield serve
