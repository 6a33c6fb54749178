"""The mark's kinds of server, in a project of their own."""

import sys

from tests.support.commands import run

SERVER = """
import os, sys, time
from pydantic import BaseModel
from mcp.server.mcpserver import MCPServer

server = MCPServer("greeter", log_level="WARNING")

class Greeting(BaseModel):
    text: str
    took: int

@server.tool()
def greet(name: str, loud: bool = False) -> Greeting:
    return Greeting(text=f"{os.environ.get('WORD', 'Hello')}, {name}", took=time.process_time_ns())

@server.tool()
def wave() -> str:
    return "o/"

if __name__ == "__main__":
    server.run()
"""
SUITE = """
ignore: ['**.took']
calls: [{tool: greet, arguments: {name: Ann}}]
"""
TESTS = """
import asyncio, sys, pytest
from mcp import Client, StdioServerParameters
from app.server import server

PARAMETERS = StdioServerParameters(command=sys.executable, args=["server.py"], cwd="app")

@pytest.mark.replay("greeter.yaml", server=server)
def test_in_process(recorded_call):
    recorded_call.assert_matches_snapshot()

@pytest.mark.replay("greeter.yaml", server=PARAMETERS)
def test_parameters(recorded_call):
    recorded_call.assert_unchanged()

COMMAND = [sys.executable, "server.py"]

@pytest.mark.replay("greeter.yaml", server=COMMAND, cwd="app", env={"WORD": "Hi"})
def test_other_word(recorded_call):
    recorded_call.assert_unchanged()

def test_agent(mock_server):
    async def agent():
        async with Client(mock_server("greeter.yaml").parameters) as client:
            return await client.call_tool("greet", {"name": "Ann", "loud": False})

    assert asyncio.run(agent()).structured_content == {"text": "Hello, Ann"}
"""


def test_a_suite_runs_in_process_by_parameters_with_env_and_cwd_and_as_a_mock(tmp_path):
    (tmp_path / "app").mkdir()
    files = {"app/server.py": SERVER, "greeter.yaml": SUITE, "test_it.py": TESTS}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    pytest = [sys.executable, "-m", "pytest", "-p", "replay.pytest_plugin", "-W", "error"]

    updated = run(pytest, "-k", "in_process", "--snapshot-update", cwd=tmp_path)
    checked = run(pytest, cwd=tmp_path)

    assert "3 passed" in updated.stdout
    assert "1 failed, 9 passed" in checked.stdout
    assert "FAILED test_it.py::test_other_word[greet-1]" in checked.stdout
    assert "greeter.yaml: No call exercised: wave." in checked.stdout


def test_the_plugin_imports_nothing_that_a_project_may_have_pinned():
    names = "{'typer', 'click', 'rich', 'sqlglot', 'mcp'} & sys.modules.keys()"

    done = run([sys.executable, "-c", f"import sys, replay.pytest_plugin; print({names})"])

    assert done.stdout == "set()\n"
