"""Confirmations, with and without a user at the app."""

import re
import shlex

import pytest

from tests.apps.apps import ClaudeCode, Codex
from tests.apps.desk import in_apps
from tests.apps.terminal import ENTER, Terminal
from tests.support.commands import rows


@pytest.fixture(autouse=True)
def asks_before_writes(desk):
    policy = desk.app.home / "policy.toml"
    policy.write_text('confirm.tools = ["write_file"]')
    desk.install("fs")
    desk.wrap("--policy", policy)


def questions(desk):
    return rows(desk.log, "select 1 from events where source = 'proxy' and method like 'elicit%'")


@in_apps(ClaudeCode, Codex)
def test_with_no_user_at_hand_the_call_is_asked_about_once_and_can_be_approved(desk, model):
    refused, approved = model.script(*[desk.write] * 6), model.script(desk.write)
    desk.run(refused)
    assert len(questions(desk)) == 1 and not (desk.project / "new.txt").exists()
    assert all("not put to the user again" in seen for seen in refused.seen[1:])

    command = re.search(r"`(recorder approve .*?)`", refused.seen[0])[1]
    with Terminal(desk, *shlex.split(command)) as terminal:
        terminal.wait_for("write_file(?s:.*)once")
        terminal.type("y" + ENTER)
        assert terminal.exit_status() == 0
    desk.run(approved)

    assert (desk.project / "new.txt").read_text() == "new"


@in_apps(Codex)
def test_an_app_with_its_own_approvals_off_does_not_say_yes_for_the_user(desk, model):
    script = model.script(desk.write)

    desk.shell(*desk.app.command(script.prompt), "--dangerously-bypass-approvals-and-sandbox")

    assert "recorder approve" in script.seen[0] and not (desk.project / "new.txt").exists()


@in_apps(ClaudeCode)
def test_accept_means_yes(desk, model):
    script = model.script(desk.write)

    with Terminal(desk, *desk.app.interactive_command(), script.prompt) as terminal:
        while terminal.wait_for("Accept|UNAVAILABLE", pressing=ENTER) != "Accept":
            terminal.type(script.prompt)  # the server had not yet started
        terminal.wait_for("FINISHED", pressing=ENTER)

    assert (desk.project / "new.txt").read_text() == "new"
