"""The tests of a project with old pins. test_beside.py runs them in that project's environment."""

import asyncio
import sys

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from server import server

PARAMETERS = StdioServerParameters(command=sys.executable, args=["server.py"])


@pytest.mark.replay("greeter.yaml", server=server)
def test_in_process(recorded_call):
    recorded_call.assert_matches_snapshot()


@pytest.mark.replay("greeter.yaml", server=PARAMETERS)
def test_over_stdio(recorded_call):
    recorded_call.assert_matches_snapshot()


def test_agent(mock_server):
    async def agent(parameters):
        async with stdio_client(parameters) as streams, ClientSession(*streams) as session:
            await session.initialize()
            return await session.call_tool("greet", {"name": "Ann"})

    answer = asyncio.run(agent(mock_server("greeter.yaml").parameters))

    assert answer.content[0].text == "Hello, Ann"
