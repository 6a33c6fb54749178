"""What a looping model is shown, through each app."""

import re
from pathlib import Path

from tests.apps.apps import FRAMEWORKS, PROGRAMS, ClaudeCode
from tests.apps.desk import BOOK, has_manual, in_apps, is_from_proxy

in_every_app = in_apps(*PROGRAMS, *FRAMEWORKS)


@in_every_app
def test_the_third_identical_call_brings_the_warning_and_the_whole_answer(desk, model):
    desk.install("fs", "git")
    desk.wrap()
    script = model.script(*[desk.show] * 3, *[desk.read] * 4)

    desk.run(script)

    assert all(map(has_manual, script.seen))
    plain, structured = script.seen[:3], script.seen[3:]
    assert list(map(is_from_proxy, plain)) == [False, False, True]
    assert list(map(is_from_proxy, structured)) == [False, False, True, True]
    sessions = desk.replayed()["sessions"]
    assert all(session["complete"] and not session["diverged"] for session in sessions)


@in_apps(*PROGRAMS)
def test_the_warning_survives_an_app_that_cuts_a_long_answer_short(desk, model):
    desk.install("fs", "git")
    desk.wrap()
    script = model.script(*[desk.show_long] * 3, *[desk.read_long] * 3)

    desk.run(script)

    assert not any(all(line in seen for line in BOOK) for seen in script.seen)
    assert list(map(is_from_proxy, script.seen)) == [False, False, True] * 2


@in_apps(ClaudeCode)
def test_the_warning_heads_an_answer_that_the_app_only_saves_to_a_file(desk, model):
    (desk.project / "book.txt").write_text("\n".join(BOOK * 4))
    desk.install("fs")
    desk.wrap()
    script = model.script(*[desk.read_long] * 3)

    desk.run(script)

    saved = Path(re.search(r"saved to (\S+\.txt)", script.seen[2])[1])
    assert is_from_proxy(saved.read_text()[:200])


@in_every_app
def test_stop_after_refuses_the_call_and_the_model_can_go_on(desk, model):
    desk.install("fs")
    desk.wrap("--stop-after", "3")
    script = model.script(*[desk.read] * 4, desk.write)

    desk.run(script)

    assert list(map(has_manual, script.seen[:4])) == [True, True, True, False]
    assert is_from_proxy(script.seen[3]) and "was not run" in script.seen[3]
    assert (desk.project / "new.txt").read_text() == "new"
