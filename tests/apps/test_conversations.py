"""A conversation that lacks an answer gets it, though another on its connection has had it."""

import pytest

from tests.apps.apps import FRAMEWORKS, PROGRAMS, ClaudeCode, Codex, Gemini, Opencode
from tests.apps.desk import has_manual, in_apps, is_from_proxy
from tests.apps.model import Step
from tests.apps.terminal import ENTER, Terminal

DETERMINISTIC = ["--deterministic", "read_text_file"]
with_and_without_notes = pytest.mark.parametrize(
    "options", [[], DETERMINISTIC], ids=["default", "deterministic"]
)


FILLS_THE_CONTEXT = Step("list_allowed_directories", {}, input_tokens=990_000)


@with_and_without_notes
@in_apps(*PROGRAMS)
def test_a_subagent_gets_its_data(desk, model, options):
    desk.install("fs")
    desk.wrap(*options)
    subagent = model.script(desk.read)
    parent = model.script(*[desk.read] * 3, *desk.app.delegate(subagent.prompt))

    desk.run(parent)

    assert subagent.contexts == [[]] and has_manual(subagent.seen[0])


@with_and_without_notes
@in_apps(*FRAMEWORKS)
def test_the_next_conversation_of_a_framework_gets_its_data(desk, model, options):
    desk.install("fs")
    desk.wrap(*options)
    first, second = model.script(*[desk.read] * 3), model.script(desk.read)

    desk.run(first, second)

    assert second.contexts == [[]] and has_manual(second.seen[0])


@with_and_without_notes
@in_apps(ClaudeCode, Codex, Opencode)
def test_a_compacted_chat_gets_its_data(desk, model, options):
    desk.install("fs")
    desk.wrap(*options)
    script = model.script(*[desk.read] * 3, FILLS_THE_CONTEXT, desk.read)

    desk.run(script)

    assert len(script.contexts[-1]) < 4, "the app did not compact the chat"
    assert has_manual(script.seen[-1])


@with_and_without_notes
@in_apps(Gemini)
def test_a_chat_that_the_user_has_compressed_gets_its_data(desk, model, options):
    """Gemini CLI compacts only between prompts."""
    desk.install("fs")
    desk.wrap(*options)
    before, after = model.script(*[desk.read] * 3), model.script(desk.read)

    with Terminal(desk, *desk.app.interactive_command(), "-i", before.prompt) as terminal:
        terminal.wait_for("FINISHED")
        terminal.type("/compress ")
        terminal.wait_for("compressed", pressing=ENTER)
        terminal.type(after.prompt)
        terminal.wait_for("FINISHED", pressing=ENTER)

    assert after.contexts == [[]] and has_manual(after.seen[0])


@in_apps(Codex)
def test_short_notes_start_again_after_compaction(desk, model):
    desk.install("fs")
    desk.wrap(*DETERMINISTIC)
    script = model.script(*[desk.read] * 3, FILLS_THE_CONTEXT, *[desk.read] * 3)

    desk.run(script)

    for reads in script.seen[:3], script.seen[4:]:
        assert list(map(has_manual, reads)) == [True, True, False]
        assert is_from_proxy(reads[2])
