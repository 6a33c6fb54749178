"""A stdio server with some 500 tools, whose answers are real text: `content(kind, size)`."""

import base64
import functools
import json
import random
import sys
import sysconfig
import uuid
from datetime import UTC, datetime
from pathlib import Path

files = {}


@functools.cache
def content(kind, size):
    rng = random.Random(size)
    if kind == "image":
        data = base64.b64encode(rng.randbytes(size * 3 // 4)).decode()
        return {"type": "image", "mimeType": "image/png", "data": data}
    if kind == "source":  # the standard library, from its first module on
        modules = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
        text = "".join(path.read_text(encoding="utf-8") for path in modules)[:size]
    else:
        rows = [
            {"id": n, "key": f"ISSUE-{n}", "author": f"user{rng.randrange(99)}", "tokens": n % 977}
            for n in range(size // 70)
        ]
        text = json.dumps(rows)
    return {"type": "text", "text": text}


def call(name, given):
    if name == "write":
        files[given["path"]] = given["content"]
    if name == "content":
        return content(given["kind"], given["size"])
    if name == "order":
        made = {"id": str(uuid.uuid4()), "at": datetime.now(UTC).isoformat(), "n": given["n"]}
        return {"type": "text", "text": json.dumps(made)}
    text = files[given["path"]] if name == "read" else json.dumps({"of": name, "n": given.get("n")})
    return {"type": "text", "text": text}


def listing():
    names = ["content", "read", "write", "query", "order", *(f"tool_{n}" for n in range(496))]
    properties = {name: {} for name in ("n", "sql", "path", "content", "body")}
    schema = {"type": "object", "properties": properties}
    return [
        {"name": name, "description": f"What {name} does. " * 8, "inputSchema": schema}
        | {"annotations": {"readOnlyHint": name != "write"}}
        for name in names
    ]


def result(method, params):
    if method == "initialize":
        info = {"name": "wide", "version": "1"}
        return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": listing()}
    return {"content": [call(params["name"], params["arguments"])]} if "name" in params else {}


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin.buffer):
        if "id" in message:
            answer = result(message["method"], message.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": answer}), flush=True)
