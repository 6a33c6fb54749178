"""The long version of the corruptions in `tests/recorder/log/test_damage.py`."""

import os

import pytest

from tests.support.corruption import check_journal_corruptions, check_log_corruptions

pytestmark = [
    pytest.mark.timeout(900),
    pytest.mark.skipif(not os.environ.get("STRESS"), reason="`make stress` runs it"),
]


def test_a_thousand_corruptions_of_a_log(log):
    check_log_corruptions(log, 1000)


def test_a_thousand_corruptions_of_a_journal(log):
    check_journal_corruptions(log, 1000)
