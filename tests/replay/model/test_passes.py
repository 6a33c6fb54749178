"""What a pass makes of whatever the model and the recording say."""

import json

import pytest

from recorder.log.reader import Log
from recorder.overlay import Overlay
from replay.mock import Mock
from replay.model.endpoint import Endpoint
from replay.model.experiment import Experiment
from replay.model.passes import Task
from replay.model.results import Arm
from tests.support.chat import Status, call, calls, says
from tests.support.playbook import Playbook, tool

SQL = call("doc", '{"page": "sql"}')


def run(log, chat, passes=1, notes=True, overlay=None, **task):
    with Log(log) as opened:
        mock = Mock(opened, opened.sessions(), overlay)
        endpoint = Endpoint.at(chat.url, None, 30)
        experiment = Experiment(mock, endpoint, Task("Help.", **task), "try", passes, notes)
        return list(experiment.run(log.with_name("passes.db")))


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
    assert (done.missed, done.prompt_tokens, done.completion_tokens) == (0, 200, 20)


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
