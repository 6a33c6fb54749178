"""A server on fastmcp if the project has it, else on the 1.x SDK."""

import os

try:
    from fastmcp import FastMCP
except ImportError:
    from mcp.server.fastmcp import FastMCP

server = FastMCP("greeter")


@server.tool()
def greet(name: str) -> str:
    return f"{os.environ.get('GREETING', 'Hello')}, {name}"


if __name__ == "__main__":
    server.run()
