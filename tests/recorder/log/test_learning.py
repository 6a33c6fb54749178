"""What counts as evidence that a tool is deterministic, and how much of a log is read for it."""

import contextlib
import shutil
from pathlib import Path

import pytest

from recorder.log import learning
from recorder.log.learning import RecentCalls
from recorder.log.reader import Log
from recorder.overlay import Overlay
from replay.stats.census import Census, SessionCounts
from tests.support.commands import replayed, rows
from tests.support.playbook import Playbook, tool


@contextlib.contextmanager
def session(log, read_only=True, end=True, **options):
    proxy = Playbook(**options)
    proxy.lists(tool("doc", read_only=read_only))
    yield proxy
    proxy.save(log, end)


def repeats(log, answer="the manual", page="sql", **options):
    with session(log, **options) as proxy:
        for _ in range(2):
            proxy.call("doc", page=page).server_answers(answer)
    return proxy.session.id


def evidence(log):
    census = Census("docs")
    with Log(log) as opened:
        for each in opened.sessions():
            census.add(SessionCounts.of(each.start.id, opened.events(each.start.id)))
    return census.figures(lambda: learned(log)).tools[0].determinism


def learned(log, name="docs"):
    with Log(log) as opened:
        return RecentCalls(opened.connection).learned(name)


def test_repeats_in_two_sessions_teach_a_tool_and_in_one_do_not(log):
    repeats(log, page="sql")
    assert learned(log) == ()
    repeats(log, page="kafka")
    assert learned(log) == ("doc",)


def test_a_question_may_be_repeated_by_the_next_session_in_another_spelling(log):
    with session(log) as proxy:
        proxy.call("doc", page="sql", size=1).server_answers("the manual", _meta={"took": 3})
    with session(log) as proxy:
        proxy.call("doc", size=1.0, page="sql").server_answers("the manual", _meta={"took": 4})
    assert learned(log) == ("doc",)


def test_questions_asked_once_are_no_evidence(log):
    for page in ("sql", "kafka", "http"):
        with session(log) as proxy:
            proxy.call("doc", page=page).server_answers("the manual")
    assert learned(log) == ()


def test_the_newest_listing_must_say_read_only(log):
    repeats(log)
    repeats(log)
    assert learned(log) == ("doc",)
    repeats(log, read_only=False)
    assert learned(log) == ()


def test_another_server_is_no_evidence_for_or_against(log):
    repeats(log)
    repeats(log, answer="another manual", name="other")
    assert learned(log) == ()
    repeats(log)
    assert (learned(log), learned(log, "other")) == (("doc",), ())


def test_another_answer_in_another_session_counts_against_it(log):
    first, _ = repeats(log), repeats(log)
    assert learned(log) == ("doc",)
    third = repeats(log, answer="the new manual")
    repeats(log)

    assert learned(log) == ()
    doc = evidence(log)
    assert (doc.same, doc.different) == (5, 2)
    assert [place.session for place in doc.contradiction] == [first, third]


def test_another_answer_within_a_session_counts_against_it(log):
    repeats(log)
    repeats(log)
    with session(log) as proxy:
        proxy.call("doc", page="news").server_answers("Monday")
        proxy.call("doc", page="news").server_answers("Tuesday")
    assert learned(log) == ()


def fails(proxy, text):
    proxy.call("doc", page="sql").server_fails(text)


def is_cancelled(proxy, text):
    proxy.call("doc", page="sql").cancel().server_answers(text)


def shares_its_id(proxy, text):
    for call in [proxy.call("doc", _id=7, page=page) for page in ("sql", "kafka")]:
        call.server_answers(text)


def needs_input(proxy, text):
    proxy.call("doc", page="sql").server_answers(text, resultType="input_required")


@pytest.mark.parametrize("mishap", [fails, is_cancelled, shares_its_id, needs_input])
def test_an_unsure_answer_is_no_evidence_either_way(log, mishap):
    repeats(log)
    with session(log) as proxy:
        mishap(proxy, "the manual")
        mishap(proxy, "the manual")
        mishap(proxy, "something else")
    assert learned(log) == ()
    repeats(log)
    assert learned(log) == ("doc",)


def test_the_answer_behind_a_note_is_evidence(log):
    for options in ({"policy": Overlay(deterministic=("doc",)).over()}, {"learned": ("doc",)}):
        with session(log, **options) as proxy:
            calls = [proxy.call("doc").answered("the manual") for _ in range(4)]
            assert calls[-1].outcome == "noted"
    doc = evidence(log)
    assert (doc.same, doc.different) == (3 + 4, 0)


def test_what_if_gives_each_session_what_the_earlier_ones_showed(log):
    for answer in ["the manual"] * 3 + ["the new manual"] * 2:
        with session(log) as proxy:
            for _ in range(3):
                proxy.call("doc").server_answers(answer)

    changed = [each["what_if"]["changed"] for each in replayed(log, "--learn")]

    assert changed == [[], [], [2], [2], []]


def test_a_contradiction_is_forgotten_once_enough_calls_have_followed(log, monkeypatch):
    monkeypatch.setattr(learning, "BUDGET", 40 * learning.EVENT_COST)
    repeats(log, answer="the old manual")
    repeats(log)
    repeats(log)
    assert learned(log) == ()
    for _ in range(4):
        repeats(log)
    assert learned(log) == ("doc",)
    assert evidence(log).verdict == "varies", "stats reads every session"


def test_stats_promises_only_what_learn_would_do(log, monkeypatch):
    monkeypatch.setattr(learning, "BUDGET", 40 * learning.EVENT_COST)
    repeats(log)
    repeats(log)
    assert evidence(log).verdict == "learned"
    for _ in range(12):
        with session(log):
            pass
    assert (learned(log), evidence(log).verdict) == ((), "consistent")


def test_a_long_session_leaves_room_for_others(log, monkeypatch):
    monkeypatch.setattr(learning, "BUDGET", 40 * learning.EVENT_COST)
    for _ in range(2):
        with session(log) as proxy:
            for _ in range(100):
                proxy.call("doc").server_answers("the manual")
    assert learned(log) == ("doc",)


def test_the_work_does_not_grow_with_the_log(log, monkeypatch):
    def steps():
        ticks = []
        with Log(log) as opened:
            opened.connection.set_progress_handler(lambda: ticks.append(1), 1)
            assert RecentCalls(opened.connection).learned("docs") == ("doc",)
        return len(ticks)

    def grow(calls):
        for name in ("docs", "other") * 8:
            with session(log, name=name) as proxy:
                for _ in range(calls):
                    proxy.call("doc").server_answers("the manual")

    monkeypatch.setattr(learning, "BUDGET", 8 * learning.EVENT_COST * 2)
    grow(calls=3)
    grow(calls=3)
    before = steps()
    grow(calls=50)
    assert steps() == before


def test_learning_writes_nothing(log):
    repeats(log)
    repeats(log, end=False)
    before = log.read_bytes()
    assert learned(log) == ("doc",)
    assert log.read_bytes() == before


def test_an_old_log_loses_its_learning_tables_and_still_takes_deletions(log):
    shutil.copy(Path(__file__).parents[2] / "logs/format-1.db", log)
    with Log(log) as opened:
        opened.connection.execute("delete from events")
    assert rows(log, "select name from sqlite_master where name glob 'learning*'") == []
