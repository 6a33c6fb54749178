"""Bare stdio and Streamable HTTP clients. They parse nothing while the clock runs."""

import contextlib
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks.echo_server import PROTOCOL, payload, read_http, write_all

WINDOW = 64  # calls in flight in a pipeline


def encode(**fields):
    return json.dumps({"jsonrpc": "2.0", **fields}, separators=(",", ":")).encode() + b"\n"


def request(seq, kind, size):
    params = {"name": "echo", "arguments": {"seq": seq, "kind": kind, "size": size}}
    return encode(id=seq, method="tools/call", params=params)


def check(answers, kind, size):
    for line in answers:
        message = json.loads(line)
        if message["result"]["content"][0]["text"] != payload(message["id"], kind, size):
            raise ValueError(f"wrong answer {line[:160]!r}")


class StdioClient:
    def __init__(self, process):
        self.stdin, self.reader = process.stdin, process.stdout
        self.fd = process.stdin.fileno()

    def close(self):
        self.stdin.close()

    def send(self, message):
        write_all(self.fd, message)

    def receive(self):
        while (line := self.reader.readline()).endswith(b"\n"):
            if line.startswith(b"{"):  # some peers print a banner
                return line
        raise EOFError("stdout closed")

    def call(self, message):
        self.send(message)
        return self.receive()

    def pipeline(self, messages, until):
        """Keeps WINDOW calls in flight, and sends no new ones after the time `until`."""
        answers, sent = [], 0
        for sent, message in enumerate(messages, 1):
            self.send(message)
            if sent >= WINDOW:
                answers.append(self.receive())
                if time.perf_counter() > until:
                    break
        return answers + [self.receive() for _ in range(sent - len(answers))]


class HttpClient:
    def __init__(self, port, session=b""):
        self.port, self.session = port, session
        self.connect()

    def connect(self):
        self.socket = socket.create_connection(("127.0.0.1", self.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")

    def close(self):
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.reader.close()
        self.socket.close()

    def send(self, message):
        self.call(message)

    def call(self, message):
        self.socket.sendall(
            b"POST /mcp HTTP/1.1\r\nhost: 127.0.0.1:%d\r\ncontent-type: application/json\r\n"
            b"accept: application/json, text/event-stream\r\nmcp-protocol-version: %b\r\n"
            b"%bcontent-length: %d\r\n\r\n%b"
            % (self.port, PROTOCOL.encode(), self.session, len(message), message)
        )
        first, headers, body = read_http(self.reader)
        if first[9:10] != b"2":
            raise ValueError(f"{first.strip().decode()} {body[:80]!r}")
        if session := headers.get(b"mcp-session-id"):
            self.session = b"mcp-session-id: %b\r\n" % session
        if headers.get(b"connection") == b"close":
            self.close()
            self.connect()
        if headers.get(b"content-type", b"").startswith(b"text/event-stream"):
            events = [line[5:].strip() for line in body.split(b"\n") if line[:5] == b"data:"]
            return events[-1] if events else b""
        return body

    def pipeline(self, messages, until):
        """WINDOW connections in one MCP session, with one call in flight on each."""
        todo = iter(messages)

        def work(_):
            answers = []
            with contextlib.closing(HttpClient(self.port, self.session)) as client:
                while time.perf_counter() < until and (message := next(todo, None)):
                    answers.append(client.call(message))
            return answers

        pool = ThreadPoolExecutor(WINDOW)
        try:
            return [answer for answers in pool.map(work, range(WINDOW)) for answer in answers]
        finally:
            pool.shutdown(wait=False)  # after a hang, the threads end when the candidate does
