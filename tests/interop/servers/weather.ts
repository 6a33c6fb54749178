// The server of the TypeScript recipe in docs/testing.md.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const degrees: Record<string, number> = { Oslo: 4, Lima: 23 };
const server = new McpServer({ name: "weather", version: "1" });

server.registerTool("forecast", { inputSchema: { city: z.string() } }, ({ city }) => ({
  content: [{ type: "text", text: `${city}: ${degrees[city]} C. Forecast ${crypto.randomUUID()}.` }],
}));
await server.connect(new StdioServerTransport());
