"""An SDK server, in both eras, whose app has a datasource once its config names one."""

import json

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("app", log_level="ERROR")
files = {"app.toml": 'datasource = "none"\n'}


@server.tool()
def read(path: str) -> str:
    return files[path]


@server.tool()
def write(path: str, content: str) -> str:
    files[path] = content
    return "reloaded"


@server.tool()
def status() -> str:
    return json.dumps({"datasources": [] if "none" in files["app.toml"] else ["orders"]})


@server.tool()
def query(sql: str) -> str:
    return "1"


@server.tool()
def place_order(items: list[dict], body: str, context: Context) -> str:
    meta = context.request_context.meta or {}
    ids = {"call": meta.get("recorder/callId"), "conversation": meta.get("recorder/conversationId")}
    return json.dumps({"body": json.loads(body), **ids})


server.run()
