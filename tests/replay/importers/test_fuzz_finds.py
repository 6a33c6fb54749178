"""Inputs of the kinds that fuzzing tries, and those that once got through."""

import json

import pytest

from recorder.errors import UserError
from replay.exporters.jsonl import lines
from tests.fuzz.importers import one_input, sessions_in
from tests.support.exchange import chat, mcp_cassette, mcp_recorder
from tests.support.playbook import Playbook


def test_a_proxys_request_that_went_nowhere_is_refused():
    proxy = Playbook()
    proxy.call("doc")
    start, call = lines(proxy.session.id, proxy.log)

    with pytest.raises(UserError, match="line 2: A message from the proxy has a `target`"):
        sessions_in(start + call.replace(b'"client","target":"server"', b'"proxy"'))


@pytest.mark.parametrize("sample", [chat, mcp_cassette, mcp_recorder])
def test_a_file_that_is_cut_short_anywhere_is_refused(sample):
    whole = json.dumps(sample(), indent=1).encode()

    one_input(whole)
    for end in range(len(whole) - 7, 0, -7):
        with pytest.raises(UserError, match="Not valid JSON"):
            sessions_in(whole[:end])


@pytest.mark.parametrize(
    "data",
    [b"[" * 100_000, b"SQLite format 3\0", b"[" + b"9" * 5000 + b"]", "[]".encode("utf-16")],
    ids=["deep", "no database", "long number", "UTF-16"],
)
def test_a_file_that_parsers_choke_on_is_refused(data):
    with pytest.raises(UserError):
        sessions_in(data)
