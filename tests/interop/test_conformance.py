"""Whatever the example server passes of the official suite, it passes through the proxy."""

import pytest

from tests.interop import conformance


@pytest.mark.parametrize("revision", conformance.REVISIONS)
def test_every_check_that_passes_directly_passes_through_the_proxy(revision, tmp_path):
    direct = conformance.direct(revision, tmp_path)

    proxied, _ = conformance.recorded(revision, tmp_path)
    warned, _ = conformance.recorded(revision, tmp_path / "warned", "--warn-loops")

    assert conformance.passed(direct).total() == conformance.PASSING_DIRECTLY[revision]
    assert conformance.lost(direct, proxied) == conformance.lost(direct, warned) == {}
