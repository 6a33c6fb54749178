"""A new rule is one file and one registration. Replay and what-if need no other change."""

import pytest

from recorder import rules
from recorder.core.flows import rewrite
from recorder.core.rule import Rule, in_answer
from recorder.log.reader import Log
from recorder.protocol import wire
from replay.show.review import Review
from tests.support.playbook import Playbook

LIMIT = 40
TOKEN = "ghp_" + "Zq8xK2mV9rT4bN7wL5cD3fH6jP1sA0yE4uXo"


def cap(proceed, call):
    answer = yield from proceed(call)
    result = answer.result()
    text = "".join(wire.texts(result))
    if len(text) <= LIMIT:
        return answer
    result["content"] = [wire.text_block(text[:LIMIT])]
    return rewrite(answer, {"result": result}, "cap", f"cut at {LIMIT} characters")


CAP = Rule(name="cap", is_on=lambda policy: True, steps={"tools/call": cap}, reads_live=in_answer)


@pytest.fixture
def register(monkeypatch):
    return lambda: monkeypatch.setattr(rules, "REGISTRY", [CAP, *rules.REGISTRY])


@pytest.mark.parametrize("kept", range(8, LIMIT))
def test_a_secret_that_it_cuts_in_two_stays_out_of_the_log_and_replays(kept, register, play):
    register()
    proxy = play()

    call = proxy.call("read").server_answers(f"{'.' * (LIMIT - kept - 1)} {TOKEN} and more")

    assert call.text.endswith(TOKEN[:kept])
    assert not any(TOKEN[4:8].encode() in event.body for event in proxy.log)


def test_its_other_decisions_are_checked(register):
    register()
    proxy = Playbook()
    proxy.call("read").server_answers(f"{'.' * 20} {TOKEN}")
    proxy.call("read").server_answers("x" * 100)
    proxy.check()

    proxy.log[-1].body = proxy.log[-1].body.replace(b"xx", b"x", 1)

    assert len(proxy.timeline().rerun.differences) == 1


def test_a_what_if_shows_what_it_would_have_changed(register, log):
    proxy = Playbook()
    proxy.call("read", n=1).server_answers("short")
    proxy.call("read", n=2).server_answers("x" * 440)
    register()

    with Log(proxy.save(log)) as opened:
        (session,) = opened.sessions()
        review = Review(opened, [session], [rules.under(session.start, session.start.policy)])

    assert review.reproduces
    assert (review.changes.changed, review.changes.saved_tokens) == ([1], 100)
    assert "1 call would have been changed by cap: 2" in "\n".join(review.lines())
