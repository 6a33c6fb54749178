"""What becomes of each kind of entry."""

import json
import sys

import pytest

from recorder.configs import jsonc, plan, toml
from recorder.configs.diff import diff
from recorder.configs.launch import Launch

RECORDER = "/opt/bin/recorder"
BEARER = {"Authorization": "Bearer ${TOKEN}"}


def config(**entry):
    return json.dumps({"mcpServers": {"s": entry}})


def entry_of(text):
    return json.loads(text)["mcpServers"]["s"]


def wrap(text, parse=jsonc.parse, **launch):
    return plan.edited(text, plan.wrap(text, parse, (), Launch(RECORDER, **launch)))


def unwrap(text, parse=jsonc.parse):
    return plan.edited(text, plan.unwrap(text, parse, ()))


def test_the_command_moves_into_args_in_the_layout_of_the_file():
    before = """{"servers": {"files": {
        "command": "npx", // pinned
        "args": [
            "server@1.2", /* the root */ "${workspaceFolder}",
        ],
    }}}"""
    after = """{"servers": {"files": {
        "command": "/opt/bin/recorder", // pinned
        "args": [
            "--name",
            "files",
            "--",
            "npx",
            "server@1.2", /* the root */ "${workspaceFolder}",
        ],
    }}}"""

    assert wrap(before) == after


def test_header_values_go_to_the_environment_and_never_to_the_command_line():
    wrapped = wrap(config(type="http", url="https://a.example/mcp", headers=BEARER))

    assert entry_of(wrapped) == {
        "type": "stdio",
        "command": RECORDER,
        "args": [
            *("--name", "s", "--url", "https://a.example/mcp"),
            *("--header-env", "Authorization=RECORDER_HEADER_AUTHORIZATION"),
        ],
        "env": {
            "RECORDER_HEADER_AUTHORIZATION": "Bearer ${TOKEN}",
            "RECORDER_UNWRAP": "url headers type=http",
        },
    }


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"url": "https://mcp.figma.com/mcp"}, "only clients that it knows"),
        ({"url": "http://localhost/mcp", "oauth": {"clientId": "a"}}, "redirect URI"),
        ({"url": "http://localhost/mcp", "oauth": {"clientSecret": "a"}}, "clientSecret"),
        ({"url": "http://localhost/mcp", "authProviderType": "google"}, "authProviderType"),
        ({"url": "unix:///run/a.sock"}, "not http"),
        ({"url": "http://localhost/mcp", "headersHelper": "sh"}, "headersHelper"),
        ({"url": "http://localhost/mcp", "bearer_token_env_var": "T"}, "bearer_token_env_var"),
        ({"url": "http://localhost/mcp", "type": "sdk"}, "sdk"),
        ({"url": "http://localhost/mcp", "headers": {"A-B": "1", "a_b": "2"}}, "header names"),
        ({"url": "http://localhost/mcp", "headers": {"X-Team": ""}}, "may be empty"),
        ({"url": "http://localhost/mcp", "headers": {"X-Team": "${TEAM:-}"}}, "may be empty"),
        ({"command": "npx -y server"}, "has a space"),
        ({"command": ["npx"]}, "command"),
        ({"command": "npx", "args": "-y server"}, "args"),
        ({"command": "npx", "sandboxEnabled": True}, "sandbox"),
        ({"command": "node", "dev": {"debug": {"type": "node"}}}, "debug"),
        ({"command": "npx", "experimental_environment": "remote"}, "another machine"),
        ({"disabled": True}, "neither"),
    ],
)
def test_an_entry_that_cannot_be_wrapped_safely_is_left_alone(entry, reason):
    [step] = plan.wrap(config(**entry), jsonc.parse, (), Launch(RECORDER))

    assert not step.edits
    assert reason in step.reason


@pytest.mark.parametrize(
    "url",
    [
        f"https://a.example/?s={'aB1cD2eF%2F' * 4}",
        "https://me:pw@a.example/mcp",
        "https://a.example/mcp?api_key=1",
        "https://a.example/${env:MY_TOKEN}/mcp",
        f"https://a.example/s/{'a1' * 16}/mcp",
        f"https://a.example/s/{'a1b.' * 8}/mcp",
        f"https://a.example/fc-{'ab' * 16}/mcp",
        "https://a.example#access_token=x",
    ],
)
@pytest.mark.parametrize("more", [{}, {"headers": {}}, {"headers": BEARER}])
def test_a_url_that_may_be_a_secret_is_on_no_command_line_and_in_no_diff(url, more):
    before = config(url=url, **more)
    wrapping = plan.wrap(before, jsonc.parse, (), Launch(RECORDER))
    wrapped = plan.edited(before, wrapping)
    shown = [*diff(before, wrapping), *diff(wrapped, plan.unwrap(wrapped, jsonc.parse, ()))]

    assert entry_of(wrapped)["env"]["RECORDER_URL"] == url
    assert "a.example" not in str([entry_of(wrapped)["args"], wrapping[0].login, shown])
    assert unwrap(wrapped) == before


def test_a_server_is_wrapped_once_the_user_says_that_it_has_no_sign_in():
    assert entry_of(wrap(config(url="https://mcp.figma.com"), no_oauth=True))["command"] == RECORDER


def test_an_entry_that_would_not_come_back_exactly_is_the_only_one_left_alone():
    text = r'{"servers": {"a": {"command": "a"}, "b": {"\u0075rl": "http://localhost/"}}}'

    steps = plan.wrap(text, jsonc.parse, (), Launch(RECORDER))

    assert [step.outcome for step in steps] == ["wrapped", "left alone"]


def test_a_program_whose_path_has_a_space_is_wrapped(tmp_path):
    (program := tmp_path / "my server").touch()

    assert entry_of(wrap(config(command=str(program))))["args"][-1] == str(program)


def test_a_servers_python_variables_do_not_steer_the_proxy():
    wrapped = entry_of(wrap(config(command="python", env={"PYTHONPATH": "src"})))

    assert [wrapped["command"], *wrapped["args"][:2]] == [sys.executable, "-E", RECORDER]


def test_unwrap_keeps_edits_made_in_between():
    wrapped = wrap(config(command="npx"))
    edited = wrapped.replace('"npx"]', '"bunx", "-v"], /* mine */ "env": {"A": "b"}')

    assert unwrap(edited) == (
        '{"mcpServers": {"s": {"command": "bunx", "args": ["-v"], /* mine */ "env": {"A": "b"}}}}'
    )


def test_unwrap_keeps_a_new_url_and_a_new_token():
    def change(text):
        return text.replace("a.example", "b.example").replace("TOKEN", "NEW")

    before = config(serverUrl="https://a.example/mcp", headers=BEARER)

    assert unwrap(change(wrap(before))) == change(before)


def test_unwrap_does_not_drop_a_variable_that_a_url_entry_cannot_hold():
    edited = wrap(config(url="http://localhost/")).replace('"env": {', '"env": {"A": "b", ')

    [step] = plan.unwrap(edited, jsonc.parse, ())

    assert (step.outcome, step.edits) == ("left alone", ())


def test_unwrap_after_codex_has_moved_env_to_a_table_of_its_own():
    wrapped = wrap('[mcp_servers.s]\nurl = "http://localhost/"\n', toml.parse)
    reprinted = wrapped.replace("env = {", "[mcp_servers.s.env]\n").replace("}", "")

    assert toml.parse(unwrap(reprinted, toml.parse)).value == {
        "mcp_servers": {"s": {"url": "http://localhost/", "http_headers": {}}}
    }


@pytest.mark.parametrize(
    "words",
    [
        ["recorder", "--learn"],
        ["C:\\bin\\Recorder.EXE"],
        ["python", "-m", "recorder"],
        ["uvx", "--from", "mcp-session-recorder", "recorder"],
    ],
)
def test_an_entry_wrapped_by_hand_is_recognised(words):
    text = config(command=words[0], args=[*words[1:], "--", "npx", "--", "a"])

    assert entry_of(unwrap(wrap(text))) == {"command": "npx", "args": ["--", "a"]}


@pytest.mark.parametrize(
    "words",
    [
        ["npx", "recorder", "--url", "http://localhost/"],
        ["uv", "run", "--directory", "/src/mcp-session-recorder", "--", "python", "server.py"],
    ],
)
def test_another_program_with_our_name_in_its_args_is_not_taken_for_the_proxy(words):
    text = config(command=words[0], args=words[1:])

    assert unwrap(text) == text
    assert entry_of(wrap(text))["command"] == RECORDER


def test_wrapping_again_sets_the_options_given_and_keeps_the_others():
    before = config(command="npx", args=["--db", "theirs"])
    once = wrap(before, options=[("--db", "/a.db"), ("--policy", "/p.toml")])

    twice = wrap(once, options=[("--db", "/b.db")])

    assert entry_of(twice)["args"] == [
        *("--name", "s", "--policy", "/p.toml", "--db", "/b.db"),
        *("--", "npx", "--db", "theirs"),
    ]
    assert wrap(twice) == twice
    assert unwrap(twice) == before


def test_wrapping_again_names_the_values_that_it_drops():
    once = wrap(config(command="npx"), options=[("--deterministic", "a"), ("--deterministic", "b")])

    [step] = plan.wrap(once, jsonc.parse, (), Launch(RECORDER, [("--deterministic", "b")]))

    assert step.outcome == "updated, dropping --deterministic a"


@pytest.mark.parametrize("entry", [{"command": "npx"}, {"url": "http://localhost/mcp"}])
def test_a_switch_is_added_once_and_goes_with_the_proxy(entry):
    before = config(**entry)

    twice = wrap(wrap(before, switches=["--learn"]), switches=["--learn", "--warn-loops"])

    assert [word for word in entry_of(twice)["args"] if word in ("--learn", "--warn-loops")] == [
        *("--learn", "--warn-loops")
    ]
    assert wrap(twice, switches=["--warn-loops"]) == twice
    assert unwrap(twice) == before


def test_wrapping_again_repairs_the_path_of_a_recorder_that_has_moved(tmp_path):
    stale = config(command=str(tmp_path / "recorder"), args=["--", "npx"])

    assert entry_of(wrap(stale)) == {"command": RECORDER, "args": ["--", "npx"]}


@pytest.mark.parametrize("indent", [None, 2])
def test_the_diff_shows_no_value_that_stays_as_it_is(indent):
    servers = {
        "a": {"command": "npx", "args": ["SECRET"], "env": {"A": "SECRET", "B": 12345}},
        "b": {"url": "https://a.example/mcp", "headers": {"X-Api-Key": "SECRET"}},
        "c": {"url": "https://a.example/mcp?key=SECRET"},
    }
    text = json.dumps({"login": "SECRET", "mcpServers": servers, "key": "SECRET"}, indent=indent)
    text = text.replace('"npx",', '"npx", /* SECRET */')

    wrapping = "\n".join(diff(text, plan.wrap(text, jsonc.parse, (), Launch(RECORDER))))
    unwrapping = "\n".join(diff(wrap(text), plan.unwrap(wrap(text), jsonc.parse, ())))

    for shown in (wrapping, unwrapping):
        assert RECORDER in shown
        assert '"X-Api-Key": "…"' in shown
        assert "SECRET" not in shown
        assert "12345" not in shown


def test_the_diff_leaves_out_a_comment_that_ends_on_a_changed_line():
    text = '{"servers": {"s": {/* old token:\n hunter2 */ "command": "npx"}}}'

    shown = list(diff(text, plan.wrap(text, jsonc.parse, (), Launch(RECORDER))))

    assert shown[1] == '- "command": "npx"}'
    assert "hunter2" not in str(shown)
