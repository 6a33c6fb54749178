"""CONFIG PROMPT...: each prompt is a new conversation, on the same connections."""

import asyncio
import sys

from pydantic_ai import Agent
from pydantic_ai.mcp import load_mcp_toolsets


async def main(config, *prompts):
    async with Agent("openai-chat:scripted", toolsets=load_mcp_toolsets(config)) as agent:
        for prompt in prompts:
            await agent.run(prompt)


asyncio.run(main(*sys.argv[1:]))
