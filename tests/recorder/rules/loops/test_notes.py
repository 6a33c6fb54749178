import json

import pytest

from recorder.rules.loops.counts import Counts
from tests.support.playbook import Playbook, text_result, tool

MANUAL = "m" * 17_073
DOC = tool("doc", deterministic=True)


@pytest.fixture
def proxy(play, modern):
    proxy = play("repeats.single_client = true", modern=modern)
    proxy.lists(DOC, tool("status", read_only=True), tool("write"))
    return proxy


def ask(proxy, times=1, answer=MANUAL, **options):
    """Ask `doc` one question again and again, and return the last call."""
    return [proxy.call("doc", name="sql", **options).answered(answer) for _ in range(times)][-1]


def test_sixteen_identical_calls_get_two_answers_and_fourteen_notes(proxy):
    calls = [ask(proxy) for _ in range(16)]

    assert [call.reached_server for call in calls] == [True] * 16
    assert [call.text for call in calls[:2]] == [MANUAL] * 2
    assert [call.note for call in calls[2:]] == [{"timesAsked": n} for n in range(3, 17)]


def test_a_note_is_short_and_says_who_what_and_how_often(play):
    proxy, name = play("repeats.single_client = true"), "n" * 1000
    proxy.lists(tool(name, deterministic=True))

    note = [proxy.call(name).answered(MANUAL) for _ in range(3)][-1]

    assert len(note.text) < 400
    assert all(part in note.text for part in ("proxy", "nnn", "3 times", "unchanged"))
    assert "isError" not in note.result


@pytest.mark.parametrize("key", ["camel.apache.org/deterministic", "recorder/deterministic"])
def test_the_mark_counts_under_any_prefix_and_the_listing_gets_ours(play, key):
    proxy = play()

    listing = proxy.lists(tool("doc", _meta={key: True}), tool("other"))

    assert listing.result["tools"] == [
        tool("doc", _meta={key: True, "recorder/deterministic": True}),
        tool("other"),
    ]
    assert ask(proxy, 3).note


@pytest.mark.parametrize(
    "fields",
    [
        {"annotations": {"idempotentHint": True, "readOnlyHint": True}},
        {"_meta": {"x/deterministic": "true"}},
        {"_meta": {"x/nondeterministic": True}},
    ],
)
def test_any_other_tool_is_always_answered_in_full(play, fields):
    proxy = play()
    proxy.lists(tool("doc", **fields))

    assert ask(proxy, 5, "pending").text == "pending"
    assert not any(event.source == "proxy" for event in proxy.log)


def test_the_user_can_mark_tools_and_choose_the_number_of_full_answers(play):
    proxy = play("repeats = { deterministic = ['d*'], full_answers = 1 }")

    assert ask(proxy, 2).note == {"timesAsked": 2}


def test_without_notes_nothing_is_touched(play):
    proxy = play("repeats.notes = false")
    proxy.lists(DOC)
    ask(proxy, 5)

    assert not any(event.source == "proxy" for event in proxy.log)


def test_calls_before_the_first_listing_count(play):
    proxy = play()
    for _ in range(2):
        proxy.call("doc", name="").answered(MANUAL)
    proxy.lists(tool("doc", deterministic=True, required=["name"]))

    assert proxy.call("doc", name="").answered(MANUAL).note == {"timesAsked": 3}


def test_key_order_spelling_and_meta_do_not_make_a_call_different(play):
    proxy = play()
    proxy.lists(DOC)
    proxy.call("doc", a=1, b="é").answered(MANUAL)
    proxy.call("doc", b="é", a=1, _meta={"progressToken": 7}).answered(MANUAL, _meta={"t": 1})

    proxy.receive(
        "client",
        b'{"params": {"arguments": {"b": "\\u00e9", "a": 10e-1}, "name": "doc"},'
        b' "id": 9, "method": "tools/call", "jsonrpc": "2.0"}',
    )

    (note,) = proxy.server_replies(9, text_result(MANUAL))

    assert note.outcome == "noted"


@pytest.mark.parametrize("other", [2**53 + 1, True, "9007199254740992", 0, False])
def test_close_values_are_different_calls(proxy, other):
    for _ in range(2):
        proxy.call("doc", n=2**53).answered(MANUAL)
        proxy.call("doc").answered(MANUAL)

    assert proxy.call("doc", n=other).answered(MANUAL).text == MANUAL


@pytest.mark.parametrize("blank", [None, "", "  "])
def test_a_new_blank_goes_to_the_server_and_is_noted_if_the_answer_is_the_same(proxy, blank):
    ask(proxy, 2)

    first, second = ask(proxy, version=blank), ask(proxy, version=blank)

    assert (first.reached_server, first.note) == (True, {"timesAsked": 3})
    assert (second.reached_server, second.note) == (True, {"timesAsked": 4})


def test_a_blank_that_matters_is_another_question(proxy):
    ask(proxy, 2, "a,b")

    assert [ask(proxy, 1, "a b", separator=" ").outcome for _ in range(3)] == [
        "answered",
        "answered",
        "noted",
    ]
    assert ask(proxy, answer="a,b").note == {"timesAsked": 3}


def test_a_required_blank_is_not_left_out(play):
    proxy = play()
    proxy.lists(tool("doc", deterministic=True, required=["version"]))
    ask(proxy, 2)

    assert ask(proxy, version="").text == MANUAL


def test_two_answers_to_one_question_take_the_mark_away(proxy):
    ask(proxy, 2)
    proxy.call("write").answered("done")

    assert ask(proxy, 4, "new").text == "new"
    (why,) = [event for event in proxy.log if event.kind == "decision"]
    assert "doc is not deterministic" in why.reason
    assert proxy.lists(DOC).result["tools"][0]["_meta"]["recorder/deterministic"] is False


def test_answers_that_differed_before_the_listing_count_against_the_mark(play):
    proxy = play()
    ask(proxy, answer="one")
    ask(proxy, answer="two")

    assert proxy.lists(DOC).result["tools"][0]["_meta"]["recorder/deterministic"] is False


@pytest.mark.parametrize(
    "result",
    [
        text_result("no", isError=True),
        {"task": {"taskId": "t", "status": "working"}},
        {"resultType": "task", "taskId": "t"},
        {"resultType": "input_required", "requestState": "s"},
    ],
)
def test_errors_task_handles_and_input_rounds_do_not_count(proxy, result):
    for _ in range(3):
        proxy.call("doc", name="sql").server_returns(result)

    assert ask(proxy, 2).text == MANUAL


def test_the_retry_of_an_input_round_is_never_noted(proxy):
    ask(proxy, 2)
    params = {"name": "doc", "arguments": {"name": "sql"}, "inputResponses": {}}

    assert proxy.request("tools/call", params).answered("other").text == "other"


def test_an_error_between_two_answers_does_not_count_either_way(proxy):
    ask(proxy)
    proxy.call("doc", name="sql").server_fails("busy")
    ask(proxy)

    assert ask(proxy).note == {"timesAsked": 3}


def test_a_change_that_another_conversation_saw_is_not_hidden_by_a_secret_in_it(proxy):
    changed = "ghp_" + "aB3" * 12
    ask(proxy, 2)
    ask(proxy, answer=changed, _meta={"threadId": "other"})

    assert ask(proxy, answer=changed).text == changed


def test_a_note_that_is_copied_into_a_secret_is_refused_and_still_replays(proxy):
    assert proxy.call("write", password=ask(proxy, 3).text).outcome == "refused"


def test_calls_in_flight_do_not_count(proxy):
    calls = [proxy.call("doc", name="sql") for _ in range(4)]

    assert [call.server_answers(MANUAL).text for call in calls] == [MANUAL] * 4


def test_no_note_comes_from_a_doubtful_pair(proxy):
    for _ in range(2):
        proxy.call("doc", name="sql", _id=1)
        proxy.call("doc", name="xml", _id=1)
        proxy.server_replies(1, text_result("xml"))
        proxy.server_replies(1, text_result("sql"))

    assert ask(proxy).note is None


@pytest.mark.parametrize(
    "key", ["vscode.conversationId", "threadId", "openai/session", "agent-session-id"]
)
def test_each_conversation_has_its_own_count(proxy, key):
    assert ask(proxy, 3, _meta={key: "a"}).note
    assert ask(proxy, 2, _meta={key: "b"}).text == MANUAL
    assert ask(proxy, 2).text == MANUAL


@pytest.mark.parametrize(
    "restart",
    [
        lambda proxy: proxy.initialize(),
        lambda proxy: proxy.server_sends(method="notifications/tools/list_changed"),
        lambda proxy: proxy.lists(DOC, tool("new")),
        lambda proxy: proxy.lists(DOC | {"description": "changed"}),
    ],
)
def test_initialize_and_a_changed_tool_list_start_the_count_again(play, restart):
    proxy = play()
    proxy.lists(DOC)
    ask(proxy, 3)
    restart(proxy)

    assert ask(proxy, 2).text == MANUAL


def test_the_same_listing_again_keeps_the_count(play):
    proxy = play()
    proxy.lists(DOC)
    ask(proxy, 2)
    proxy.lists(DOC)

    assert ask(proxy).note


@pytest.mark.parametrize(("seconds", "outcome"), [(119, "noted"), (121, "answered")])
def test_counts_expire_two_minutes_after_the_last_identical_call(proxy, seconds, outcome):
    ask(proxy, 2)
    proxy.wait(seconds)

    assert ask(proxy).outcome == outcome


def test_counts_expire_five_minutes_after_the_last_full_answer(proxy):
    ask(proxy, 2)
    outcomes = []
    for _ in range(3):
        proxy.wait(101)
        outcomes.append(ask(proxy).outcome)

    assert outcomes == ["noted", "noted", "answered"]


@pytest.mark.parametrize(("others", "outcome"), [(24, "noted"), (25, "answered")])
def test_counts_expire_after_25_other_calls(proxy, others, outcome):
    ask(proxy, 40)
    for number in range(others):
        proxy.call("doc", name=number).answered("other")

    assert ask(proxy).outcome == outcome


def test_a_call_that_holds_a_note_is_refused(proxy):
    note = ask(proxy, 3).text

    write = proxy.call("write", files=[{"content": f"# SQL\n{note}\n"}])

    assert (write.reached_server, write.outcome) == (False, "refused")
    assert "note" in write.text
    assert proxy.call("write", content=note, _meta={"threadId": "other"}).reached_server


def test_a_learned_tool_is_always_asked_and_noted_only_if_the_answer_is_the_same(play):
    proxy = play("repeats.learn = true", learned=("doc",))
    listing = proxy.lists(tool("doc", read_only=True))

    fourth, changed = ask(proxy, 4), ask(proxy, answer="new")

    assert listing.result["tools"][0]["_meta"] == {"recorder/deterministic": True}
    assert fourth.reached_server and fourth.note
    assert changed.text == "new"


def test_secrets_in_questions_and_answers_change_nothing(proxy):
    answer = json.dumps({"password": "correct-horse"})

    calls = [ask(proxy, answer=answer, api_key="k-12345678") for _ in range(3)]

    assert [call.text for call in calls[:2]] == [answer] * 2
    assert calls[2].note
    assert ask(proxy, answer=answer, api_key="k-87654321").note is None


def test_memory_stays_bounded():
    proxy = Playbook()
    proxy.lists(DOC)
    for number in range(4200):
        meta = {"threadId": str(number)} if number % 2 else None
        proxy.call("doc", name=number, _meta=meta)
        proxy.server_replies(number + 2, text_result("answer"))

    counts = proxy.session.state.memory(Counts)
    assert (len(counts.by_context), len(counts.audit)) == (1024, 4096)
    assert len(counts.by_context[None, None].tallies) == 52


def test_a_tool_whose_name_holds_a_secret_loses_its_mark_like_any_other(play):
    proxy = play("repeats.deterministic = ['*']", secrets={"DB_PASSWORD": "postgres"})

    calls = [proxy.call("postgres_status").answered(answer) for answer in "abbb"]

    assert calls[-1].reached_server and calls[-1].text == "b"


def test_a_secret_that_is_learned_between_two_equal_answers_takes_no_mark_away(proxy):
    ask(proxy, answer="Set up Zq8-hunter2 like so")
    proxy.call("status", password="Zq8-hunter2").answered("up")

    assert ask(proxy, 3, "Set up Zq8-hunter2 like so").note


def test_a_tool_that_writes_is_run_every_time_even_if_it_is_called_deterministic(play):
    proxy = play("repeats = { deterministic = ['press_key'], single_client = true }")
    proxy.lists(tool("press_key", annotations={"destructiveHint": True}))

    calls = [proxy.call("press_key", key="Tab").server_answers("Pressed.") for _ in range(5)]

    assert all(call.text.startswith("Pressed.") for call in calls)


def test_a_file_that_was_changed_outside_is_read_anew(proxy):
    ask(proxy, 2)

    assert ask(proxy, answer="new").text == "new"


@pytest.mark.parametrize("shared", [False, True])
def test_with_no_conversation_id_the_note_comes_with_the_answer(play, shared):
    proxy = play(modern=True, shared=shared)
    proxy.lists(DOC)

    first, note = ask(proxy, 3).result["content"]

    assert first["text"] == MANUAL and "recorder proxy" in note["text"]
    assert MANUAL not in ask(proxy, 3, _meta={"threadId": "a"}).text


def test_a_compacted_conversation_gets_the_answer_again(proxy):
    assert ask(proxy, 3, _meta={"threadId": "a", "windowId": "a:0"}).note

    assert ask(proxy, 2, _meta={"threadId": "a", "windowId": "a:1"}).text == MANUAL


def test_an_answer_that_is_shorter_than_its_note_is_kept(proxy):
    assert ask(proxy, 3, "42").text.startswith("42\nNote from the recorder proxy")


def test_a_cancellation_after_the_answer_changes_nothing(proxy):
    for _ in range(2):
        ask(proxy).cancel()

    assert ask(proxy).note == {"timesAsked": 3}


def test_a_call_that_was_cancelled_before_its_answer_does_not_count(proxy):
    for _ in range(2):
        proxy.call("doc", name="sql").cancel().server_answers(MANUAL)

    assert ask(proxy, 2).text == MANUAL


def test_a_tool_for_the_apps_own_ui_is_left_alone(play):
    proxy = play("repeats = { deterministic = ['*'], warn_loops = true }")
    closed = {"type": "object", "additionalProperties": False}
    proxy.lists(tool("doc", _meta={"ui": {"visibility": ["app"]}}, outputSchema=closed))

    ask(proxy, 5)

    assert not any(event.source == "proxy" for event in proxy.log)


def test_without_advice_a_note_has_the_bare_wording(play):
    proxy = play("repeats = { single_client = true, advice = false }")
    proxy.lists(DOC, tool("status", read_only=True))

    assert ask(proxy, 4).text == (
        "Note from the recorder proxy: doc was asked this 4 times. The answer is unchanged."
    )
