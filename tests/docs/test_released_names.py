"""A program that follows the released manual still works: its Python names, and its options."""

import inspect
import json
import pkgutil
import shutil
from pathlib import Path

import pytest

import recorder.cli
import replay.cli
from recorder.errors import UserError
from recorder.log.reader import Log
from replay import api
from replay.mock import Mock
from tests.support.commands import SERVER

LOGS = Path(__file__).parents[1] / "logs"
VERIFY = "allow ignore patterns timeout session name"
PARAMETERS = {
    "verify": f"log server {VERIFY}",
    "snapshot": f"log server folder update {VERIFY}",
    "diff": "old new ignore patterns old_session new_session name",
    "assert_listing_fits": "server budget",
    "Upstream": "url headers",
}
ATTRIBUTES = {
    "Report": "ok checks normalised",
    "Check": "name status ok reason changes document",
    "Change": "difference breaks",
}
OPTIONS = {
    "recorder": "url header header-env listen max-sessions idle-timeout db name no-redact policy"
    " deterministic notes no-notes learn warn-loops single-client yes",
    "recorder demo": "db",
    "recorder wrap": "db policy deterministic learn warn-loops no-oauth dry-run",
    "recorder unwrap": "dry-run",
    "recorder approve": "db",
    "recorder prune": "db older-than max-size session name dry-run",
    "replay": "session name json follow fail-on-loop policy deterministic notes no-notes learn"
    " warn-loops single-client yes",
    "replay serve": "session name ignore misses listen max-sessions idle-timeout policy"
    " deterministic notes no-notes learn warn-loops single-client yes",
    "replay verify": "url header header-env allow ignore pattern timeout session name json",
    "replay snapshot": "url header header-env dir update allow ignore pattern timeout session"
    " name json",
    "replay diff": "ignore pattern old-session new-session name json",
    "replay stats": "session name against json",
    "replay report": "output session name",
    "replay model": "endpoint model prompt system rounds passes tool-choice finish-on temperature"
    " seed max-tokens timeout api-key-env db label session name ignore json policy"
    " deterministic notes no-notes learn warn-loops single-client yes",
    "replay import": "db name no-redact",
    "replay export": "format output session name since endpoint bodies",
}


@pytest.mark.parametrize("name", PARAMETERS)
def test_the_api_takes_its_parameters(name):
    assert set(PARAMETERS[name].split()) <= set(inspect.signature(getattr(api, name)).parameters)


def test_a_report_has_its_attributes(log):
    shutil.copy(LOGS / "released/http.db", log)
    report = api.verify(log, SERVER, allow=["*"])
    check = next(check for check in report.checks if check.changes)
    found = {"Report": report, "Check": check, "Change": check.changes[0]}

    for name, attributes in ATTRIBUTES.items():
        assert isinstance(found[name], getattr(api, name))
        assert [each for each in attributes.split() if not hasattr(found[name], each)] == []
    assert all(hasattr(check.changes[0].difference, each) for each in ("path", "old", "new"))
    assert not report.ok and check.name in str(report)


def test_the_mock_runs_in_process_and_as_a_command(log):
    shutil.copy(LOGS / "released/http.db", log)
    with Log(log) as opened:
        mock = Mock(opened, opened.sessions(), ignore=["arguments.nonce"])
        lines = mock.connect().send(b'{"jsonrpc":"2.0","id":1,"method":"tools/list"}')
        assert json.loads(lines[-1])["result"]["tools"] and not mock.misses
    with api.MockServer(log, "--ignore", "arguments.nonce") as server:
        assert server.parameters.command == server.command and str(log) in server.args
        assert not server.misses


def test_bad_input_raises_the_documented_error(log):
    with pytest.raises(UserError):
        api.diff(log, log)


@pytest.mark.parametrize("fixture", ["recorded_call", "mock_server"])
def test_the_pytest_plugin_has_its_fixtures(fixture):
    assert pkgutil.resolve_name(f"replay.pytest_plugin:{fixture}")


@pytest.mark.parametrize("title", OPTIONS)
def test_each_command_has_its_options(title):
    name, _, subcommand = title.partition(" ")
    program = {"recorder": recorder.cli.program, "replay": replay.cli.program}[name]
    command = program.command(subcommand or None)

    flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
    assert {f"--{option}" for option in OPTIONS[title].split()} <= flags
