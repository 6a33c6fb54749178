"""The server behind every candidate: `echo_server.py [PORT]`, on stdio or plain HTTP.

Its one tool answers with `size` bytes of text chosen by `seq`, so that any answer can be checked.
It uses only the standard library, and does as little as it can, so that the proxy's cost shows.
"""

import contextlib
import functools
import itertools
import json
import os
import random
import socket
import sys
import threading

PROTOCOL = "2025-06-18"
CORPUS_BYTES = 2_000_000
RESULTS = {
    "initialize": {
        "protocolVersion": PROTOCOL,
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "echo", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]},
    "ping": {},
}


@functools.cache
def corpus():
    """Fixed pseudo-prose, so that compression and scanning see text-like input."""
    rng = random.Random(0)
    letters = "eeettaaooiinnsshrdlcumwfgypbvk"
    words = ["".join(rng.choices(letters, k=rng.randint(2, 9))) for _ in range(4000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    totals = list(itertools.accumulate(weights))
    lines = [" ".join(rng.choices(words, cum_weights=totals, k=10)) + ". " for _ in range(4000)]
    return "".join(rng.choices(lines, k=CORPUS_BYTES // 30)).encode()[:CORPUS_BYTES]


def payload(seq, size):
    """`size` bytes of JSON-safe text, at most half the corpus, distinct for each `seq`."""
    tag = b"%d " % seq
    need = size - len(tag)
    start = seq * 104_729 % (CORPUS_BYTES - need)
    return tag + corpus()[start : start + need]


def call_result(rpc_id, text):
    head = b'{"jsonrpc":"2.0","id":%b,"result":{"content":[{"type":"text","text":"' % rpc_id
    return b"".join((head, text, b'"}],"isError":false}}\n'))


def answer(line):
    """The reply to one message; empty for a notification."""
    message = json.loads(line)
    if "id" not in message or "method" not in message:
        return b""
    if message["method"] == "tools/call":
        text = payload(**message["params"]["arguments"])
        return call_result(json.dumps(message["id"]).encode(), text)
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
