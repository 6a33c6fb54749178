"""The README's path from end to end, with real clients and servers and a home folder of its own."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

from tests.interop import peers
from tests.support.commands import one_line_error, run

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")
TESTING = (ROOT / "docs/testing.md").read_text(encoding="utf-8")
SCRIPTS = Path(sysconfig.get_path("scripts"))
SHORT_PATH = "/usr/bin:/bin"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux paths")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in ("RECORDER_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "CI"):
        monkeypatch.delenv(variable, raising=False)
    return tmp_path


def shell(line, *more):
    program, *args = shlex.split(line)
    return run([SCRIPTS / program], *args, *more)


def succeeds(line, *more):
    done = shell(line, *more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_the_readme_says(line, *more):
    assert line in README
    return succeeds(line, *more)


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def use(client, entry, *calls):
    """Start an entry as a desktop app does: in the root folder, with few variables."""
    variables = {"PATH": SHORT_PATH, "HOME": Path.home()} | entry.get("env", {})
    start = [
        "env",
        "-i",
        "-C",
        entry.get("cwd", "/"),
        *map("{0[0]}={0[1]}".format, variables.items()),
    ]
    done = peers.drive(
        client, [*start, entry["command"], *entry["args"]], [peers.LIST_TOOLS, *calls]
    )
    return [outcome.text for outcome in done.outcomes[1:]]


def git(*args):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    return subprocess.check_output(["git", *identity, *args], text=True).strip()


def test_wrap_find_a_loop_stop_it_snapshot_break_the_server_and_unwrap(home):
    project = Path.cwd()
    save(project / "a.txt", "hello")
    git("init", "--quiet")
    save(project / ".git/info/exclude", "report.html\ngit.db\nsnapshots\n")
    git("add", ".")
    git("commit", "--message", "First")
    server, files = peers.git(project), peers.filesystem(project)
    servers = {
        "git": {"command": server[0], "args": server[1:]},
        "files": {"command": files[0], "args": files[1:]},
    }
    before = json.dumps({"mcpServers": servers}, indent=2)
    config = save(home / ".config/Claude/claude_desktop_config.json", before)
    repository = {"repo_path": str(project)}
    loop = [peers.call("git_show", repository | {"revision": git("rev-parse", "HEAD")})] * 6

    def entry(name):
        return json.loads(config.read_text())["mcpServers"][name]

    as_the_readme_says("recorder wrap claude-desktop")
    read = peers.call("read_text_file", {"path": str(project / "a.txt")})
    assert use("ts2-auto", entry("files"), read) == ["hello"]
    warned = use("ts1", entry("git"), peers.call("git_status", repository), *loop)[1:]
    assert ["recorder proxy" in answer for answer in warned] == [False] * 2 + [True] * 4

    assert "to cut it: --stop-after 5" in succeeds("replay")
    assert "1 call would have been refused" in as_the_readme_says("replay --stop-after 5")
    as_the_readme_says("recorder wrap claude-desktop --stop-after 5")
    answers = use("ts1", entry("git"), *loop)
    assert ["was not run" in answer for answer in answers] == [False] * 5 + [True]

    log = home / ".local/state/mcp-session-recorder/session.db"
    assert "Choose with --name" in one_line_error(shell("replay serve", log))
    as_the_readme_says("replay report -o report.html")
    as_the_readme_says("replay export --name git -o git.db")
    mock = {"command": SCRIPTS / "replay", "args": ["serve", project / "git.db"]}
    assert use("ts1", mock, *loop) == answers
    as_the_readme_says("replay snapshot git.db --update")
    as_the_readme_says("replay snapshot git.db --", *server)

    save(project / "a.txt", "changed")
    broken = shell("replay snapshot git.db --", *server)
    assert broken.returncode == 1
    assert "changed  git_status-1" in broken.stdout

    as_the_readme_says("recorder unwrap claude-desktop")
    assert config.read_text() == before


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


def test_the_readme_s_suite_passes_until_the_server_breaks():
    save(Path("test_weather.py"), block(README, "python"))
    save(Path("weather.yaml"), block(README, "yaml"))
    save(Path("conftest.py"), re.search(r"`(pytest_plugins = .*?)`", README)[1])
    server = Path(shutil.copy(ROOT / "tests/examples/server.py", "."))

    as_the_readme_says("replay snapshot weather.yaml --update")
    save(server, server.read_text().replace('"Oslo": 4', '"Oslo": 5'))
    broken = shell("pytest -q")

    assert "1 failed, 4 passed" in broken.stdout
    assert "Oslo: 5 C" in broken.stdout


def test_the_author_s_path_from_a_first_suite_to_a_failure_in_a_clone(home, monkeypatch):
    monkeypatch.setenv("PATH", f"{SCRIPTS}:{SHORT_PATH}")
    walk = TESTING[TESTING.index("## A first suite") :]
    init, update, add, check = re.findall(r"^   ((?:replay|git) .*)", walk, re.MULTILINE)
    server, suite = Path(shutil.copy(ROOT / "tests/examples/server.py", ".")), Path("weather.yaml")
    git("init", "--quiet")

    succeeds(init)
    save(suite, suite.read_text().replace("city: example", "city: Oslo"))
    succeeds(update)
    git(*add.split()[1:], server)
    git("commit", "--message", "Add a suite")
    git("clone", "--quiet", ".", home / "ci")
    monkeypatch.chdir(home / "ci")
    succeeds(check)
    save(server, server.read_text().replace('"Oslo": 4', '"Oslo": 5'))
    broken = shell(check)

    assert broken.returncode == 1
    assert textwrap.indent(broken.stdout, "   ") in walk


def test_the_typescript_recipe_passes_until_the_server_breaks(monkeypatch):
    npm = shutil.which("npm")
    monkeypatch.setenv("PATH", f"{SCRIPTS}:{peers.PEERS / 'bin'}:{os.environ['PATH']}")
    recipe = TESTING[TESTING.index("## A TypeScript project") :]
    for language, name in {
        "yaml": "weather.yaml",
        "json": "package.json",
        "ts": "agent.test.ts",
    }.items():
        save(Path(name), block(recipe, language))
    Path("node_modules").symlink_to(peers.installed("node/node_modules"))
    server = Path(shutil.copy(peers.HERE / "servers/weather.ts", "."))

    assert run([npm, "run", "snapshots"]).returncode == 0
    passed = run([npm, "test"])
    save(server, server.read_text().replace("Oslo: 4", "Oslo: 5"))
    broken = run([npm, "test"])

    assert passed.returncode == 0 and "pass 1" in passed.stdout, passed.stdout + passed.stderr
    assert broken.returncode == 1 and "Oslo: 5 C" in Path("junit.xml").read_text()


def test_wrapped_entries_with_a_folder_variables_and_headers_start(home):
    save(home / "tools/lib/json.py", "raise SystemExit('this is for the server alone')")
    launcher = f"#!/bin/sh\nunset PYTHONPATH\nexec {shlex.join(peers.filesystem('.'))}"
    save(home / "tools/start", launcher).chmod(0o755)
    token = "s3cret-from-the-prompt"
    listing = peers.call("list_allowed_directories")
    front = ["env", f"RECORDER_TOKEN={token}", *peers.RECORDER, "--db", home / "front.db"]
    with peers.listening(
        [*front, "--listen", "http://127.0.0.1:{port}/mcp", "--", *peers.filesystem(home)]
    ) as port:
        servers = {
            "local": {
                "command": "./start",
                "cwd": "${userHome}/tools",
                "env": {"PYTHONPATH": "${userHome}/tools/lib"},
            },
            "remote": {
                "type": "http",
                "url": f"http://127.0.0.1:{port}/mcp",
                "headers": {"Authorization": "Bearer ${input:token}"},
            },
        }
        config = save(Path(".vscode/mcp.json"), json.dumps({"servers": servers}))

        succeeds("recorder wrap vscode --warn-loops")
        filled = config.read_text().replace("${input:token}", token)
        entries = json.loads(filled.replace("${userHome}", str(home)))["servers"]

        assert use("ts1", entries["local"], listing)[0].endswith(str(home / "tools"))
        assert use("ts1", entries["remote"], listing)[0].endswith(str(home))
    assert token not in " ".join(entries["remote"]["args"])
    assert (
        token.encode() not in (home / ".local/state/mcp-session-recorder/session.db").read_bytes()
    )
