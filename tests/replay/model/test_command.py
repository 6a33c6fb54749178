"""`replay model` as a user runs it, against a model that loops until it reads a note."""

import json
import shlex
import signal
import socket
import subprocess

import pytest

from tests.support.chat import HANG, call, calls, says
from tests.support.commands import REPLAY, one_line_error, replay, replayed, rows
from tests.support.playbook import Playbook, tool


def loops_until_noted(request):
    if "Note from the recorder" in request["messages"][-1]["content"]:
        return says("It is 250.")
    return calls(call("doc", '{"page": "sql"}'))


def arguments(log, url, *options):
    return ["model", log, "--endpoint", url, "--model", "tiny", "--prompt", "Help.", *options]


def test_both_arms_are_measured_and_recorded_beside_the_recording(log, chat, monkeypatch):
    monkeypatch.setenv("REPLAY_API_KEY", key := "correct-horse-battery")
    chat.script, recording = loops_until_noted, log.read_bytes()
    options = ["--passes", 2, "--label", "try", "--seed", 7, "--tool-choice", "auto", "--json"]

    done = replay(*arguments(log, chat.url, *options, "--system", f"The key is {key}."))

    assert (done.returncode, done.stderr) == (0, "")
    without, with_notes = json.loads(done.stdout)["arms"]
    assert (without["endings"], with_notes["endings"]) == ({"out of rounds": 2}, {"finished": 2})
    assert [arm["spread"]["calls"]["median"] for arm in (without, with_notes)] == [25, 3]
    assert [arm["spread"]["repeats"]["max"] for arm in (without, with_notes)] == [24, 2]
    assert [arm["spread"]["prompt_tokens"]["mean"] for arm in (without, with_notes)] == [
        65000,
        2000,
    ]
    assert [request["seed"] for request in chat.requests] == [7] * 29 + [8] * 29
    assert {(r["model"], r["tool_choice"]) for r in chat.requests} == {("tiny", "auto")}

    passes = log.with_name("session.passes.db")
    assert sorted(log.parent.iterdir()) == [log, passes]
    assert log.read_bytes() == recording
    assert b"The key is" in passes.read_bytes() and key.encode() not in passes.read_bytes()
    names = rows(passes, "select name from sessions order by started_at")
    assert names == [("try/no-notes",), ("try/notes",)] * 2
    assert [(len(s["calls"]), s["diverged"]) for s in replayed(passes)] == [
        (25, False),
        (3, False),
    ] * 2


def test_the_table_sets_the_arms_side_by_side(log, chat):
    chat.script = loops_until_noted
    done = replay(*arguments(log, chat.url, "--passes", 1, "--rounds", 5))
    assert done.stdout.splitlines()[:10] == [
        "pass 1   no-notes  out of rounds  5 calls, 4 repeats, 2,550 tokens",
        "pass 1   notes     finished       3 calls, 2 repeats, 1,640 tokens: It is 250.",
        "",
        "                     no-notes   notes",
        "  finished             0 of 1  1 of 1",
        "  out of rounds        1 of 1  0 of 1",
        "  rounds                    5       4",
        "  calls                     5       3",
        "  repeats                   4       2",
        "  noted                     0       1",
    ]
    advised = shlex.split(done.stdout.splitlines()[-1].partition(": replay ")[2].replace("\\", "/"))
    compared = replay(*advised)
    assert compared.returncode == 0
    assert "/no-notes" in compared.stdout and "/notes" in compared.stdout


def test_any_policies_are_compared_and_each_pass_is_judged(log, chat):
    chat.script = loops_until_noted
    log.with_name("patient.toml").write_text("[repeats]\nfull_answers = 4\n")
    arms = ["--arm=off=--no-notes", "--arm=usual=", "--arm=patient=--policy patient.toml"]
    expected = ["--expect=250", '--expect-call=d* {"page": "sql"}']

    done = replay(*arguments(log, chat.url, *arms, *expected, "--passes=1"), cwd=log.parent)

    table = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert {"off usual patient", "calls 25 3 5", "solved 0 of 1 1 of 1 1 of 1"} <= set(table)


def test_an_endpoint_that_drops_messages_and_ignores_tool_choice_is_named(log, chat):
    page = call("doc", '{"page": "sql"}')
    counts = [calls(page, prompt_tokens=count) for count in (100, 200, 190)]
    chat.script = [*counts, says("What was the question?")]

    done = replay(*arguments(log, chat.url, "--notes", "--passes=1", "--tool-choice=required"))

    assert "In 1 of 1 passes the endpoint counted too few prompt tokens" in done.stderr
    assert "ignores --tool-choice required" in done.stderr


def test_the_user_is_told_when_the_arms_cannot_differ(tmp_path, chat):
    proxy = Playbook()
    proxy.lists(tool("doc"))
    done = replay(*arguments(proxy.save(tmp_path / "plain.db"), chat.url, "--passes", 1))
    assert "No tool is deterministic" in done.stderr


def test_an_endpoint_that_is_not_there_is_one_line(log):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = replay(*arguments(log, f"http://127.0.0.1:{deaf.getsockname()[1]}"))
    assert "No reply from http://127.0.0.1" in one_line_error(done)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--db=session.db", "another file than"),
        ("--db=nowhere/passes.db", "Cannot write"),
        ("--finish-on=sumbit", "matches no tool"),
        ("--expect-call=sumbit", "matches no tool"),
        ("--expect-call=doc page=sql", "a JSON object of arguments"),
        ("--expect= ", "--expect is empty"),
        ("--arm=--warn-loops", "NAME=OPTIONS"),
        ("--arm=warn=--warn", "--arm warn: No such option"),
        ("--arm=strict=--policy 'a.toml", "No closing quotation"),
        ("--arm=strict=--policy a.toml", "Cannot read the policy file"),
        ("--from-call=3", "has 2 tool calls"),
    ],
)
def test_a_bad_option_is_refused_before_the_model_is_asked(log, chat, option, cause):
    assert cause in one_line_error(replay(*arguments(log, chat.url, option), cwd=log.parent))
    assert chat.requests == []


@pytest.mark.posix("signals")
def test_ctrl_c_reports_the_passes_so_far(log, chat):
    chat.script = [says("done"), HANG]
    command = [*REPLAY, *map(str, arguments(log, chat.url, "--json"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as running:
        chat.hanging.wait()
        running.send_signal(signal.SIGINT)
        arms = json.loads(running.stdout.read())["arms"]
    assert (running.returncode, [arm["finished"] for arm in arms]) == (130, [1, 0])
