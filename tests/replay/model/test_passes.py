"""What a pass makes of whatever the model and the recording say."""

import json

import pytest

from recorder.log.choice import Choice
from recorder.log.reader import Log
from recorder.overlay import Overlay
from replay.model.arms import default_arms
from replay.model.context import from_start
from replay.model.endpoint import Endpoint
from replay.model.experiment import Experiment, PassPlan
from replay.model.judging import ExpectedCall
from replay.model.passes import Task
from replay.model.results import Arm, side_by_side
from tests.support.chat import Status, call, calls, says
from tests.support.playbook import Playbook, tool

SQL = call("doc", '{"page": "sql"}')


def run(log, chat, passes=1, notes=True, overlay=None, prompt="Help.", **task):
    with Log(log) as opened:
        arms = default_arms(notes, is_resumed=False)
        experiment = Experiment(opened, from_start(opened, Choice()), arms, overlay or Overlay())
        plan = PassPlan(Endpoint.at(chat.url, None, 30), Task(prompt, **task), "try", passes)
        return list(experiment.run(plan, log.with_name("passes.db")))


def test_the_model_gets_the_prompts_and_the_tools_under_names_that_it_may_use(log, chat):
    chat.script = [calls(SQL, call("files_read", "")), says(" It is 250. ")]

    [done] = run(log, chat, system="Be brief.")

    first = chat.requests[0]
    assert first["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Help."},
    ]
    doc, read = (each["function"] for each in first["tools"])
    assert (doc["description"], read["name"]) == ("A page.", "files_read")
    assert chat.told() == ["the manual", "no such file"]
    assert (done.ending, done.answer, done.rounds, done.calls) == ("finished", "It is 250.", 2, 2)
    assert (done.missed, done.prompt_tokens, done.completion_tokens) == (0, 700, 20)


@pytest.mark.parametrize(
    ("wanted", "told"),
    [
        (call("doc", '{"page": "sq'), 'not a JSON object: {"page": "sq'),
        (call("doc", "[1]"), "not a JSON object: [1]"),
        (call("doc", '{"page": NaN}'), "not a JSON object"),
        (call("doc", '{"page": "\ud800"}'), "not a JSON object"),
        (call("doc", "[" * 100_000), "not a JSON object"),
        (call("doc", 7), "not a JSON object: 7"),
        (call("manual\ud800"), "no tool named manual"),
        ({"function": None}, "no tool named unnamed"),
        ("doc", "no tool named unnamed"),
    ],
)
def test_a_broken_call_gets_an_error_and_leaves_a_valid_conversation(log, chat, wanted, told):
    chat.script = [calls(wanted), says("Sorry.")]

    [done] = run(log, chat)

    assert (done.ending, done.calls, done.broken, done.missed) == ("finished", 1, 1, 0)
    _, asked, answered = chat.requests[-1]["messages"]
    [sent_back] = asked["tool_calls"]
    assert json.loads(sent_back["function"]["arguments"]) == {}
    assert sent_back["id"] == answered["tool_call_id"]
    assert told in answered["content"]


def test_a_repeat_is_one_in_any_spelling(log, chat):
    as_object = call("doc", {"page": "sql"}, id=None)
    chat.script = [calls(SQL, as_object, call("doc", '{\n"page":"sql"}')), says("done")]
    [done] = run(log, chat)
    assert (done.calls, done.repeats, done.noted) == (3, 2, 1)


def test_a_miss_is_counted_and_gives_away_nothing_of_the_recording(log, chat):
    chat.script = [calls(call("doc", '{"page": "kafka"}')), says("done")]
    [done] = run(log, chat)
    assert (done.missed, done.broken) == (1, 0)
    assert chat.told() == ["Error: there is no answer for these arguments."]


@pytest.mark.parametrize(
    ("last", "ending"),
    [
        (calls(SQL), "out of rounds"),
        (calls(call("submit", '{"value": 250}')), "finished"),
        (says([{"type": "text", "text": "In parts."}]), "finished"),
        (says("It is", "length"), "cut off"),
        (says(""), "silent"),
        (Status(400, "This model's maximum context length is 8192 tokens"), "out of context"),
        (Status(400, "Bad request"), "failed"),
    ],
)
def test_how_a_pass_ends(log, chat, last, ending):
    chat.script = [calls(SQL), last]
    [done] = run(log, chat, rounds=4, finish_on=("sub*",))
    assert done.ending == ending
    assert len(chat.requests) == (4 if ending == "out of rounds" else 2)


def test_tokens_are_estimated_where_the_endpoint_does_not_count(log, chat):
    chat.script = [says("word " * 80, usage=False)]
    [done] = run(log, chat)
    assert done.estimated and 100 < done.completion_tokens < 120 and done.prompt_tokens


def test_failed_passes_are_left_out_of_the_figures_and_three_in_a_row_end_the_run(log, chat):
    chat.script = [says("done"), calls(SQL), calls(SQL), says("done"), Status(400)]

    arm = Arm.of("notes", "try/notes", run(log, chat, passes=10))

    assert arm.endings == {"finished": 2, "failed": 3}
    assert str(arm.spread["calls"]) == "1 (0-2)"


def test_every_page_of_the_listing_is_offered_and_a_change_is_followed(tmp_path, chat):
    proxy = Playbook()
    proxy.request("tools/list").server_returns({"tools": [tool("a.b")], "nextCursor": "2"})
    proxy.request("tools/list", {"cursor": "2"}).server_returns({"tools": [tool("a/b")]})
    unlock = proxy.call("a/b")
    proxy.server_sends(method="notifications/tools/list_changed")
    unlock.server_returns({"content": [{"type": "image", "data": "", "mimeType": "image/png"}]})
    proxy.lists(tool("unlocked"))
    chat.script = [calls(call("a_b_2")), says("done")]

    run(proxy.save(tmp_path / "session.db"), chat)

    offered = [[each["function"]["name"] for each in r["tools"]] for r in chat.requests]
    assert offered == [["a_b", "a_b_2"], ["unlocked"]]
    assert chat.told() == ["[image]"]


def test_a_call_that_was_cancelled_in_the_recording_does_not_hold_up_the_pass(tmp_path, chat):
    proxy = Playbook(modern=True)
    proxy.lists(tool("slow"))
    proxy.call("slow").cancel()
    chat.script = [calls(call("slow")), says("done")]
    [done] = run(proxy.save(tmp_path / "session.db"), chat)
    assert (done.ending, done.missed) == ("finished", 1)


def test_learn_gives_notes_to_one_arm_only(tmp_path, chat):
    for _ in range(2):
        proxy = Playbook()
        proxy.lists(tool("doc", read_only=True))
        proxy.call("doc", page="sql").server_answers("the manual")
        log = proxy.save(tmp_path / "session.db")
    chat.script = [calls(SQL)]
    done = run(log, chat, notes=None, overlay=Overlay(learn=True), rounds=4)
    assert [(each.arm, each.noted) for each in done] == [("no-notes", 0), ("notes", 2)]


def test_a_tool_for_an_apps_own_ui_is_not_offered(tmp_path, chat):
    proxy = Playbook()
    proxy.lists(tool("doc"), tool("redraw") | {"_meta": {"ui": {"visibility": ["app"]}}})

    run(proxy.save(tmp_path / "session.db"), chat)

    assert [each["function"]["name"] for each in chat.requests[0]["tools"]] == ["doc"]


@pytest.mark.parametrize(
    ("last", "solved"),
    [
        (says("The size is 25."), True),
        (says("The SIZE: 25 messages"), True),
        (says("The size is 250."), False),
        (says("The size is 25.5, or 1,25."), False),
        (says("25"), False),
        (says("The size is -25."), False),
        (says("<think>The size may be 25.</think>The size is 30."), False),
        (says("<think>Or 30?</think>size\u662f25\u4e2a"), True),
        (says("The size is 25", "length"), False),
        (calls(call("submit", '{"size": 25}')), True),
        (calls(call("submit", '{"text": "size\\n25"}')), True),
    ],
)
def test_a_solved_pass_finishes_with_all_that_is_expected(log, chat, last, solved):
    chat.script = [last]
    [done] = run(log, chat, expect=("size", "25"), finish_on=("submit",))
    assert done.solved is solved


@pytest.mark.parametrize(
    ("expected", "solved"),
    [
        ("files.read", True),
        ('files.* {"path": ["a"]}', True),
        ('files.read {"path": ["b"]}', False),
        ('files.read {"share": 0.10}', True),
        ('files.read {"whole": 1}', False),
        ("doc", False),
    ],
)
def test_an_expected_call_may_have_more_arguments(log, chat, expected, solved):
    arguments = '{"path": ["a"], "share": 0.1, "whole": true}'
    chat.script = [calls(call("files_read", arguments)), says("done")]
    [done] = run(log, chat, expect_calls=(ExpectedCall.parse(expected),))
    assert done.solved is solved


def test_a_pass_that_the_endpoint_failed_is_not_held_against_the_model(log, chat):
    chat.script = [says("25"), Status(400), says("30")]
    passes = run(log, chat, passes=3, expect=("25",))

    assert [each.solved for each in passes] == [True, None, False]
    table = side_by_side([Arm.of("notes", "try/notes", passes)])
    assert "solved 1 of 2" in [" ".join(line.split()) for line in table]


def test_a_first_request_that_the_endpoint_cut_down_is_noticed(log, chat):
    chat.script = [says("done", prompt_tokens=4096)]
    [fitting] = run(log, chat, prompt="word " * 4000)
    [too_long] = run(log, chat, prompt="word " * 40_000)
    assert (fitting.truncated, too_long.truncated) == (False, True)


def test_a_null_error_beside_the_result_is_no_error(tmp_path, chat):
    proxy = Playbook()
    proxy.lists(tool("doc"))
    result = {"content": [{"type": "text", "text": "the manual"}]}
    proxy.server_sends(id=proxy.call("doc", page="sql").id, result=result, error=None)
    chat.script = [calls(SQL), says("done")]

    run(proxy.save(tmp_path / "a.db"), chat)

    assert chat.told() == ["the manual"]
