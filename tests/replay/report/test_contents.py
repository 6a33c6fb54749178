import os
import shutil
from pathlib import Path

import pytest

from recorder.log.reader import Log
from recorder.overlay import Overlay
from recorder.terminal import shell_line
from replay.report import runs
from replay.report.bodies import Bodies
from tests.support.commands import one_line_error, replay
from tests.support.playbook import Playbook, policy, tool

MANUAL = "The manual. " * 500


@pytest.fixture
def bodies():
    return Bodies()


@pytest.fixture
def shown(tmp_path, bodies):
    def shown(proxy):
        with Log(proxy.save(tmp_path / "session.db")) as log:
            return runs.page_run(log, log.runs()[0], bodies)

    return shown


def text(bodies, body):
    return "\n".join(bodies.texts[index].kept for index in body)


def loop(marked, notes=True, name="doc", answer=MANUAL):
    proxy = Playbook(Overlay(notes=notes, single_client=True, no_advice=True).over())
    proxy.lists(tool(name, deterministic=marked))
    for _ in range(16):
        proxy.call(name, name="sql").answered(answer)
    return proxy


def test_a_note_is_shown_with_the_answer_that_it_stands_for(shown, bodies):
    session = shown(loop(marked=True))
    second, third = session.entries[2:4]

    assert session.what_if is None
    assert (second.got, second.said, text(bodies, second.saw)) == (None, None, MANUAL)
    assert text(bodies, third.said) == MANUAL
    assert third.reads + third.spared == len(MANUAL)


@pytest.mark.parametrize(
    ("proxy", "options"),
    [
        ({"marked": False}, "--deterministic doc"),
        ({"marked": True, "notes": False}, "--deterministic doc"),
        ({"marked": False, "name": "doc[1]"}, shell_line("--deterministic", "doc[[]1]")),
    ],
)
def test_a_recording_without_notes_gets_a_what_if(shown, proxy, options):
    session = shown(loop(**proxy))

    assert session.what_if == runs.NotesWhatIf(f"{options} --single-client", list(range(2, 16)))
    assert [bool(request.spared) for request in session.entries[1:]] == [False] * 2 + [True] * 14


@pytest.mark.parametrize("marked", [True, False])
def test_a_note_that_is_longer_than_the_answer_is_a_cost(shown, marked):
    third = shown(loop(marked, answer="ok")).entries[3]

    assert -100 < third.spared < -50


def test_an_older_proxys_note_points_to_the_last_answer_that_it_heard(tmp_path, bodies):
    old = shutil.copy(Path(__file__).parents[2] / "logs/format-1.db", tmp_path)
    with Log(Path(old)) as log:
        entries = [it for run in log.runs() for it in runs.page_run(log, run, bodies).entries]

    note = next(entry for entry in entries if entry.outcome == "noted" and entry.said == ())
    assert note.repeat_of <= note.stands_for < note.call


def test_both_sides_of_a_rewritten_call_are_kept(shown, bodies):
    proxy = Playbook(policy("identifiers.propagate = true"))
    proxy.call(
        "doc", _meta={"claudecode/toolUseId": "t1"}, size=12345678901234567890
    ).server_answers("text")

    [request] = shown(proxy).entries

    assert text(bodies, request.sent[:1]) == '{"size":12345678901234567890}'
    assert "recorder/callId" in text(bodies, request.got)


def test_what_the_proxy_asked_for_a_call_is_shown_with_it(shown, bodies):
    proxy = Playbook(policy('confirm.tools = ["stop"]'), capabilities={"elicitation": {}})
    proxy.initialize()
    proxy.lists(tool("stop"))
    proxy.call("stop")
    proxy.client_sends(id=proxy.own("client")[0]["id"], result={"action": "decline"})

    request = shown(proxy).entries[-1]

    [aside] = request.asides
    assert (aside.to, text(bodies, aside.answer)) == ("client", '{"action":"decline"}')
    assert (request.outcome, request.got) == ("refused", ())


def test_an_image_is_left_out_and_a_call_may_have_no_answer(shown, bodies):
    proxy = Playbook()
    image = {"type": "image", "mimeType": "image/png", "data": "A" * 5000}
    proxy.call("draw").server_returns({"content": [image]})
    proxy.call("hang")

    drawn, hung = shown(proxy).entries

    assert "5,000 characters of base64, left out" in text(bodies, drawn.saw)
    assert (hung.outcome, hung.saw) == ("unanswered", ())


def test_a_late_answer_to_a_cancelled_call_is_only_the_servers(shown, bodies):
    proxy = Playbook()
    proxy.call("slow").cancel().server_answers("too late")

    [request] = shown(proxy).entries

    assert (request.outcome, request.saw) == ("unanswered", ())
    assert text(bodies, request.said) == "too late"


def test_the_longest_texts_are_cut_to_keep_the_budget():
    bodies = Bodies(budget=10_000)
    short = bodies.text("s" * 300)
    indexes = [bodies.text("x" * 5000 + str(n)) for n in range(10)]

    assert len(set(indexes)) == 10, "texts that differ after the cut are still different"
    assert 7_000 < sum(len(text.kept) for text in bodies.texts) <= 10_000
    assert bodies.texts[short].kept == "s" * 300
    assert bodies.texts[indexes[0]].length == 5001


def test_the_file_is_private_and_holds_an_answer_once(tmp_path):
    log, page = loop(marked=False).save(tmp_path / "session.db"), tmp_path / "report.html"

    done = replay("report", log, "-o", page)

    assert done.returncode == 0, done.stderr
    html = page.read_text(encoding="utf-8")
    assert html.count(MANUAL) == 1
    assert str(tmp_path) not in html
    assert os.name == "nt" or page.stat().st_mode & 0o077 == 0


def test_bad_input_loses_no_file(tmp_path):
    log, page = loop(marked=False).save(tmp_path / "session.db"), tmp_path / "report.html"
    page.write_text("the last report")

    assert "the log itself" in one_line_error(replay("report", log, "-o", log))
    assert "no session of x" in one_line_error(replay("report", log, "-o", page, "--name", "x"))
    assert page.read_text() == "the last report"


def test_a_null_error_does_not_hide_the_result(shown, bodies):
    proxy = Playbook()
    asked = proxy.request("prompts/list", {})
    proxy.server_sends(id=asked.id, result={"prompts": []}, error=None)

    assert text(bodies, shown(proxy).entries[-1].saw) == '{"prompts":[]}'
