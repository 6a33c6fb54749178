"""Whatever the example server passes of the official suite, its recording passes without it."""

import pytest

from tests.interop import conformance, peers


@pytest.mark.parametrize("revision", conformance.REVISIONS)
def test_every_check_that_passes_directly_passes_against_the_mock(revision, tmp_path):
    direct = conformance.direct(revision, tmp_path)
    _, log = conformance.recorded(revision, tmp_path)
    misses = tmp_path / "misses"
    mock = [*peers.REPLAY, "serve", log, "--misses", misses, "--listen", conformance.url("{port}")]

    with peers.listening(mock) as port:
        replayed = conformance.run(port, revision, tmp_path / "replayed")

    assert conformance.passed(direct).total() == conformance.PASSING_DIRECTLY[revision]
    assert conformance.lost(direct, replayed) == {}
    assert misses.read_text() == ""
