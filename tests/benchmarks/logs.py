"""Writes a long log: `logs.py month|session FILE`. Run it with the last release's Python.

Every later build reads what that one wrote, so both can be timed on the same sessions.
"""

import contextlib
import itertools
import json
import random
import sys
import time
from pathlib import Path

from recorder.log import store
from recorder.policy import Policy
from recorder.session import Session, Setup

DAY = 86_400_000_000
chance = random.Random(1)
WORDS = ["".join(chance.choices("abcdefghijklmnop", k=5)) for _ in range(3000)]
TEXT = " ".join(chance.choices(WORDS, k=200_000))


class Desk:
    """An agent app and its servers, on a clock that starts a month ago."""

    def __init__(self, connection):
        self.connection, self.frames = connection, []
        self.now = time.time_ns() // 1000 - 30 * DAY
        self.ids = itertools.count()

    def clock(self):
        self.now += chance.randrange(1000, 90_000)
        return self.now

    def connect(self, name):
        setup = Setup(name, Policy(), lambda *frame: self.frames.append(frame), clock=self.clock)
        session = Session(setup)
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
        client, server = {"clientInfo": {"name": "app"}}, {"serverInfo": {"name": name}}
        self.ask(session, "initialize", hello | client, hello | server)
        tools = [
            {"name": f"tool_{n}", "description": TEXT[n * 300 :][:300], "inputSchema": {}}
            | {"annotations": {"readOnlyHint": n < 9}}
            for n in range(12)
        ]
        self.ask(session, "tools/list", {}, {"tools": tools})
        return session

    def ask(self, session, method, params, result):
        head = {"jsonrpc": "2.0", "id": next(self.ids)}
        session.receive(
            "client", [json.dumps(head | {"method": method, "params": params}).encode()]
        )
        session.receive("server", [json.dumps(head | {"result": result}).encode()])

    def read(self, session, tool, file, size):
        """One file in 37 is missing."""
        path, start = f"/src/{file}.py", file % 3000 * 300
        is_missing = file % 37 == 1
        text = f"No such file {path}" if is_missing else TEXT[start : start + size]
        result = {"content": [{"type": "text", "text": text}], "isError": is_missing}
        params = {"name": f"tool_{tool}", "arguments": {"path": path}}
        self.ask(session, "tools/call", params, result)

    def close(self, *sessions):
        for session in sessions:
            session.close()
        with store.transaction(self.connection):
            store.append(self.connection, self.frames)
        self.frames.clear()


def month(desk, runs=1000):
    """Runs of 120 calls to three servers, with answers of up to 42 kB. One in ten has a loop."""
    for run in range(runs):
        desk.now += 29 * DAY // runs
        sessions = [desk.connect(name) for name in ("files", "git", "memory")]
        for number in range(120):
            call = chance.choice(sessions), chance.randrange(10), chance.randrange(3000)
            if run % 10 == 0 and 50 <= number < 62:
                call = sessions[0], 0, run
            desk.read(*call, size=call[2] * 7919 % 42_000 + 50)
        desk.close(*sessions)


def session(desk, calls=100_000):
    """Answers of 250 B. One call in thirty is made five times."""
    files = desk.connect("files")
    while calls > 0:
        tool, file = chance.randrange(10), chance.randrange(10**6)
        for _ in range(1 if chance.randrange(30) else 5):
            desk.read(files, tool, file, size=250)
            calls -= 1
    desk.close(files)


if __name__ == "__main__":
    with contextlib.closing(store.connect(Path(sys.argv[2]), create=True)) as connection:
        connection.execute("pragma synchronous = off")
        {"month": month, "session": session}[sys.argv[1]](Desk(connection))
