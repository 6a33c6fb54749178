"""A model that makes the calls of a script whatever it is told, and keeps what it was shown."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.apps.dialects import BY_PATH, Turn

ASKS_FOR_SUMMARY = re.compile(
    r"summary of the conversation|CONTEXT CHECKPOINT|state_snapshot|anchored summary"
)


class Step(NamedTuple):
    tool: str
    """The end of its name, since apps put the server's name before it."""
    arguments: dict | Callable[[str], dict]
    """Or a function of the results so far."""
    input_tokens: int = 20_000
    """What the model says that it has read. A great many make an app compact the chat."""


@dataclass
class Script:
    prompt: str
    steps: list[Step]
    seen: list[str] = field(default_factory=list)
    """The result of each step, as the model got it."""
    contexts: list[list[str]] = field(default_factory=list)
    """For each step, all the results that the model still had when it made the call."""
    is_done: bool = False

    def next_turn(self, context):
        if len(self.seen) < len(self.contexts):
            self.seen.append(context.results[-1] if context.results else "")
        if len(self.seen) == len(self.steps):
            self.is_done = True
            return Turn("FINISHED")
        step = self.steps[len(self.seen)]
        names = [name for name in context.tools if name.endswith(step.tool)]
        if not names:
            return Turn("UNAVAILABLE")
        name = max(names, key=len)  # the server's tool, not one of the app's own
        arguments = step.arguments(self.seen) if callable(step.arguments) else step.arguments
        self.contexts.append(context.results)
        return Turn(None, name, arguments, context.tools[name], step.input_tokens)


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._scripts, self._summarised = {}, []

    def script(self, *steps):
        """The model follows it in the conversation that has its `prompt`."""
        script = Script(f"Follow SCRIPT_{len(self._scripts)}", list(steps))
        self._scripts[script.prompt] = script
        return script

    def next_turn(self, context):
        named = re.findall(r"Follow SCRIPT_\d+", "\n".join(context.prompts))
        named = named or self._summarised  # opencode keeps the summary as the model's own words
        if named and context.ends_with_prompt and ASKS_FOR_SUMMARY.search(context.prompts[-1]):
            self._summarised = named
            return Turn(f"<summary>{named[-1]}</summary>")
        if not (named and context.tools):
            return Turn("ok")  # the app wants a title, or the like
        return self._scripts[named[-1]].next_turn(context)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send({"data": [], "models": []})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "count" in self.path.lower():
            return self._send({"input_tokens": 10, "totalTokens": 10})
        [dialect] = [dialect for part, dialect in BY_PATH.items() if part in self.path]
        turn = self.server.next_turn(dialect.read(request))
        return self._send(dialect.write(turn, request.get("stream") or "stream" in self.path))

    def _send(self, reply):
        kind, body = "application/json", json.dumps(reply)
        if isinstance(reply, list):
            kind, body = "text/event-stream", "".join(map(_event, reply))
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
