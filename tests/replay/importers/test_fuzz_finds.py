"""Inputs of the kinds that fuzzing tries, and those that once got through."""

import json

import pytest

from replay.exporters.jsonl import lines
from tests.fuzz.importers import one_input
from tests.support.exchange import chat, mcp_cassette, mcp_recorder
from tests.support.playbook import Playbook


def test_a_proxys_request_that_went_nowhere():
    proxy = Playbook()
    proxy.call("doc")
    start, call = lines(proxy.session.id, proxy.log)

    one_input(start + call.replace(b'"client","target":"server"', b'"proxy"'))


@pytest.mark.parametrize("sample", [chat, mcp_cassette, mcp_recorder])
def test_a_file_that_is_cut_short_anywhere(sample):
    whole = json.dumps(sample(), indent=1).encode()

    for end in range(len(whole), 0, -7):
        one_input(whole[:end])


@pytest.mark.parametrize(
    "data",
    [b"[" * 100_000, b"SQLite format 3\0", b"[" + b"9" * 5000 + b"]", "[]".encode("utf-16")],
    ids=["deep", "no database", "long number", "UTF-16"],
)
def test_a_file_that_parsers_choke_on(data):
    one_input(data)
