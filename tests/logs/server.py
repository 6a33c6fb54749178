"""The stdio server of the committed logs. Each run gives the same answers."""

import json
import sys

files, datasources = {"route.yaml": "to: log\n"}, []


def write_file(path, content):
    files[path] = content
    return "written"


def start_app():
    datasources.append("orders")
    return "started"


READS = {
    "doc": lambda name: f"The {name} component runs queries. " * 40,
    "status": lambda: json.dumps({"datasources": datasources}),
    "read_file": lambda path: files[path],
    "trace": lambda: "no queries yet",
}
WRITES = {
    "write_file": write_file,
    "start_app": start_app,
    "execute_sql": lambda query: "1 row",
    "place_order": lambda item, body="": f"ordered {body}",
}


def listing():
    tools = []
    for name in READS | WRITES:
        properties = {"item": {}, "body": {"type": "string"}} if name == "place_order" else {}
        schema = {"type": "object", "properties": properties}
        hints = {"readOnlyHint": name in READS}
        tools.append({"name": name, "inputSchema": schema, "annotations": hints})
    return tools


def call(name, arguments):
    try:
        text, failed = (READS | WRITES)[name](**arguments), False
    except KeyError:
        text, failed = "no such file", True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def result(method, params):
    if method == "initialize":
        info = {"name": "app", "version": "1"}
        return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": listing()}
    return call(params["name"], params["arguments"]) if method == "tools/call" else {}


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            answer = result(message["method"], message.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": answer}), flush=True)
