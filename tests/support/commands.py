"""Run the commands as a user does, and talk to one over stdio."""

import contextlib
import itertools
import json
import sqlite3
import subprocess
import sys
from pathlib import Path

from tests.support import forked

SERVER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("server.py"))]
RECORDER = [sys.executable, "-m", "recorder"]
REPLAY = [sys.executable, "-m", "replay"]


def run(command, *args, **options):
    options = {"capture_output": True, "text": True, "timeout": 120} | options
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([*command, *map(str, args)], check=False, **options)


def recorder(*args, **options):
    return _command("recorder", args, options)


def replay(*args, **options):
    return _command("replay", args, options)


def _command(program, args, options):
    if forked.IS_POSSIBLE and options.keys() <= {"cwd"}:
        return forked.run(program, args, **options)
    return run([sys.executable, "-m", program], *args, **options)


def replayed(log, *args):
    """The sessions that `replay --json` prints."""
    return json.loads(replay(log, "--json", *args).stdout)["sessions"]


def one_line_error(done):
    """The complaint of a command that was given bad input."""
    assert done.returncode == 2, done.stderr
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def is_private(path):
    """Whether only its owner can read the file. On Windows its folder decides that."""
    return path.stat().st_mode & 0o777 == (0o666 if sys.platform == "win32" else 0o600)


def rows(log, sql, *values):
    with contextlib.closing(sqlite3.connect(log, timeout=30)) as db:
        return db.execute(sql, values).fetchall()


class Peer(subprocess.Popen):
    """A command that speaks MCP on stdio. Leaving the `with` block closes its input."""

    def __init__(self, *command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        super().__init__(list(map(str, command)), **pipes | options)
        self._ids = itertools.count(1)

    def write(self, data):
        self.stdin.write(data)
        self.stdin.flush()

    def send(self, method, **params):
        rpc_id = next(self._ids)
        message = {"jsonrpc": "2.0", "id": rpc_id, "method": method, "params": params}
        self.write(json.dumps(message).encode() + b"\n")
        return rpc_id

    def read(self):
        return json.loads(self.stdout.readline())

    def ask(self, method, **params):
        self.send(method, **params)
        return self.read()

    def call(self, tool, /, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)["result"]

    def text(self, tool, /, **arguments):
        return self.call(tool, **arguments)["content"][0]["text"]

    def finish(self):
        """Close the input, and return the exit status."""
        self.stdin.close()
        return self.wait(60)


def proxy(log, *options, server=SERVER, **popen):
    """`recorder` in front of the scripted server."""
    return Peer(*RECORDER, "--db", log, *options, "--", *server, **popen)
