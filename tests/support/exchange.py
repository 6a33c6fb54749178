"""Small files of each kind that `replay import` reads, and a way to read a log back."""

import json

from recorder.log.reader import Log
from replay.importers.files import Importer
from replay.importers.merge import import_setup, joins_with, merge

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def imported(log, *files, key=b"test key", name=None):
    with joins_with(log) as joins:
        importer = Importer(import_setup(name, key), joins)
        return merge((frame for file in files for frame in importer.frames(file)), log, joins)


def events_in(log):
    with Log(log) as opened:
        return {each.start.id: list(opened.events(each.start.id)) for each in opened.sessions()}


def asks(*calls):
    """An assistant's turn. Each call is an id, a tool and its arguments."""
    tool_calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for id, name, given in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": tool_calls}


def answers(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def chat(answer="5"):
    question = {"role": "user", "content": "What is 2 + 3?"}
    return [question, asks(("call_1", "add", {"a": 2, "b": 3})), answers("call_1", answer)]


def _exchange(answer):
    params = {"name": "add", "arguments": {"a": 2, "b": 3}}
    result = {"content": [{"type": "text", "text": answer}]}
    return (
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
        {"jsonrpc": "2.0", "id": 1, "result": result},
    )


_ORIGIN = {"recorded_at": "2026-05-01T09:00:00Z", "server_info": {"name": "sums", "version": "1"}}


def mcp_cassette(answer="5"):
    request, response = _exchange(answer)
    messages = [
        {"seq": 0, "t_offset_ms": 10, "sender": "client", "kind": "request", "payload": request},
        {"seq": 1, "t_offset_ms": 11, "sender": "server", "kind": "raw", "payload": "booting\n"},
        {"seq": 2, "t_offset_ms": 17, "sender": "server", "kind": "response", "payload": response},
    ]
    return {"format_version": 3, **_ORIGIN, "transport": "stdio", "messages": messages}


def mcp_recorder(answer="5"):
    request, response = _exchange(answer)
    interactions = [
        {"type": "lifecycle", "request": None, "latency_ms": 900, "http_method": "GET"},
        {"type": "jsonrpc_request", "request": request, "response": response, "latency_ms": 7},
    ]
    return {"version": "1.0", "metadata": dict(_ORIGIN), "interactions": interactions}
