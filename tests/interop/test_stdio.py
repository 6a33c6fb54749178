"""Real clients and real servers cannot tell that the stdio proxy is there, until they repeat."""

import json
import subprocess

import pytest

from tests.interop import peers
from tests.interop.peers import LIST_TOOLS, Step, accept, call, completion, drive, recorded

AWKWARD = 'naïve ☃ 😀 "quoted" \\ \u2028 \x1b[31m\r\n' * 3000
TOKEN = "ghp_" + "a1B2c3" * 6


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A git repository with one commit and one change."""
    folder = tmp_path_factory.mktemp("project").resolve()
    (folder / "awkward.txt").write_bytes(AWKWARD.encode())
    (folder / "settings.env").write_text(f"GITHUB_TOKEN={TOKEN}\n")
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in ["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "First"]:
        subprocess.run([*git, *words], check=True)
    (folder / "settings.env").write_text(f"GITHUB_TOKEN={TOKEN}\nDEBUG=1\n")
    return folder


def git_session(folder):
    repository = {"repo_path": str(folder)}
    return peers.git(folder), [
        LIST_TOOLS,
        *[call("git_status", repository)] * 3,
        [call("git_log", repository), call("git_diff_unstaged", repository)],
        call("git_show", repository | {"revision": "no-such-revision"}),
        call("no_such_tool"),
    ]


def filesystem_session(folder):
    draft = {"path": str(folder / ".git/draft.txt")}
    return peers.filesystem(folder), [
        LIST_TOOLS,
        *[call("read_text_file", {"path": str(folder / "awkward.txt")})] * 3,
        call("read_text_file", {"path": str(folder / "settings.env")}),
        call("write_file", draft | {"content": AWKWARD}),
        [call("read_text_file", draft), call("read_media_file", draft)],
        call("read_text_file", {"path": str(folder / "missing.txt")}),
    ]


def everything_session(_folder):
    return peers.everything(), [
        Step("prompts/list"),  # by its answer, the tools that need our capabilities are there
        LIST_TOOLS,
        *[call("get-sum", {"a": 0.1, "b": 1e21})] * 3,
        call("echo", {"message": TOKEN}, meta={"example.com/trace": 1}),
        [call("get-tiny-image"), call("get-structured-content", {"location": "Chicago"})],
        call("trigger-sampling-request", {"prompt": "Hello?"}),
        call("trigger-elicitation-request"),
        peers.get_prompt("args-prompt", {"city": "Oslo"}),
        peers.read_resource("demo://resource/static/document/architecture.md"),
        peers.read_resource("demo://missing"),
    ]


def replayed(log):
    """The sessions of a log, each of which the core decides in the same way again."""
    output = subprocess.check_output([*peers.REPLAY, log, "--json"])
    sessions = json.loads(output)["sessions"]
    assert {session["diverged"] for session in sessions} == {False}
    return sessions


def outcomes(log):
    return [call["outcome"] for session in replayed(log) for call in session["calls"]]


@pytest.mark.parametrize("session", [git_session, filesystem_session, everything_session])
@pytest.mark.parametrize("client", ["py2-legacy", "py2-auto", "ts1", "ts2-auto"])
def test_the_client_gets_what_it_gets_without_the_proxy(client, session, folder, log):
    server, steps = session(folder)
    script = {"sample": [completion("Hello.")], "elicit": [accept(name="Ada")]}

    direct = drive(client, server, steps, **script)
    proxied = drive(client, recorded(log, server), steps, **script)

    assert proxied == direct
    failed = [got for got in direct.outcomes if got.error or got.result.get("isError")]
    assert 1 <= len(failed) <= 2  # only the steps that are meant to fail
    assert any(TOKEN in json.dumps(got.result) for got in proxied.outcomes)
    assert TOKEN.encode() not in log.read_bytes()
    assert outcomes(log).count("answered") >= 5


@pytest.mark.parametrize("client", ["py2-auto", "ts2-auto"])
def test_progress_and_input_required_rounds_pass_through(client, log):
    steps = [
        call("test_tool_with_progress", progress=True),
        *[call("test_input_required_result_elicitation")] * 3,
    ]

    run = drive(client, recorded(log, peers.example()), steps, elicit=[accept(name="Ada")])

    assert run.protocol == peers.MODERN
    assert [update["progress"] for update in run.outcomes[0].progress] == [0, 50, 100]
    assert ["Ada" in got.text for got in run.outcomes[1:]] == [True] * 3
    assert "noted" not in outcomes(log)


def assert_two_answers_then_notes(run, tool, log):
    _listing, first, second, *notes = run.outcomes
    assert first == second
    assert not first.result.get("isError")
    for times_asked, note in enumerate(notes, 3):
        assert tool in note.text
        assert not note.result.get("isError")
        assert note.result["_meta"]["recorder/repeat"] == {"timesAsked": times_asked}
        if "structuredContent" in first.result:
            assert "recorder proxy" in note.result["structuredContent"]["recorder/note"]
    assert not run.faults
    assert outcomes(log) == ["answered", "answered", "noted", "noted"]


def listed(run, name):
    return next(tool for tool in run.outcomes[0].result["tools"] if tool["name"] == name)


@pytest.mark.parametrize("client", ["py1", "py2-legacy", "py2-auto", "ts1", "ts2-auto"])
def test_the_client_accepts_a_note(client, folder, log):
    server = recorded(log, peers.git(folder), "--deterministic", "git_show", "--single-client")
    show = call("git_show", {"repo_path": str(folder), "revision": "HEAD"})

    run = drive(client, server, [LIST_TOOLS, *[show] * 4])

    assert run.protocol == (peers.MODERN if client.endswith("auto") else peers.LEGACY)
    assert listed(run, "git_show")["_meta"]["recorder/deterministic"] is True
    assert not run.outcomes[-1].result.get("isError")
    assert_two_answers_then_notes(run, "git_show", log)


@pytest.mark.parametrize("client", ["py1", "py2-legacy", "ts1", "ts2-legacy"])
def test_the_client_accepts_a_note_for_a_tool_with_an_output_schema(client, folder, log):
    server = recorded(log, peers.filesystem(folder), "--deterministic", "read_*", "--single-client")
    (folder / "long.txt").write_text("A line of a long file.\n" * 100)
    read = call("read_text_file", {"path": str(folder / "long.txt")})

    run = drive(client, server, [LIST_TOOLS, *[read] * 4])

    assert "long file" not in json.dumps(run.outcomes[-1].result)
    assert "outputSchema" in listed(run, "read_text_file")
    assert_two_answers_then_notes(run, "read_text_file", log)


@pytest.mark.parametrize("client", ["py2-modern", "ts2-auto"])
def test_a_modern_client_accepts_a_note_for_a_tool_with_an_output_schema(client, log):
    server = recorded(log, peers.example(), "--deterministic", "test_simple_text")

    run = drive(client, server, [LIST_TOOLS, *[call("test_simple_text")] * 4])

    assert run.protocol == peers.MODERN
    assert "outputSchema" in listed(run, "test_simple_text")
    assert_two_answers_then_notes(run, "test_simple_text", log)


@pytest.mark.parametrize("client", ["py1", "py2-auto", "ts1", "ts2-auto"])
def test_the_client_accepts_a_warning_under_a_closed_output_schema(client, folder, log):
    server = recorded(log, peers.filesystem(folder), "--warn-loops")
    read = call("read_text_file", {"path": str(folder / "awkward.txt")})

    run = drive(client, server, [LIST_TOOLS, *[read] * 3])

    first, third = (run.outcomes[index].result["structuredContent"] for index in (1, 3))
    assert listed(run, "read_text_file")["outputSchema"]["additionalProperties"] is False
    assert "recorder proxy" in third.pop("recorder/note")
    assert third == first and not run.faults
