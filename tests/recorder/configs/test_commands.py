"""`recorder wrap` and `recorder unwrap` on real files, in a home folder of their own."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from recorder.cli import main
from recorder.configs import files
from recorder.configs.clients import known_files
from recorder.configs.launch import installed_recorder
from recorder.errors import UserError
from recorder.terminal import shell_line

JSON = b'{"mcpServers": {"a": {"command": "npx"}, "b": {"url": "https://b.example/mcp"}}}'
TOML = b'[mcp_servers.a]\r\ncommand = "npx"\r\n'
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="names Linux paths or modes")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    for variable in ("XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "COPILOT_HOME"):
        monkeypatch.delenv(variable, raising=False)
    for variable in ("CLINE_DIR", "CLINE_DATA_DIR", "GOOSE_PATH_ROOT", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.delenv(variable, raising=False)
    return tmp_path


@pytest.fixture
def recorder(monkeypatch, capsys):
    def run(*args):
        monkeypatch.setattr(sys, "argv", ["pytest", *map(str, args)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return subprocess.CompletedProcess(args, stopped.value.code or 0, *capsys.readouterr())

    return run


def save(path, content=JSON):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


@linux_only
@pytest.mark.parametrize(
    ("client", "paths"),
    [
        ("claude-desktop", [".config/Claude/claude_desktop_config.json"]),
        ("claude-code", [".claude.json", "project/.mcp.json"]),
        ("cursor", [".cursor/mcp.json", "project/.cursor/mcp.json"]),
        ("VS Code", [".config/Code/User/mcp.json", "project/.vscode/mcp.json"]),
        ("codex", [".codex/config.toml", "project/.codex/config.toml"]),
        ("gemini", [".gemini/settings.json", "project/.gemini/settings.json"]),
        ("windsurf", [".codeium/windsurf/mcp_config.json"]),
        ("vscode", [".copilot/mcp-config.json", "project/.mcp.json"]),
        ("Copilot CLI", [".copilot/mcp-config.json", "project/.github/mcp.json"]),
        ("cline", [".cline/data/settings/cline_mcp_settings.json"]),
        ("LM Studio", [".lmstudio/mcp.json"]),
        ("opencode", [".config/opencode/opencode.jsonc", "project/opencode.json"]),
        ("zed", [".config/zed/settings.json", "project/.zed/settings.json"]),
        ("goose", [".config/goose/config.yaml"]),
        ("continue", [".continue/config.yaml", "project/.continue/mcpServers/a.json"]),
    ],
)
def test_a_clients_name_stands_for_its_files(recorder, home, client, paths):
    content = TOML if client == "codex" else JSON
    configs = [save(home / path, content) for path in paths]

    assert recorder("wrap", client).returncode == 0
    assert all(b"--name=a" in config.read_bytes() for config in configs)
    assert recorder("unwrap", client).returncode == 0
    assert all(config.read_bytes() == content for config in configs)


def test_only_the_named_servers_are_wrapped_in_every_project(recorder, home):
    servers = {"mcpServers": {"a": {"command": "a"}, "b": {"command": "b"}}}
    config = save(home / "c.json", json.dumps({**servers, "projects": {"/p": servers}}).encode())

    report = recorder("wrap", config, "b").stdout

    assert report.splitlines()[1:3] == ["  b: wrapped", "  b (in /p): wrapped"]
    assert config.read_text().count('{"command": "a"}') == 2


def test_the_status_is_1_only_when_a_named_server_is_left_alone(recorder, home):
    config = save(home / "c.json", JSON.replace(b"https:", b"unix:"))

    assert recorder("wrap", config).returncode == 0
    named = recorder("wrap", config, "b")

    assert named.returncode == 1
    assert "b: left alone: its URL is not http" in named.stdout


def test_a_server_that_may_need_a_sign_in_gets_the_command_for_it(recorder, home):
    assert "  recorder login https://b.example/mcp\n" in recorder("wrap", save(home / "c")).stdout
    assert "recorder login" not in recorder("wrap", save(home / "d"), "--no-oauth").stdout


def test_with_no_argument_the_clients_and_servers_are_listed(recorder, home):
    assert "No client's config" in recorder("wrap").stdout
    cursor, gemini = save(home / ".cursor/mcp.json"), save(home / ".gemini/settings.json", b"{")
    recorder("wrap", "cursor", "a")
    before = cursor.read_bytes()

    *listed, broken = recorder("wrap").stdout.splitlines()

    assert listed == [
        *(f"cursor: {cursor}", "  a: wrapped", "  b: not wrapped"),
        "  To wrap: recorder wrap cursor",
    ]
    assert broken.startswith(f"gemini: Cannot parse {gemini}")
    assert cursor.read_bytes() == before


def test_a_file_that_clients_share_is_listed_once(recorder, home):
    shared = save(home / "project/.mcp.json")

    first, *_, last = listed = recorder("wrap").stdout.splitlines()

    assert (first, len(listed)) == (f"claude-code, vscode, copilot: {shared}", 4)
    assert last == f"  To wrap: {shell_line('recorder', 'wrap', str(shared))}"


def test_on_macos_only_terminal_programs_follow_xdg_config_home(home, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "xdg"))

    found = known_files()

    assert found["vscode"][0] == home / "Library/Application Support/Code/User/mcp.json"
    assert found["zed"][0] == home / ".config/zed/settings.json"
    assert found["opencode"][0] == home / "xdg/opencode/opencode.json"


def test_paths_are_made_absolute(recorder, home, private_state):
    config, policy = save(home / "c.json"), save(home / "project/p.toml", b"")

    recorder("wrap", config, "--db", "~/s.db", "--policy", "p.toml", "--deterministic", "get_*")

    entry = json.loads(config.read_text())["mcpServers"]["a"]
    assert Path(entry["command"]).is_absolute()
    assert entry["args"][1:-2] == [
        *("--warn-loops", "--home", str(private_state)),
        *("--db", str(home / "s.db"), "--policy", str(policy), "--deterministic", "get_*"),
    ]


@pytest.mark.parametrize(("name", "content"), [("c.json", JSON), ("c.toml", TOML)])
def test_loops_are_warned_of_unless_that_is_switched_off(recorder, home, name, content):
    config = save(home / name, content)

    for options in [], ["--no-warn-loops"], ["--warn-loops"], ["--no-warn-loops", "--learn"]:
        assert recorder("wrap", config, *options).returncode == 0
        assert ("--warn-loops" in config.read_text()) == ("--no-warn-loops" not in options)
    recorder("unwrap", config)

    assert config.read_bytes() == content


def test_keep_is_checked_and_passed_on(recorder, home):
    config = save(home / "c.json")

    assert recorder("wrap", config, "--keep", "30").returncode == 2
    assert config.read_bytes() == JSON
    recorder("wrap", config, "--keep", "30d")
    assert '"--keep", "30d"' in config.read_text()


def test_the_options_for_loops_are_passed_on(recorder, home):
    config = save(home / "c.json")

    recorder("wrap", config, "--stop-after", 9, "--no-advice")
    recorder("wrap", config, "--stop-after", 5, "--single-client")

    words = json.loads(config.read_text())["mcpServers"]["a"]["args"][1:-2]
    del words[2:4]  # --home
    assert words == ["--warn-loops", "--no-advice", "--single-client", "--stop-after", "5"]


def test_a_dry_run_and_a_second_wrap_write_nothing(recorder, home, private_state):
    config = save(home / "c.toml", TOML)

    assert '\n-command = "npx"\n+command = "' in recorder("wrap", config, "--dry-run").stdout
    assert config.read_bytes() == TOML
    recorder("wrap", config)
    once = config.read_bytes()

    assert "a: already wrapped" in recorder("wrap", config).stdout
    assert config.read_bytes() == once
    assert [backup.read_bytes() for backup in private_state.glob("backups/*")] == [TOML]


@linux_only
def test_a_link_and_the_mode_are_kept_and_the_backup_is_private(recorder, home, private_state):
    real = save(home / "dotfiles/mcp.json")
    real.chmod(0o640)
    (link := home / "c.json").symlink_to(real)

    recorder("wrap", link)

    [backup] = private_state.glob("backups/*")
    assert link.is_symlink()
    assert real.read_bytes() != JSON
    assert [stat.S_IMODE(file.stat().st_mode) for file in (real, backup)] == [0o640, 0o600]
    assert os.listdir(real.parent) == ["mcp.json"]


def test_a_byte_order_mark_and_bytes_that_are_not_utf8_are_kept(recorder, home):
    content = b"\xef\xbb\xbf// caf\xe9\r\n" + JSON
    config = save(home / "c.json", content)

    assert "a: wrapped" in recorder("wrap", config).stdout
    recorder("unwrap", config)

    assert config.read_bytes() == content


def test_what_the_client_wrote_a_moment_ago_is_not_overwritten(home):
    config = files.read(save(home / "project/c.json"))
    config.path.write_text("{}")

    with pytest.raises(UserError, match="just changed"):
        files.write(config, "ours")

    assert [file.read_text() for file in config.path.parent.iterdir()] == ["{}"]


@pytest.mark.parametrize(
    ("name", "content", "more", "cause"),
    [
        ("c.json", b'{"mcpServers": {\n"a" {}}}', [], "line 2"),
        ("c.json", b"[" * 100_000, [], "Cannot parse"),
        ("c.json", JSON.decode().encode("utf-16"), [], "UTF-16"),
        ("c.json", b"", [], "No MCP servers"),
        ("c.json", JSON, ["a", "c"], "no server named c. It has: a, b."),
        ("c.json", JSON, ["--policy", "none.toml"], "policy file"),
        ("c.toml", TOML + b'command = "twice"', [], "command"),
    ],
    ids=["syntax", "depth", "utf-16", "empty", "server", "policy", "toml"],
)
def test_bad_input_gets_one_line_and_changes_nothing(recorder, home, name, content, more, cause):
    config = save(home / name, content)

    result = recorder("wrap", config, *more)

    [line] = result.stderr.splitlines()
    assert cause in line
    assert (result.returncode, config.read_bytes()) == (2, content)


def test_an_unknown_client_gets_the_list_of_clients(recorder):
    assert "claude-desktop, claude-code" in recorder("wrap", "claude").stderr


def test_a_name_that_the_terminal_cannot_show_is_spelled_out(home):
    config = save(home / "c.json", '{"servers": {"café": {"command": "a"}}}'.encode())
    command = [installed_recorder(), "wrap", config, "--dry-run"]

    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})

    assert rb"caf\xe9: would be wrapped" in output


@linux_only
def test_a_wrapped_entry_runs_with_a_short_path_and_the_servers_own_variables(recorder, home):
    answer = '{"jsonrpc":"2.0","id":1,"result":{}}'
    save(home / "bin/server", f"#!/bin/sh\nread line\necho '{answer}'\n".encode()).chmod(0o755)
    save(home / "src/typer.py", b"raise SystemExit('a module meant for the server')")
    env = {"PATH": str(home / "bin"), "PYTHONPATH": str(home / "src"), "HOME": str(home)}
    servers = {"mcpServers": {"a": {"command": "server", "env": env}}}
    config = save(home / "c.json", json.dumps(servers).encode())
    recorder("wrap", config, "--db", "s.db")
    entry = json.loads(config.read_text())["mcpServers"]["a"]

    output = subprocess.check_output(
        [entry["command"], *entry["args"]],
        input='{"jsonrpc":"2.0","id":1,"method":"ping"}\n',
        env=entry["env"],
        cwd=home,
        text=True,
    )

    assert output == f"{answer}\n"
    assert (home / "project/s.db").exists()
