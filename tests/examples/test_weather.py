import asyncio

import pytest
from mcp import Client


# For a server's author: one test for each call.
@pytest.mark.replay("weather.yaml")
def test_server(recorded_call):
    recorded_call.assert_matches_snapshot()


# For an agent's author: the snapshots stand in for the server.
def test_agent(mock_server):
    async def agent():
        async with Client(mock_server("weather.yaml").parameters) as client:
            return await client.call_tool("forecast", {"city": "Oslo"})

    assert "Oslo: 4 C" in asyncio.run(agent()).content[0].text
