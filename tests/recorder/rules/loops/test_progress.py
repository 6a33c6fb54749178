"""Ordinary work and real loops that look alike. The proxy and `replay` must tell them apart."""

import json
import uuid

import pytest

from recorder.rules.loops.warnings import Conversations
from tests.support.app import App
from tests.support.playbook import text_result, tool

POLICY = "repeats.warn_loops = true\n"
READERS = {"get_current_time", "job_status", "lint", "search"}
LONG_QUERY = "how do I configure the retry policy of the payment gateway's client in production"

# A tool, its arguments and its answer. `#` is the call's number, and `ID` is new each time.
PROGRESS = [
    ("get_current_time", {}, '{"datetime": "2027-01-02T13:0#:11+00:00", "is_dst": false}'),
    ("shell", {"command": "uuidgen"}, "ID\n"),
    ("job_status", {}, "running\nETA 9#s"),
    ("job_status", {}, "running, 9# seconds remaining"),
    ("add_task", {"project": "shop", "description": "Task #"}, "Created ID"),
    ("add_todo", {"description": "Task #"}, "Added"),
    ("shell", {"command": "mkdir d#"}, "(no output)"),
    ("delete_user", {"id": "#"}, "No Content"),
    ("lint", {"path": "f#.py"}, "No problems found"),
    ("set", {"key": "k#"}, '{"error": "", "ok": true}'),
    ("upload", {"file": "f#"}, '{"failed": [], "uploaded": ["f#"]}'),
    ("import_row", {"row": "#"}, '{"errors": []}'),
    ("execute_sql", {"query": "INSERT INTO t VALUES (#)"}, "[]"),
    ("add_label", {"issue": "#", "label": "cannot reproduce"}, "#: added cannot reproduce"),
]
LOOPS = [
    ("shell", {"command": "make"}, "Up to date\npid: 400#"),
    ("shell", {"command": "make"}, "Started\n13:0#:11 up to date"),
    ("shell", {"command": "make"}, "Started\n180000000# up to date"),
    ("shell", {"command": "make"}, "Up to date in #.5µs"),
    ("shell", {"command": "pytest"}, "test ok\n" * 5000 + "5000 passed in #.5s"),
    ("query", {"sql": "select 1"}, '{"rows": [1], "executionTime": #.2, "wall_ms": #}'),
    ("query", {"sql": "select 1"}, "Overloaded (req_011CSXk9QpZr7Tm#Lw)"),
    ("search", {"q": "word#"}, '{"total_count": 0, "incomplete": false, "items": []}'),
    ("search", {"q": "word#"}, '{"query": "word#", "results": []}'),
    ("search", {"q": "word#"}, ""),
    ("search", {"q": f"{LONG_QUERY}, variant #", "limit": 10}, "No results found"),
    ("open", {"path": "f#"}, '{"success": false, "message": "bad input"}'),
    ("open", {"path": "f#"}, '{"status": "error", "message": "bad input"}'),
    ("think", {"thought": "Perhaps # will do"}, "Thought recorded"),
]


def judged(proxy, name, arguments, answer):
    """Whether ten such calls were warned of, and whether `replay` finds a loop in them."""
    proxy.lists(tool(name, read_only=name in READERS))
    for number in range(10):
        given = json.loads(json.dumps(arguments).replace("#", str(number)))
        fresh = str(uuid.uuid5(uuid.NAMESPACE_URL, str(number)))
        call = proxy.call(name, **given)
        call.server_answers(answer.replace("#", str(number)).replace("ID", fresh))
    return any(event.action == "warned" for event in proxy.log), bool(proxy.timeline().loops())


def short(value):
    return str(value)[-30:]


@pytest.mark.parametrize(("name", "arguments", "answer"), PROGRESS, ids=short)
def test_this_is_progress(play, name, arguments, answer):
    assert judged(play(POLICY), name, arguments, answer) == (False, False)


@pytest.mark.parametrize(("name", "arguments", "answer"), LOOPS, ids=short)
def test_this_is_a_loop(play, name, arguments, answer):
    assert judged(play(POLICY), name, arguments, answer) == (True, True)


def test_the_empty_list_of_a_python_server_finds_nothing(play):
    proxy = play(POLICY)
    empty = {"content": [], "structuredContent": {"result": []}}

    calls = [proxy.call("search", q=word).server_returns(empty) for word in "abcdef"]

    assert ["Warning" in call.text for call in calls] == [False] * 5 + [True]


def test_a_result_with_no_content_is_judged_by_what_it_has_instead(play):
    proxy = play(POLICY)
    answers = [{"toolResult": f"{failed} failed"} for failed in (5, 4, 3, 3, 3)]

    calls = [proxy.call("test").server_returns(answer) for answer in answers]

    assert [call.event.action == "warned" for call in calls] == [False] * 4 + [True]


def test_thoughts_between_new_answers_are_no_loop(play):
    proxy = play(POLICY)
    for name in "abcdefghij":
        proxy.call("read", path=name).answered(f"the text of {name}")
        assert proxy.call("think", thought=f"Not in {name}").answered("Noted").text == "Noted"


def test_to_load_one_group_after_another_is_no_loop(play):
    groups = ", ".join(f"{{ name = '{name}', tools = ['{name}'] }}" for name in "abcde")
    proxy = play(POLICY + f"tools = {{ mode = 'core', loader = 'load', groups = [{groups}] }}")
    App(proxy).tools = [tool(name) for name in "abcde"]
    proxy.request("tools/list")

    calls = [proxy.call("load", group=name) for name in "abcde"]

    assert [(call.outcome, "Warning" in call.text) for call in calls] == [("answered", False)] * 5
    assert proxy.timeline().loops() == []


@pytest.mark.parametrize("padding", ["", "line\n" * 10_000], ids=["short", "long"])
def test_a_warning_owns_up_to_times_that_differ(play, padding):
    proxy = play(POLICY)

    calls = [proxy.call("make").answered(f"{padding}done in {time}s") for time in (8, 9, 10, 10)]

    assert "Warning" in calls[3].text
    assert ["times or ids differ" in call.text for call in calls] == [False, False, True, False]


def test_conversations_that_are_over_are_forgotten(play):
    proxy = play(POLICY)
    proxy.serves = lambda request: text_result("text")
    for number in range(30):
        proxy.call("read", _meta={"threadId": f"thread {number}"})
        proxy.wait(250)

    assert len(proxy.session.state.memory(Conversations).progress) == 3
