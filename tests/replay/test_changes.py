"""What-if shows the work of any rule, from its events alone."""

from recorder import rules
from recorder.core.flows import rewrite
from recorder.core.rule import Rule
from recorder.log.reader import Log
from replay.show.review import Review
from tests.support.playbook import Playbook, policy, text_result


def shout(proceed, call):
    answer = yield from proceed(call)
    text = answer.result()["content"][0]["text"]
    if text.isupper():
        return answer
    return rewrite(answer, {"result": text_result(text.upper())}, "shout", "it was too quiet")


def test_a_rule_that_the_timeline_does_not_know_is_named(log, monkeypatch):
    proxy = Playbook()
    for text in ("quiet", "LOUD", "soft"):
        proxy.call("say", text=text).server_answers(text)
    rule = Rule(name="shout", is_on=lambda policy: True, steps={"tools/call": shout})
    monkeypatch.setattr(rules, "REGISTRY", [rule, *rules.REGISTRY])

    with Log(proxy.save(log)) as opened:
        (session,) = opened.sessions()
        review = Review(opened, [session], [rules.under(session.start, policy(""))])

    assert review.reproduces
    assert "    2 calls would have been changed by shout: 1, 3" in list(review.lines())
