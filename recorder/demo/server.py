"""The demo's server: one deterministic tool with a long answer. It knows nothing of the proxy."""

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

PAGE_LENGTH = 17_073

server = MCPServer("catalog", version="1", log_level="WARNING")


@server.tool(
    annotations=ToolAnnotations(read_only_hint=True),
    meta={"recorder/deterministic": True},
    structured_output=False,
)
def catalog_doc(name: str) -> str:
    """The reference page of a component."""
    options = "".join(
        f"- option{number}: setting {number} of the {name} component; off by default.\n"
        for number in range(1, 400)
    )
    return f"# {name}\n\n{options}"[:PAGE_LENGTH]


if __name__ == "__main__":
    server.run()
