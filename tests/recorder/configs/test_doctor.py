"""`recorder doctor` starts real proxies and servers."""

import json
import sys
from pathlib import Path

from tests.support.commands import RECORDER, recorder

SERVER = """
from mcp.server import MCPServer

server = MCPServer("one")
server.tool(name="hello")(lambda: "hello")
server.run()
"""
SECRET = "hunter2-4f9a1c77d0"


def wrapped(*server, **fields):
    return {"command": RECORDER[0], "args": [*RECORDER[1:], "--", *server], **fields}


def doctor(folder, servers, *options):
    (folder / "c.json").write_text(json.dumps({"mcpServers": servers}))
    done = recorder("doctor", folder / "c.json", *options)
    return done.returncode, dict(
        line.strip().split(": ", 1) for line in done.stdout.splitlines()[1:]
    )


def test_a_server_that_works_has_its_tools_counted(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVER_CODE", SERVER)
    servers = {
        "good": wrapped(sys.executable, "-c", "${SERVER_CODE}"),
        "bare": {"command": "npx"},
        "off": wrapped("npx", disabled=True),
        "asks": wrapped("npx", "${input:folder}"),
    }

    assert doctor(tmp_path, servers, "--timeout", 100) == (
        0,
        {
            "good": "ok, 1 tool",
            "bare": "not tried, as it is not wrapped",
            "off": "not tried, as it is disabled",
            "asks": "not tried, as ${input:folder} has no value here",
        },
    )


def test_each_failure_is_named_in_a_line_with_no_secret(tmp_path):
    crash = "import os, sys; sys.exit('bad key ' + os.environ['API_KEY'])"
    servers = {
        "missing": wrapped("no-such-program"),
        "crashes": wrapped(sys.executable, "-c", crash, env={"API_KEY": SECRET}),
        "moved": {"command": str(Path(tmp_path, "recorder")), "args": ["--", "npx"]},
    }

    status, lines = doctor(tmp_path, servers, "--timeout", 100)

    assert status == 1
    assert "Cannot start the server no-such-program" in lines["missing"]
    assert "bad key" in lines["crashes"] and SECRET not in lines["crashes"]
    assert "`recorder wrap` again" in lines["moved"]


def test_a_server_that_never_answers_is_given_up(tmp_path):
    servers = {"mute": wrapped(sys.executable, "-c", "import sys; sys.stdin.read()")}

    assert doctor(tmp_path, servers, "--timeout", 1) == (
        1,
        {"mute": "FAILED: no answer in 1 s"},
    )
