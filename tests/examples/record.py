"""Record weather.db anew. Run it in this folder, with the project's environment active.

The command is relative, since a log keeps it and this one is committed.
"""

import asyncio
from pathlib import Path

from mcp import Client, StdioServerParameters


async def record():
    args = ["--db", "weather.db", "--name", "weather", "--", "python", "server.py"]
    async with Client(StdioServerParameters(command="recorder", args=args)) as client:
        await client.list_tools()
        for city in "Oslo", "Lima":
            await client.call_tool("forecast", {"city": city})


if __name__ == "__main__":
    Path("weather.db").unlink(missing_ok=True)
    asyncio.run(record())
