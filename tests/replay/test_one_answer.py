"""Where a recording can be read in two ways, every command reads it in the same one."""

import json

import pytest

from recorder.log.call_pairing import pair_calls
from recorder.log.choice import Choice
from recorder.log.learning import observe
from recorder.log.reader import Log
from replay.compare.secrets import Secrets
from replay.compare.transcripts import read_transcripts
from replay.exporters.spans import spans
from replay.mock import Mock
from replay.report import runs
from replay.report.bodies import Bodies
from tests.support.commands import replay, replayed
from tests.support.mocking import Client
from tests.support.playbook import Playbook, tool

ELICITS = {"elicitation": {}}
QUESTION = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}


@pytest.fixture
def proxy():
    proxy = Playbook(capabilities=ELICITS)
    proxy.initialize()
    proxy.lists(tool("a", read_only=True), tool("b", read_only=True))
    return proxy


def steps(log, side):
    """The tool calls as verify (the server's side) or diff (the client's) has them."""
    (transcript,) = read_transcripts(log.path, Choice(), side, Secrets())
    return [step for step in transcript.steps if step.is_call]


def test_a_servers_request_during_two_calls_is_the_newer_ones(proxy, tmp_path):
    a, b = proxy.call("a"), proxy.call("b")
    proxy.server_sends(id="q", method="elicitation/create", params=QUESTION)
    proxy.client_sends(id="q", result={"action": "accept", "content": {}})
    a.server_answers("of a")
    b.server_answers("of b")

    with Log(proxy.save(tmp_path / "session.db")) as log:
        client = Client(Mock(log, log.sessions()), capabilities=ELICITS)
        assert client.text("a") == "of a"
        (asked,) = client.request("tools/call", name="b")
        assert asked["method"] == "elicitation/create"

        # It is only a guess, so verify can reply to it in either call, and holds neither to it.
        for step in steps(log, "server"):
            assert step.overlapped
            assert [request.method for request in step.server_requests] == ["elicitation/create"]

    a, b = (call for call in pair_calls(proxy.stored(), everything=True) if call.number)
    assert (len(a.during), len(b.during)) == (0, 1)
    assert a.maybe_during == b.during


def test_a_late_answer_to_a_cancelled_call_is_not_its_answer(proxy, tmp_path):
    proxy.call("a").cancel().server_answers("too late")

    with Log(proxy.save(tmp_path / "session.db")) as log:
        (session,) = log.sessions()
        assert Client(Mock(log, [session])).request("tools/call", name="a") == []
        for side in "client", "server":
            assert [step.answer for step in steps(log, side)] == [None]
        *_, span = spans(log, *log.runs(), 0, bodies=True)
        assert span.attributes["error.type"] == "cancelled"
        assert runs.page_run(log, *log.runs(), Bodies()).entries[-1].outcome == "unanswered"

    assert [call["outcome"] for call in replayed(log.path)[0]["calls"]] == ["unanswered"]
    (server,) = json.loads(replay("stats", log.path, "--json").stdout)["servers"]
    assert server["unanswered"] == 1
    (call,) = [call for call in pair_calls(proxy.stored()) if call.number]
    assert observe(call, call.key, session.start.id) is None
    assert b"too late" in call.late_answer.body
