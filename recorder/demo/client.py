"""The demo's client: it asks one question again and again, as a model at a fixed point does."""

import os

from mcp import Client, StdioServerParameters
from mcp.types import Implementation, TextContent

TOOL, ARGUMENTS, CALLS = "catalog_doc", {"name": "sql"}, 16


async def ask_again_and_again(command: list[str], environment: dict[str, str]) -> list[str]:
    """The text of each answer from the stdio server that `command` starts."""
    # The SDK would pass on only a few variables, and the proxy's own are not among them.
    server = StdioServerParameters(
        command=command[0], args=command[1:], env=os.environ | environment
    )
    async with Client(server, client_info=Implementation(name="stuck", version="1")) as client:
        await client.list_tools()
        results = [await client.call_tool(TOOL, ARGUMENTS) for _ in range(CALLS)]
    return [
        "".join(block.text for block in result.content if isinstance(block, TextContent))
        for result in results
    ]
