"""The demo's server: a catalog with long pages. It knows nothing of the proxy."""

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations

PAGE_LENGTH = 17_073
PAGES = ("file", "kafka", "sql")

server = MCPServer("catalog", version="1", log_level="WARNING")


@server.tool(
    annotations=ToolAnnotations(read_only_hint=True),
    meta={"recorder/deterministic": True},
    structured_output=False,
)
def catalog_doc(name: str) -> str | CallToolResult:
    """The reference page of a component."""
    if name not in PAGES:
        return CallToolResult(content=[TextContent(text=f"No page {name}.")], is_error=True)
    options = "".join(
        f"- option{number}: setting {number} of the {name} component; off by default.\n"
        for number in range(1, 400)
    )
    return f"# {name}\n\n{options}"[:PAGE_LENGTH]


@server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
def list_pages() -> str:
    """The names of the pages."""
    return ", ".join(PAGES)


if __name__ == "__main__":
    server.run()
