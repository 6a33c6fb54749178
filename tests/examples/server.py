"""The server that the examples test. Its forecasts carry a time and an id that never repeat."""

import uuid
from datetime import UTC, datetime

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("weather", version="1", log_level="WARNING")


@server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
def forecast(city: str) -> str:
    """Tomorrow's temperature in a city."""
    degrees = {"Oslo": 4, "Lima": 23}.get(city)
    if degrees is None:
        raise ToolError(f"No forecast for {city}.")
    return f"{city}: {degrees} C. Forecast {uuid.uuid4()}, issued {datetime.now(UTC).isoformat()}."


if __name__ == "__main__":
    server.run()
