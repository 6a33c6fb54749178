"""Inputs of the kinds that fuzzing tries, and those that once got through."""

import json
import random

import pytest

from recorder.errors import UserError
from replay.exporters.jsonl import lines
from tests.fuzz.importers import one_input, sessions_in
from tests.support import transcripts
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


def places(value):
    """Each container within a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize(
    "write",
    ["claude_lines", "codex_lines", "gemini_lines", "anthropic", "responses", "pydantic_ai"],
)
def test_a_transcript_with_an_odd_value_anywhere_is_read_or_refused(write):
    script = ["Read.", [transcripts.Use("a", "read", {"path": "a"}, "Text")]]
    whole, choose = json.dumps(list(getattr(transcripts, write)(script))), random.Random(1).choice
    odd = [None, 7, -1.5, True, "", "\ud800", [], [7], {}, {"a": []}, "0001-01-01T00:00:00+09:00"]
    for index in range(len(list(places(json.loads(whole))))):
        values = json.loads(whole)
        container, key = list(places(values))[index]
        container[key] = choose(odd)
        one_input("\n".join(map(json.dumps, values)).encode())
