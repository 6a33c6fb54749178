"""The task of the measurement in docs/models.md: `catalog.py LOG` records its server.

The pages are short, so that a whole loop fits into the 8,192 tokens of a very small model.
"""

import asyncio
import sys
from typing import Literal, get_args

from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import MCPServer

Component = Literal["sql", "kafka", "http"]
BATCH_SIZES = {"sql": 250, "kafka": 500, "http": 20}

server = MCPServer("catalog", log_level="WARNING")


@server.tool(meta={"recorder/deterministic": True}, structured_output=False)
def catalog_doc(name: Component) -> str:
    """Read the reference page of a component."""
    return (
        f"# The {name} component\n\n"
        "It moves messages between a route and an outside system. Its options:\n"
        f"- batchSize: how many messages are sent together. Default: {BATCH_SIZES[name]}.\n"
        "- delay: the pause between two polls, in milliseconds. Default: 1000.\n"
        "- retries: how often a failed message is sent again. Default: 3.\n"
        "- lazyStart: connect at the first message, not when the route starts. Default: false.\n"
        "- headerFilter: a pattern for the headers that are passed on. Default: all.\n"
        "- onError: stop, skip or log. Default: stop.\n"
    )


@server.tool(structured_output=False)
def final_answer(value: int) -> str:
    """Give the user the number that they asked for."""
    return "Thank you."


async def record(log):
    command = ["-m", "recorder", "--db", log, "--", sys.executable, __file__]
    async with Client(StdioServerParameters(command=sys.executable, args=command)) as client:
        await client.list_tools()
        for name in get_args(Component):
            await client.call_tool("catalog_doc", {"name": name})


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(record(sys.argv[1]))
    else:
        server.run()
