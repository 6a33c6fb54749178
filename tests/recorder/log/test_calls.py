"""Events become calls, each with the client's view and the server's."""

import random
import tracemalloc

import pytest

from recorder.core.events import Event, Exit, Head
from recorder.errors import UserError
from recorder.log.call_pairing import MAX_CANCELLED, CallPairing, pair_calls
from recorder.log.reader import Log
from recorder.protocol import wire
from replay.calls import read_calls
from tests.support.playbook import Playbook, text_result, tool


def tool_calls(proxy):
    calls = pair_calls(proxy.stored(), everything=True)
    return sorted((call for call in calls if call.number), key=lambda call: call.number)


def text(call, event):
    return wire.texts(call.read(event).result())[-1]


def test_a_call_that_no_rule_touches_looks_the_same_from_both_sides():
    proxy = Playbook()
    proxy.call("read", path="a").server_answers("text")

    (call,) = tool_calls(proxy)

    assert call.server_request is call.request and call.server_answer is call.answer
    assert (call.ending, call.outcome, call.arguments) == ("answered", "answered", {"path": "a"})


def test_a_noted_call_keeps_what_the_server_said():
    proxy = Playbook()
    proxy.lists(tool("doc", deterministic=True))
    for name in "doc", "doc", "write", "doc":
        proxy.call(name).server_answers("the manual")

    third = tool_calls(proxy)[-1]

    assert third.outcome == "noted" and third.answer.source == "proxy"
    assert text(third, third.server_answer) == "the manual"


def test_a_crash_fails_every_open_call():
    proxy = Playbook()
    proxy.call("a")
    proxy.call("b")
    proxy.tell("exit", "server", Exit(3))

    seen = [(call.ending, call.outcome, call.failure.kind) for call in tool_calls(proxy)]

    assert seen == [("failed", "error", "exit")] * 2


@pytest.mark.parametrize(("modern", "ending"), [(True, "cancelled"), (False, "answered")])
def test_only_a_modern_client_cancels_by_closing_its_stream(modern, ending):
    proxy = Playbook(modern=modern, transport="http")
    proxy.tell("http", "client", Head({"accept": "*/*"}, "POST"), exchange=1)
    request = proxy.call("slow", _exchange=1)
    proxy.tell("closed", "client", exchange=1)
    proxy.server_replies(request.id, text_result("done"), exchange=2)

    (call,) = tool_calls(proxy)

    assert (call.ending, call.headers) == (ending, {"accept": "*/*"})


def test_a_request_forwarded_twice_under_other_ids_is_one_call():
    def message(seq, source, target, body, **fields):
        fields = {"method": "tools/call", "request": 1 if seq > 1 else None} | fields
        return Event(seq, 0, "message", source, body, target=target, **fields)

    def asking(rpc_id):
        return wire.request(rpc_id, "tools/call", {"name": "doc"})

    events = [
        message(1, "client", None, asking(7)),
        message(2, "proxy", "server", asking("x"), action="forwarded"),
        message(3, "server", None, wire.error("x", wire.HEADER_MISMATCH, "no")),
        message(4, "proxy", "server", asking("y"), action="forwarded"),
        message(5, "server", None, wire.response("y", {})),
        message(6, "proxy", "client", wire.response(7, {}), action="forwarded", outcome="answered"),
    ]

    (call,) = pair_calls(events, everything=True)

    assert (call.server_request.seq, call.server_answer.seq, call.answer.seq) == (4, 5, 6)
    assert not call.own_requests and not call.is_doubtful


@pytest.mark.parametrize("seed", range(20))
def test_an_answer_that_is_not_in_doubt_is_the_calls_own(seed):
    """Ids collide, calls are cancelled, and the server answers in any order."""
    rng, proxy, owed = random.Random(seed), Playbook(), []
    for number in range(60):
        owed.append((number, proxy.call("echo", _id=rng.randrange(12), number=number)))
        if rng.random() < 0.1:
            owed[-1][1].cancel()
        while owed and rng.random() < 0.6:
            asked, request = owed.pop(rng.randrange(len(owed)))
            is_cancelled = any(
                event.request == request.seq and event.source == "client" for event in proxy.log
            )
            if not is_cancelled:
                request.server_answers(str(asked))

    calls = tool_calls(proxy)

    sure = [call for call in calls if call.server_answer and not call.is_doubtful]
    assert len(calls) == 60 and len(sure) > 10
    assert [text(c, c.server_answer) for c in sure] == [str(c.arguments["number"]) for c in sure]


def test_memory_does_not_grow_with_the_calls():
    def peak(calls):
        pairing = CallPairing()
        tracemalloc.start()
        for seq in range(0, 2 * calls, 2):
            body = wire.request(seq, "tools/call", {"name": "a"})
            pairing.add(
                Event(seq, 0, "message", "client", body, None, "server", None, "tools/call")
            )
            if seq % 4:
                ending = "server", b"{}", None, "client", seq, "tools/call", "answered"
            else:
                ending = "client", b"{}", None, "server", seq, "notifications/cancelled"
            assert pairing.add(Event(seq + 1, 0, "message", *ending))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(12 * MAX_CANCELLED) < 1.3 * peak(4 * MAX_CANCELLED)


def test_answers_stay_in_the_log_until_they_are_read(tmp_path):
    proxy = Playbook()
    proxy.lists(tool("doc", read_only=True))
    for number in range(400):
        proxy.call("doc", page=number).server_answers(f"page {number}")

    with Log(proxy.save(tmp_path / "session.db")) as log:
        _listing, *calls = read_calls(log, proxy.session.id)

        assert {(call.answer.body, call.may_write) for call in calls} == {(b"", False)}
        assert [text(call, call.answer) for call in calls] == [f"page {n}" for n in range(400)]
        log.query("delete from events")
        with pytest.raises(UserError, match="has been removed"):
            calls[0].read(calls[0].answer)
