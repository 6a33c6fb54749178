"""opencode, Zed, Goose and Continue, and the settings for sign-in."""

import json
from pathlib import Path

import pytest
import yaml as pyyaml
from hypothesis import given, settings
from hypothesis import strategies as st

from recorder.configs import jsonc, plan, toml, yaml
from recorder.configs.diff import diff
from recorder.configs.launch import Launch
from recorder.configs.stand_ins import with_stand_ins
from recorder.errors import UserError

RECORDER = "/opt/bin/recorder"
URL = "https://a.example/mcp"
SAMPLES = Path(__file__).with_name("samples")


def plans(text, parse=jsonc.parse, **launch):
    return plan.wrap(text, parse, (), Launch(RECORDER, **launch))


def wrap(text, parse=jsonc.parse, **launch):
    return plan.edited(text, plans(text, parse, **launch))


def unwrap(text, parse=jsonc.parse):
    return plan.edited(text, plan.unwrap(text, parse, ()))


def sample(name):
    return (SAMPLES / name).read_text(), yaml.parse if name.endswith("yaml") else jsonc.parse


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.iterdir()))
def test_every_server_is_wrapped_updated_and_restored(name, mark, ending):
    text, parse = sample(name)
    text = mark + text.replace("\n", ending)

    once = wrap(text, parse, options=[("--db", "/a.db")])
    twice = wrap(once, parse, options=[("--db", "/b.db")], switches=["--learn"])

    assert [each.outcome for each in plans(text, parse)] == ["wrapped"] * 3
    assert (twice.count("/a.db"), twice.count("/b.db")) == (0, 3)
    assert twice.count("\n") == twice.count(ending)
    assert unwrap(twice, parse) == text


def test_opencode_keeps_its_command_in_one_list():
    servers = jsonc.parse(wrap(*sample("opencode.jsonc"))).value["mcp"]

    assert servers["files"]["command"] == [RECORDER, "--name", "files", "--", "npx", "-y", "files"]
    assert servers["keyed"].keys() == {"type", "command", "environment"}
    assert servers["keyed"]["type"] == "local"
    assert servers["keyed"]["environment"]["RECORDER_HEADER_AUTHORIZATION"] == "Bearer {env:KEY}"
    assert servers["docs"]["command"][3:] == [
        *("--url", URL, "--client-id", "mine", "--scope", "read write"),
        *("--redirect-uri", "http://127.0.0.1:19876/mcp/oauth/callback"),
    ]


def test_goose_gets_its_own_names():
    servers = pyyaml.safe_load(wrap(*sample("goose.yaml")))["extensions"]

    assert servers["git"]["cmd"] == RECORDER
    assert servers["git"]["args"] == ["--name", "git", "--", "uvx", "mcp-server-git"]
    assert servers["docs"].keys() == {"enabled", "type", "name", "cmd", "args", "envs", "timeout"}
    assert servers["docs"]["type"] == "stdio"


@pytest.mark.parametrize("name", ["goose.yaml", "continue.yaml"])
def test_unwrap_after_the_client_has_printed_its_yaml_again(name):
    text, parse = sample(name)
    printed = pyyaml.safe_dump(pyyaml.safe_load(wrap(text, parse)), sort_keys=False)

    assert pyyaml.safe_load(unwrap(printed, parse)) == pyyaml.safe_load(text)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["--", "a, b", "# no", "- x", "${{ secrets.A }}", "é😀", "'", ""])),
    st.sampled_from([None, True, False]),
    st.sampled_from([None, '"', "'"]),
    st.booleans(),
)
def test_any_layout_of_yaml_starts_the_same_server(args, flow, style, is_sorted):
    config = {"mcpServers": [{"name": "s", "command": "npx", "args": args}]}
    text = pyyaml.safe_dump(
        config, default_flow_style=flow, default_style=style, sort_keys=is_sorted
    )

    wrapped = wrap(text, yaml.parse)

    assert pyyaml.safe_load(wrapped)["mcpServers"] == [
        {"name": "s", "command": RECORDER, "args": ["--name", "s", "--", "npx", *args]}
    ]
    assert unwrap(wrapped, yaml.parse) == text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("mcpServers:\n- name: a\n  command: npx\n  args: &both [x]\n", "anchor"),
        ("base: &b {command: npx}\nmcpServers:\n- name: a\n  <<: *b\n", "anchor"),
        ("extensions:\n  a:\n    type: sse\n    uri: https://${HOST}/mcp\n", "variables"),
        ("context_servers: {a: {command: npx, args: [], remote: true}}", "another machine"),
    ],
)
def test_what_a_change_would_break_is_left_alone(text, reason):
    [step] = plans(text, yaml.parse)

    assert reason in step.reason


@pytest.mark.parametrize("url", ["${MCP_URL}", "https://a.example/?a=1,2&b=${{ secrets.B }}"])
def test_a_url_with_a_variable_stays_off_the_command_line(url):
    text = f"mcpServers:\n- name: s\n  url: {url}\n"

    [server] = pyyaml.safe_load(wrap(text, yaml.parse))["mcpServers"]

    assert server["args"] == ["--name", "s", "--url-env", "RECORDER_URL"]
    assert server["env"]["RECORDER_URL"] == url
    assert unwrap(wrap(text, yaml.parse), yaml.parse) == text


def test_an_error_in_yaml_gives_the_place_and_not_the_line():
    with pytest.raises(ValueError, match="line 2 column") as error:
        yaml.parse("a: b\nkey: SECRET: c\n")

    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize(
    ("entry", "flags"),
    [
        ({}, []),
        ({"oauth": {}}, []),
        (
            {"oauth": {"clientId": "c", "callbackPort": 8080}},
            ["--client-id", "c", "--redirect-uri", "http://localhost:8080/callback"],
        ),
        ({"oauth": {"enabled": True, "scopes": ["a", "b"]}}, ["--scope", "a b"]),
    ],
)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_sign_in_is_carried_over(entry, flags, is_sorted):
    text = json.dumps({"mcpServers": {"s": {"url": URL, **entry}}}, sort_keys=is_sorted)

    wrapped = json.loads(wrap(text))["mcpServers"]["s"]

    assert wrapped.keys() == {"command", "args", "env"}
    assert wrapped["args"] == ["--name", "s", "--url", URL, *flags]
    assert plans(text)[0].login == [URL, *flags]
    assert json.loads(unwrap(json.dumps(json.loads(wrap(text)), indent=2))) == json.loads(text)


def test_the_scopes_of_codex_are_carried_over():
    text = f'[mcp_servers.s]\nurl = "{URL}"\nscopes = ["a", "b"] # why\n'

    wrapped = wrap(text, toml.parse)

    assert toml.parse(wrapped).value["mcp_servers"]["s"]["args"][-2:] == ["--scope", "a b"]
    assert unwrap(wrapped, toml.parse) == text


def test_the_diff_shows_no_comment_among_parked_settings():
    text = '{"servers": {"s": {"url": "http://localhost/", "oauth": {/* SECRET */}}}}'

    shown = "\n".join(diff(text, plans(text)))

    assert "RECORDER_UNWRAP_AFTER_url" in shown
    assert "SECRET" not in shown


def test_the_diff_shows_a_url_that_has_no_quotes():
    text = f"mcpServers:\n- name: s\n  url: {URL} # SECRET\n"

    assert f"-  url: {URL}" in diff(text, plans(text, yaml.parse))


def test_a_long_list_in_a_query_is_no_secret():
    url = f"{URL}?features=docs%2Caccount%2Cdatabase%2Cdebugging%2Cdevelopment%2Cfunctions"

    assert plans(json.dumps({"servers": {"s": {"url": url}}}))[0].login == [url]


def test_a_copy_with_stand_ins_has_each_clients_form(tmp_path):
    def copied(name):
        commands = {"files": ["mock", "x"]}
        return json.loads(with_stand_ins(str(SAMPLES / name), commands, tmp_path / "copy")[0])

    assert copied("opencode.jsonc")["mcp"] == {"files": {"type": "local", "command": ["mock", "x"]}}
    assert copied("zed.json")["context_servers"] == {"files": {"command": "mock", "args": ["x"]}}
    with pytest.raises(UserError, match="is YAML"):
        copied("goose.yaml")
    (tmp_path / "goose.yaml.bak").write_bytes((SAMPLES / "goose.yaml").read_bytes())
    with pytest.raises(UserError, match="is YAML"):
        copied(tmp_path / "goose.yaml.bak")
