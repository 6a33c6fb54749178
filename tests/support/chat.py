"""A scripted OpenAI-compatible endpoint on loopback."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Status(NamedTuple):
    """A reply that is no chat completion."""

    code: int
    body: str = ""
    headers: tuple = ()


HANG, HANG_UP = object(), object()


def says(text, finish_reason="stop", usage=True, prompt_tokens=None, **fields):
    """With no `prompt_tokens`, the endpoint counts 100 for each message of the request."""
    message = {"role": "assistant", "content": text, **fields}
    counts = {"usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 10}} if usage else {}
    return {"choices": [{"message": message, "finish_reason": finish_reason}], **counts}


def call(tool, arguments="{}", id="abc"):
    return {"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}}


def calls(*tool_calls, **fields):
    return says(None, "tool_calls", tool_calls=tool_calls, **fields)


class Chat(ThreadingHTTPServer):
    """`script` is a function of the request, or a list of replies whose last one is repeated."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.heads = [says("done")], [], []
        self.hanging, self.closing = threading.Event(), threading.Event()

    def reply(self, request):
        self.requests.append(request)
        if callable(self.script):
            reply = self.script(request)
        else:
            reply = self.script[min(len(self.requests), len(self.script)) - 1]
        if isinstance(reply, dict) and reply.get("usage", {}).get("prompt_tokens", 0) is None:
            counted = reply["usage"] | {"prompt_tokens": 100 * len(request["messages"])}
            return reply | {"usage": counted}
        return reply

    def told(self):
        """What the tools said, in the last request."""
        return [m["content"] for m in self.requests[-1]["messages"] if m["role"] == "tool"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        chat = self.server
        chat.heads.append((self.path, self.headers["Authorization"]))
        reply = chat.reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if reply is HANG:
            chat.hanging.set()
            chat.closing.wait()
        elif reply is not HANG_UP:
            code, body, headers = (
                reply if isinstance(reply, Status) else (200, json.dumps(reply), ())
            )
            self.send_response(code)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def scripted_chat():
    with Chat() as chat:
        threading.Thread(target=chat.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield chat
        finally:
            chat.closing.set()
            chat.shutdown()
