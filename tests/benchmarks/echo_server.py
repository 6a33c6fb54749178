"""The server behind every candidate: `echo_server.py [PORT]`, on stdio or plain HTTP.

Its one tool answers with about `size` bytes of a `kind` of text. That differs for each `seq`, and
can be made again to check the answer. The server uses only the standard library.
"""

import base64
import contextlib
import functools
import json
import os
import random
import socket
import sys
import sysconfig
import threading
from pathlib import Path

PROTOCOL = "2025-06-18"
TOOL = {"name": "echo", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
RESULTS = {
    "initialize": {
        "protocolVersion": PROTOCOL,
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "echo", "version": "1"},
    },
    "tools/list": {"tools": [TOOL]},
    "ping": {},
}


@functools.cache
def standard_library():
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    return "".join(path.read_text("ascii", errors="ignore") for path in modules)


def source(seq, size):
    start = seq * 104_729 % (len(standard_library()) - size)
    return standard_library()[start : start + size]


def json_rows(seq, size):
    """Their names are like those of secrets."""
    row = '{"id": %d, "key": "ISSUE-%d", "author": "user%d", "tokens": %d}'
    numbers = range(seq * 1000, seq * 1000 + size // 81)
    return "[" + ", ".join([row % (n, n, n * n % 99, n % 977) for n in numbers]) + "]"


def password_hashes(seq, size):
    """A table of users, each with a bcrypt hash that no other answer has."""
    row = '{"id": %d, "email": "user%d@example.com", "password_hash": "$2b$12$%s"}'
    count = size // 138
    noise = base64.b64encode(random.Random(seq).randbytes(count * 40), b"./").decode()
    return "[" + ", ".join([row % (n, n, noise[n * 53 : n * 53 + 53]) for n in range(count)]) + "]"


KINDS = {"source": source, "JSON rows": json_rows, "password hashes": password_hashes}


def payload(seq, kind, size):
    return KINDS[kind](seq, size)


def call_result(rpc_id, text):
    reply = '{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":%s}]}}\n'
    return (reply % (rpc_id, json.dumps(text))).encode()


def answer(line):
    """The reply to one message; empty for a notification."""
    message = json.loads(line)
    if "id" not in message or "method" not in message:
        return b""
    if message["method"] == "tools/call":
        text = payload(**message["params"]["arguments"])
        return call_result(message["id"], text)
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    if message["method"] in RESULTS:
        reply["result"] = RESULTS[message["method"]]
    else:
        reply["error"] = {"code": -32601, "message": "Method not found"}
    return json.dumps(reply).encode() + b"\n"


def write_all(fd, data):
    view = memoryview(data)
    while view:
        view = view[os.write(fd, view) :]


def read_http(reader):
    """One HTTP/1.1 message: first line, lower-cased headers, body.

    `http.client` would cost more than the proxies being measured.
    """
    first = reader.readline()
    if not first:
        raise EOFError("connection closed")
    headers = {}
    while line := reader.readline().strip():
        name, _, value = line.partition(b":")
        headers[name.lower()] = value.strip()
    if headers.get(b"transfer-encoding") != b"chunked":
        return first, headers, reader.read(int(headers.get(b"content-length", 0)))
    chunks = []
    while size := int(reader.readline(), 16):
        chunks.append(reader.read(size))
        reader.readline()
    reader.readline()
    return first, headers, b"".join(chunks)


def serve_stdio():
    with contextlib.suppress(BrokenPipeError, KeyboardInterrupt):
        for line in sys.stdin.buffer:
            write_all(1, answer(line))


def serve_connection(connection):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with connection, connection.makefile("rb") as reader, contextlib.suppress(OSError, EOFError):
        while True:
            first, _, body = read_http(reader)
            is_post = first.startswith(b"POST")
            reply = answer(body) if is_post else b""
            status = b"200 OK" if reply else b"202 Accepted" if is_post else b"405 Not Allowed"
            connection.sendall(
                b"HTTP/1.1 %b\r\ncontent-type: application/json\r\n"
                b"content-length: %d\r\n\r\n%b" % (status, len(reply), reply)
            )


def serve_http(port):
    with socket.create_server(("127.0.0.1", port), backlog=256) as listener:
        while True:
            connection, _ = listener.accept()
            threading.Thread(target=serve_connection, args=(connection,), daemon=True).start()


if __name__ == "__main__":
    if sys.argv[1:]:
        serve_http(int(sys.argv[1]))
    else:
        serve_stdio()
