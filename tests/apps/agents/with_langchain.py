"""CONFIG PROMPT...: each prompt is a new conversation, and each call starts its server anew."""

import asyncio
import json
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient


async def main(config, *prompts):
    entries = json.loads(Path(config).read_text())["mcpServers"]
    servers = {name: entry | {"transport": "stdio"} for name, entry in entries.items()}
    agent = create_agent("openai:scripted", await MultiServerMCPClient(servers).get_tools())
    for prompt in prompts:
        await agent.ainvoke({"messages": prompt})


asyncio.run(main(*sys.argv[1:]))
