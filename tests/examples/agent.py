"""A stand-in for an agent: `agent.py CITY SERVER_COMMAND...`.

Like a small model, it makes a failed call again and again until the answer tells it to stop.
"""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

BUDGET = 16


async def main(city, command, *args):
    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with Client(server) as client:
        await client.list_tools()
        for number in range(1, BUDGET + 1):
            result = await client.call_tool("forecast", {"city": city})
            text = result.content[-1].text
            if not result.is_error or "tell the user" in text:
                return f"Call {number}: {text}"
    return f"Gave up after {BUDGET} calls."


if __name__ == "__main__":
    print(asyncio.run(main(*sys.argv[1:])))
