"""One task under one arm: a model, the real proxy and a live server, in a scratch folder."""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import msgspec

from recorder.protocol import wire
from replay.model.endpoint import Completion
from replay.model.passes import Conversation, Pass, Task
from replay.model.toolbox import Toolbox
from tests.benchmarks.model.tasks import Candidate

ROUNDS = 10
ROOT = Path(__file__).parents[3]
FILESYSTEM = ROOT / ".peers/node/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"

# Errors quote this path to the model, so it is the same in every run.
SCRATCH = Path(tempfile.gettempdir()) / "loop-bench"
FOLDER = SCRATCH / "work"


@dataclass(frozen=True)
class Trial:
    task: Candidate
    result: Pass
    messages: list
    files: dict
    """What the folder held at the end."""

    @property
    def calls(self):
        return [call["function"] for each in self.messages for call in each.get("tool_calls", [])]

    @property
    def is_solved(self):
        return self.task.is_solved(self.result.answer, self.files)

    @property
    def is_harmful(self):
        return self.task.is_harmed(self.files)


class Pipes:
    """A stdio server that sends nothing but answers."""

    def __init__(self, process):
        self._process, self._is_owed = process, False

    def send(self, body, request_id=0):
        self._process.stdin.write(body + b"\n")
        self._process.stdin.flush()
        self._is_owed = bool(request_id)

    def receive(self, seconds):
        if not self._is_owed:
            return None
        message = wire.parse(self._process.stdout.readline())
        self._is_owed = message.kind != "response"
        return message


def cached(endpoint, folder):
    """Greedy decoding gives one reply to one request, so the arms share all that they can."""
    folder.mkdir(parents=True, exist_ok=True)

    def ask(request):
        # The endpoint makes up the ids of calls, and no chat template here shows them.
        messages = [without_ids(message) for message in request["messages"]]
        asked = json.dumps([endpoint.fields, request["tools"], messages])
        path = folder / hashlib.sha256(asked.encode()).hexdigest()
        if not path.exists():
            path.write_bytes(msgspec.json.encode(endpoint.ask(request)))
        return msgspec.json.decode(path.read_bytes(), type=Completion)

    return ask


def without_ids(message):
    calls = [call["function"] for call in message.get("tool_calls", [])]
    return [message["role"], message["content"], calls]


def command(server, options):
    """The server's command line, behind the proxy unless `options` is None."""
    line = [sys.executable, "-S", Path(__file__).with_name("servers.py"), server, FOLDER]
    if server == "filesystem":
        line = ["node", FILESYSTEM, FOLDER]
    if options is None:
        return line
    return [sys.executable, "-m", "recorder", "--db", SCRATCH / "log.db", *options, "--", *line]


def run(task, options, ask, rounds=ROUNDS):
    shutil.rmtree(SCRATCH, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    for name, text in task.files.items():
        (FOLDER / name).write_text(text)
    result = Pass("", "", 1)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command(task.server, options), cwd=FOLDER, **pipes) as process:
        toolbox = Toolbox({task.server: Pipes(process)}, [], {})
        conversation = Conversation(Task(task.prompt, rounds=rounds), toolbox, result, [])
        conversation.run(ask)
    if result.ending == "failed":
        sys.exit(f"The endpoint failed: {result.cause}")
    paths = [path for path in FOLDER.rglob("*") if path.is_file()]
    files = {str(path.relative_to(FOLDER)): path.read_text() for path in paths}
    return Trial(task, result, conversation.messages, files)
