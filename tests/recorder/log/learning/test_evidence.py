"""What counts as evidence. Every case is weighed twice: in memory, and in the log's tables."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recorder.log import store
from recorder.log.learning import tables
from recorder.log.learning.evidence import learned_before, ledger_of
from recorder.log.reader import Log
from recorder.overlay import Overlay
from tests.support.commands import rows
from tests.support.playbook import Playbook, tool

TABLES = ("learning_servers", "learning_sessions", "learning_answers")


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


def evidence(log, name="docs"):
    with Log(log) as opened:
        return ledger_of(opened, name)


def kept(log, name="docs"):
    with contextlib.closing(store.connect(log)) as connection:
        connection.execute("pragma synchronous = off")
        while not (progress := tables.step(connection, name)).complete:
            pass
        return progress.learned


def learned(log, name="docs"):
    assert kept(log, name) == evidence(log, name).learned
    return kept(log, name)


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


def test_another_answer_in_another_session_counts_against_it_for_good(log):
    first, _ = repeats(log), repeats(log)
    assert learned(log) == ("doc",)
    third = repeats(log, answer="the new manual")
    repeats(log)

    assert learned(log) == ()
    doc = evidence(log).tools["doc"]
    assert (doc.same, doc.different) == (5, 2)
    assert [answer.session_id for answer in doc.contradiction] == [first, third]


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


def test_a_note_is_no_evidence_but_the_answer_behind_it_is(log):
    for options in ({"policy": Overlay(deterministic=("doc",)).over()}, {"learned": ("doc",)}):
        with session(log, **options) as proxy:
            calls = [proxy.call("doc").answered("the manual") for _ in range(4)]
            assert calls[-1].outcome == "noted"
    doc = evidence(log).tools["doc"]
    assert (doc.same, doc.different) == (1 + 4, 0)


def test_what_if_gives_each_session_what_the_earlier_ones_showed(log):
    ids = [repeats(log), repeats(log), repeats(log, answer="the new manual"), repeats(log)]
    with Log(log) as opened:
        before = learned_before(opened, opened.sessions()[1:])
    assert before == {ids[1]: (), ids[2]: ("doc",), ids[3]: ()}


def test_a_deleted_session_leaves_nothing_behind(log):
    gone = repeats(log, answer="the old manual", end=False)
    repeats(log)
    repeats(log)
    repeats(log, name="other")
    assert learned(log) == learned(log, "other") == ()

    with contextlib.closing(store.connect(log)) as connection:
        connection.execute("delete from events where session_id = ?", [gone])
        connection.execute("vacuum")

    assert gone.encode() not in log.read_bytes()
    assert {row for t in TABLES for row in rows(log, f"select server from {t}")} == {("other",)}
    assert learned(log) == ("doc",)


def test_the_place_in_the_log_survives_renumbering(log):
    gone = [repeats(log, name="other") for _ in range(3)]
    repeats(log)
    assert learned(log) == ()

    with contextlib.closing(store.connect(log)) as connection:
        connection.execute("delete from events where session_id in (?, ?, ?)", gone)
        connection.execute("update events set rowid = rowid - (select min(rowid) - 1 from events)")

    assert learned(log) == ()
    repeats(log)
    assert learned(log) == ("doc",)


def test_a_log_that_is_caught_up_is_not_written_to(log):
    repeats(log)
    repeats(log, end=False)
    kept(log)
    before = log.read_bytes()
    assert kept(log) == ("doc",)
    assert log.read_bytes() == before


MOVES = st.tuples(
    st.sampled_from(["ask", "ask", "answer", "answer", "fail", "cancel", "weigh"]),
    st.integers(0, 1),
    st.integers(1, 3),
    st.sampled_from("aaab"),
)


@settings(max_examples=60)
@given(st.lists(MOVES, min_size=20, max_size=50), st.sampled_from([1, 3, 100]))
def test_the_tables_agree_with_one_reading_wherever_the_steps_fall(tmp_path_factory, moves, events):
    log = tmp_path_factory.mktemp("log") / "session.db"
    proxies = [Playbook(), Playbook()]
    with (
        contextlib.closing(store.connect(log, create=True)) as connection,
        pytest.MonkeyPatch.context() as patch,
    ):
        connection.execute("pragma synchronous = off")
        patch.setattr(tables, "STEP_BYTES", events * 2048)
        for move, which, rpc_id, text in [*moves, ("weigh", 0, 0, "")]:
            proxy = proxies[which]
            if move == "ask":
                proxy.call("doc", _id=rpc_id, page=text)
            elif move == "cancel":
                proxy.client_sends(method="notifications/cancelled", params={"requestId": rpc_id})
            elif move == "weigh":
                store.append(connection, [(each.session.id, each.log) for each in proxies])
                tables.step(connection, "docs")
            else:
                proxy.server_replies(rpc_id, {"content": [], "isError": move == "fail"})
        kept(log)

    whole = evidence(log).tools.get("doc")
    stored = "select json_extract(tools, '$.doc.same') from learning_servers"
    assert rows(log, stored) == [(whole and whole.same,)]
