"""The live proxy, `replay` and `replay stats` make one judgment of the same traffic."""

import json

import pytest

from tests.support.commands import replay, replayed
from tests.support.playbook import Playbook, policy, tool

SPELLINGS = [{}, {"lang": None}, {"lang": " "}]
SECRET = "vK8qZ2mXw41bTn7c"


def stats(log):
    return json.loads(replay("stats", log, "--json").stdout)["servers"][0]["tools"][0]


@pytest.mark.parametrize(
    ("answers", "required", "repeat_of", "notes"),
    [
        ("aaa", [], [None, 0, 0], 1),
        ("abc", [], [None, None, None], 0),
        ("aaa", ["lang"], [None, None, None], 0),
    ],
)
def test_the_same_call(log, answers, required, repeat_of, notes):
    proxy = Playbook()
    proxy.lists(tool("doc", deterministic=True, required=required))

    calls = [
        proxy.call("doc", name="sql", **lang).answered(answer * 500)
        for lang, answer in zip(SPELLINGS, answers, strict=True)
    ]

    assert sum(call.outcome == "noted" for call in calls) == notes
    assert [call["repeat_of"] for call in replayed(proxy.save(log))[0]["calls"]] == repeat_of
    assert (stats(log)["repeats"], stats(log)["noted"]) == (repeat_of.count(0), notes)


def learns_a_secret_between(answers, toml):
    """The log has the secret in the first answer, and a placeholder in the later ones."""
    proxy = Playbook(policy(toml), learned=("doc",) if toml else ())
    proxy.lists(tool("doc", read_only=True))
    for text in answers:
        proxy.call("doc").server_answers(f"Quote {SECRET} {text}")
        proxy.session.learn({"API_TOKEN": SECRET})
    assert sum(SECRET.encode() in event.body for event in proxy.log) == 1
    return proxy


@pytest.mark.parametrize(("answers", "varies"), [("aaaaa", False), ("aabbb", True)])
def test_determinism(log, answers, varies):
    live = learns_a_secret_between(answers, "repeats.learn = true")
    plain = learns_a_secret_between(answers, "").save(log)

    listed = live.lists(tool("doc", read_only=True)).result["tools"][0]

    assert listed["_meta"]["recorder/deterministic"] is not varies
    assert stats(plain)["determinism"]["verdict"] == ("varies" if varies else "consistent")
