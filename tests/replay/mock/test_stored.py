"""A large log keeps its index, and a later mock loads it."""

import pytest

from recorder.log.reader import Log
from replay.mock import Mock, recording, stored
from tests.support.mocking import Client
from tests.support.playbook import Playbook, tool


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "_FEW_EVENTS", 0)
    proxy = Playbook()
    proxy.initialize()
    proxy.lists(tool("stock", read_only=True), tool("sell"))
    for number in range(40):
        proxy.call("stock", shelf=number).server_answers(f"shelf {number}")
    proxy.call("sell").server_answers("sold")
    proxy.call("stock", shelf=0).server_answers("empty")
    return proxy.save(tmp_path / "a.db")


def conversation(log, **options):
    with Log(log) as opened:
        client = Client(Mock(opened, opened.sessions(), **options))
        shelves = [client.text("stock", shelf=number) for number in (*range(40), 7, 0)]
        after = [client.text("sell"), client.text("stock", shelf=0)]
        return [*shelves, *after, client.miss("stock", aisle=1, shelf=41)]


def test_a_later_mock_gives_the_same_answers_without_a_pass_over_the_calls(log, monkeypatch):
    first = conversation(log)
    monkeypatch.delattr(recording, "_noting_gaps")  # which only such a pass uses

    assert conversation(log) == first
    assert first[39:44] == ["shelf 39", "shelf 7", "shelf 0", "sold", "empty"]


@pytest.mark.parametrize("shelf", [0, 3], ids=["two answers", "one answer"])
def test_a_first_call_decodes_no_other_call(log, monkeypatch, shelf):
    conversation(log)
    decoded, decode = [], stored._decode_rows
    monkeypatch.setattr(stored, "_decode_rows", lambda rows: decoded.append(rows) or decode(rows))

    with Log(log) as opened:
        assert (
            Client(Mock(opened, opened.sessions())).text("stock", shelf=shelf) == f"shelf {shelf}"
        )
    assert len(decoded) <= 2  # and the client's `notifications/initialized`


def test_other_ignored_paths_have_an_index_of_their_own(log):
    conversation(log)

    with Log(log) as opened:
        client = Client(Mock(opened, opened.sessions(), ignore=["stock:arguments.shelf"]))
        assert client.text("stock", shelf=3) == "shelf 3"


def test_a_log_in_a_work_tree_stays_as_it_is(log):
    (log.parent / ".git").mkdir()
    before = log.read_bytes()

    assert conversation(log)[3] == "shelf 3"
    assert log.read_bytes() == before
