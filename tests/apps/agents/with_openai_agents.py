"""CONFIG PROMPT...: each prompt is a new conversation, on the same connections."""

import asyncio
import contextlib
import json
import sys
from pathlib import Path

from agents import Agent, Runner, set_default_openai_api
from agents.mcp import MCPServerStdio


async def main(config, *prompts):
    set_default_openai_api("chat_completions")
    async with contextlib.AsyncExitStack() as stack:
        servers = []
        for name, entry in json.loads(Path(config).read_text())["mcpServers"].items():
            server = MCPServerStdio(entry, name=name, client_session_timeout_seconds=60)
            servers.append(await stack.enter_async_context(server))
        agent = Agent("agent", model="scripted", mcp_servers=servers)
        for prompt in prompts:
            await Runner.run(agent, prompt, max_turns=40)


asyncio.run(main(*sys.argv[1:]))
