"""The demo's agents. They are scripts, and stand in for a model that is at a fixed point."""

import json
import os
from collections.abc import Awaitable, Callable

from mcp import Client, StdioServerParameters
from mcp.types import Implementation, TextContent

CALLS = 16

CallTool = Callable[[str, dict[str, str]], Awaitable[str]]
Agent = Callable[[CallTool], Awaitable[None]]


async def look_for_a_page(call: CallTool) -> None:
    """It guesses a page's name, and repeats that until an answer names another tool."""
    for _ in range(CALLS):
        if "list_pages" in await call("catalog_doc", {"name": "database"}):
            pages = (await call("list_pages", {})).split(", ")
            await call("catalog_doc", {"name": pages[-1]})
            return


async def ask_again_and_again(call: CallTool) -> None:
    for _ in range(CALLS):
        await call("catalog_doc", {"name": "sql"})


async def run(
    agent: Agent, command: list[str], environment: dict[str, str]
) -> list[tuple[str, str]]:
    """Each call that the agent makes of the stdio server `command`, with its answer's text."""
    # The SDK would pass on only a few variables, and the proxy's own are not among them.
    server = StdioServerParameters(
        command=command[0], args=command[1:], env=os.environ | environment
    )
    calls = []
    async with Client(server, client_info=Implementation(name="stuck", version="1")) as client:

        async def call(tool: str, arguments: dict[str, str]) -> str:
            content = (await client.call_tool(tool, arguments)).content
            text = "\n".join(block.text for block in content if isinstance(block, TextContent))
            calls.append((f"{tool} {json.dumps(arguments)}", text))
            return text

        await client.list_tools()
        await agent(call)
    return calls
