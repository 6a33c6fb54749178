"""A stdio server that starts in milliseconds, and misbehaves on request."""

import json
import os
import sys

MANUAL = ("The SQL component runs queries against a datasource. " * 400)[:17_073]
files, counts = {}, {"doc": 0}


def doc(name="sql"):
    counts["doc"] += 1
    return MANUAL


def shout(size):
    sys.stderr.writelines(f"{number:.<1023}\n" for number in range(size // 1024))
    sys.stderr.flush()
    return "done"


TOOLS = {
    "doc": doc,
    "doc_calls": lambda: str(counts["doc"]),
    "echo": lambda text="", **_: text,
    "big": lambda size, tag="": tag + "y" * size,
    "read": lambda path: files.get(path, ""),
    "write": lambda path, content: files.update({path: content}) or "written",
    "shout": shout,
    "complain": lambda text: print(text, file=sys.stderr, flush=True) or "done",
    "surroundings": lambda name: json.dumps([os.getcwd(), os.environ.get(name)]),
    "crash": lambda status: os._exit(status),
    "hang": lambda: None,
}
LISTING = [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]
LISTING[0]["_meta"] = {"camel.apache.org/deterministic": True}
LISTING[4]["annotations"] = {"readOnlyHint": True}


def result(method, params):
    if method == "initialize":
        info = {"name": "scripted", "version": "1"}
        return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": LISTING}
    if method == "tools/call":
        text = TOOLS[params["name"]](**params.get("arguments") or {})
        return None if text is None else {"content": [{"type": "text", "text": text}]}
    return {}


if __name__ == "__main__":
    sys.stderr.reconfigure(newline="\n")
    for line in sys.stdin.buffer:
        message = json.loads(line)
        if "id" in message and "method" in message:
            answer = result(message["method"], message.get("params"))
            if answer is not None:
                reply = {"jsonrpc": "2.0", "id": message["id"], "result": answer}
                print(json.dumps(reply), flush=True)
