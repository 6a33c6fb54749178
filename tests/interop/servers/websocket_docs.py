"""A WebSocket server on `mcp` 1.x, the one SDK that has such a server: websocket_docs.py PORT."""

import sys

import uvicorn
from mcp.server.fastmcp import FastMCP
from mcp.server.websocket import websocket_server

docs = FastMCP("docs", log_level="ERROR")


@docs.tool(meta={"recorder/deterministic": True})
def doc(name: str) -> str:
    """The manual of a component."""
    return f"The manual of {name}.\n" * 100


async def app(scope, receive, send):
    server = docs._mcp_server
    async with websocket_server(scope, receive, send) as streams:
        await server.run(*streams, server.create_initialization_options())


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), lifespan="off", log_level="error")
