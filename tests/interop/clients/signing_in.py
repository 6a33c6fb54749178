"""The conformance suite's client: a bare one on stdio, with `recorder --url` doing the sign-in."""

import json
import os
import subprocess
import sys
from pathlib import Path

RECORDER = str(Path(sys.executable).with_name("recorder"))
METADATA_URL = "https://conformance-test.local/client-metadata.json"  # a name, never fetched
INFO = {"name": "signing-in", "version": "1"}

context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
revision = os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"]
options = ["--client-metadata-url", METADATA_URL]
if "client_id" in context:
    os.environ["CLIENT_SECRET"] = context["client_secret"]
    options = ["--client-id", context["client_id"], "--client-secret-env", "CLIENT_SECRET"]

proxy = subprocess.Popen(
    [RECORDER, "--url", sys.argv[1], *options], stdin=subprocess.PIPE, stdout=subprocess.PIPE
)


def send(**message):
    proxy.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    proxy.stdin.flush()


def ask(method, **params):
    send(id=method, method=method, params=params)
    answer = next(message for message in map(json.loads, proxy.stdout) if "id" in message)
    if "error" in answer:
        sys.exit(answer["error"]["message"])


with proxy:
    envelope = {}
    if revision >= "2026":
        fields = {"protocolVersion": revision, "clientCapabilities": {}, "clientInfo": INFO}
        envelope["_meta"] = {f"io.modelcontextprotocol/{key}": fields[key] for key in fields}
    else:
        ask("initialize", protocolVersion=revision, capabilities={}, clientInfo=INFO)
        send(method="notifications/initialized")
    ask("tools/list", **envelope)
    ask("tools/call", name="test-tool", arguments={}, **envelope)
