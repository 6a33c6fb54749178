import asyncio
import sys
from pathlib import Path

import pytest
from mcp import Client

SERVER = [sys.executable, Path(__file__).with_name("server.py")]


# For a server's author: one test for each recorded call.
@pytest.mark.replay("weather.db", server=SERVER)
def test_server(recorded_call):
    recorded_call.assert_matches_snapshot()


# For an agent's author: the recording stands in for the server.
def test_agent(mock_server):
    weather = mock_server("weather.db", record=SERVER)

    async def agent():
        async with Client(weather.parameters) as client:
            return await client.call_tool("forecast", {"city": "Oslo"})

    assert "Oslo: 4 C" in asyncio.run(agent()).content[0].text
