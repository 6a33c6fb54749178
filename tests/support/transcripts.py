"""One conversation, as each app and API would have saved it.

A script is a list of prompts (strings) and responses (lists of `Use`), a second apart.
"""

import contextlib
import json
import sqlite3
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

START = datetime(2026, 5, 1, 9, tzinfo=UTC)


class Use(NamedTuple):
    id: str
    name: str
    arguments: dict
    answer: str
    failed: bool = False


def moment(second):
    return START + timedelta(seconds=second)


def iso(second):
    return moment(second).isoformat().replace("+00:00", "Z")


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(value) + "\n" for value in values), encoding="utf-8")
    return path


def _anthropic_response(n, blocks):
    usage = {"input_tokens": 30, "cache_read_input_tokens": 70, "output_tokens": 5}
    return {"id": f"msg_{n}", "role": "assistant", "model": "m", "content": blocks, "usage": usage}


def _tool_use(use):
    return {"type": "tool_use", "id": use.id, "name": use.name, "input": use.arguments}


def _tool_result(use):
    block = {"type": "tool_result", "tool_use_id": use.id, "content": use.answer}
    return {"role": "user", "content": [block | {"is_error": use.failed}]}


def anthropic(script):
    for n, step in enumerate(script):
        if isinstance(step, str):
            yield {"role": "user", "content": step}
        else:
            yield _anthropic_response(
                n, [{"type": "text", "text": "On it."}, *map(_tool_use, step)]
            )
            yield from map(_tool_result, step)


def claude_line(second, message, session="s1", **more):
    ids = {"uuid": json.dumps([second, message]), "sessionId": session}
    return {"type": message["role"], "message": message, "timestamp": iso(second), **ids, **more}


def claude_lines(script, session="s1", **more):
    """Each call is answered before the next block of its response is written."""
    yield {"type": "queue-operation", "operation": "enqueue", "sessionId": session}
    for n, step in enumerate(script):
        if isinstance(step, str):
            yield claude_line(n, {"role": "user", "content": step}, session, **more)
            continue
        for block in ({"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "On it."}):
            yield claude_line(n, _anthropic_response(n, [block]), session, **more)
        for use in step:
            yield claude_line(n, _anthropic_response(n, [_tool_use(use)]), session, **more)
            yield claude_line(n + 0.25, _tool_result(use), session, **more)


def claude_code(home, script, session="s1"):
    return save(home / f".claude/projects/-work/{session}.jsonl", claude_lines(script, session))


def _response_items(step):
    yield {"type": "reasoning", "summary": []}
    yield {"type": "message", "role": "assistant", "content": [{"text": "On it."}]}
    for use in step:
        call = {"call_id": use.id, "name": use.name, "arguments": json.dumps(use.arguments)}
        yield {"type": "function_call", **call}


def responses(script):
    for step in script:
        if isinstance(step, str):
            yield {"role": "user", "content": [{"type": "input_text", "text": step}]}
            continue
        yield from _response_items(step)
        for use in step:
            yield {"type": "function_call_output", "call_id": use.id, "output": use.answer}


def codex_lines(script, thread="t1", **meta):
    def line(second, kind, **payload):
        return {"timestamp": iso(second), "type": kind, "payload": payload}

    usage = {"input_tokens": 100, "cached_input_tokens": 70, "output_tokens": 5}
    yield line(0, "session_meta", id=thread, **meta)
    yield line(0, "turn_context", model="m")
    context = [{"text": "<environment_context>/work</environment_context>"}]
    yield line(0, "response_item", type="message", role="user", content=context)
    for n, step in enumerate(script):
        if isinstance(step, str):
            yield line(n, "response_item", type="message", role="user", content=[{"text": step}])
            continue
        yield from (line(n, "response_item", **item) for item in _response_items(step))
        for use in step:
            item = {"id": use.id, "status": "failed" if use.failed else "completed"}
            yield line(n + 0.25, "event_msg", type="item_completed", item=item)
            output = {
                "call_id": use.id,
                "output": f"Wall time: 0.{n} seconds\nOutput:\n{use.answer}",
            }
            yield line(n + 0.25, "response_item", type="function_call_output", **output)
        yield line(n + 0.25, "event_msg", type="token_count", info={"last_token_usage": usage})


def codex(home, script, thread="t1", **meta):
    path = home / f".codex/sessions/2026/05/01/rollout-{thread}.jsonl"
    return save(path, codex_lines(script, thread, **meta))


def gemini_lines(script, session="g1", kind="main"):
    yield {"sessionId": session, "projectHash": "ab12", "startTime": iso(0), "kind": kind}
    for n, step in enumerate(script):
        message = {"id": f"m{n}", "timestamp": iso(n)}
        if isinstance(step, str):
            yield message | {"type": "user", "content": [{"text": step}]}
            continue
        tokens = {"input": 100, "cached": 70, "output": 3, "thoughts": 2}
        message |= {"type": "gemini", "content": "On it.", "model": "m", "tokens": tokens}
        yield message
        yield message | {"toolCalls": [_gemini_call(n, use) for use in step]}
        yield {"$set": {"lastUpdated": iso(n)}}


def _gemini_call(n, use):
    response = {"error" if use.failed else "output": use.answer}
    return {
        "id": use.id,
        "name": use.name,
        "args": use.arguments,
        "timestamp": iso(n + 0.25),
        "status": "error" if use.failed else "success",
        "result": [{"functionResponse": {"id": use.id, "response": response}}],
    }


def gemini(home, script, session="g1"):
    path = home / f".gemini/tmp/work/chats/session-{session}.jsonl"
    return save(path, gemini_lines(script, session))


def opencode(home, script, session="ses_1", parent=None):
    path = home / ".local/share/opencode/opencode.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    start = int(START.timestamp() * 1000)
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.executescript("""
            create table if not exists session (id unique, parent_id, time_created, time_updated);
            create table if not exists message (id primary key, session_id, time_created, data);
            create table if not exists part (id primary key, message_id, data);
        """)
        row = session, parent, start, start + 1000 * len(script)
        db.execute("replace into session values (?, ?, ?, ?)", row)
        for n, step in enumerate(script):
            message, *parts = _opencode_message(start + 1000 * n, step)
            row = f"{session}_{n}", session, n, json.dumps(message)
            db.execute("replace into message values (?, ?, ?, ?)", row)
            rows = [(f"{row[0]}_{k}", row[0], json.dumps(part)) for k, part in enumerate(parts)]
            db.executemany("replace into part values (?, ?, ?)", rows)
    return path


def _opencode_message(at, step):
    if isinstance(step, str):
        yield {"role": "user", "time": {"created": at}, "summary": {"diffs": []}}
        yield {"type": "text", "text": step}
        return
    tokens = {"input": 30, "output": 3, "reasoning": 2, "cache": {"read": 70, "write": 0}}
    yield {"role": "assistant", "time": {"created": at}, "modelID": "m", "tokens": tokens}
    yield {"type": "step-start"}
    yield {"type": "text", "text": "On it."}
    for use in step:
        status, field = ("error", "error") if use.failed else ("completed", "output")
        state = {"status": status, "input": use.arguments, field: use.answer}
        state["time"] = {"start": at, "end": at + 250}
        yield {"type": "tool", "tool": use.name, "callID": use.id, "state": state}


def pydantic_ai(script):
    usage = {"input_tokens": 100, "cache_read_tokens": 70, "output_tokens": 5}
    for n, step in enumerate(script):
        if isinstance(step, str):
            prompt = {"part_kind": "user-prompt", "content": step, "timestamp": iso(n)}
            yield {"kind": "request", "parts": [prompt]}
            continue
        calls, answers = [{"part_kind": "text", "content": "On it."}], []
        for use in step:
            named = {"tool_name": use.name, "tool_call_id": use.id}
            kind = "retry-prompt" if use.failed else "tool-return"
            calls.append({"part_kind": "tool-call", "args": json.dumps(use.arguments), **named})
            answer = {"part_kind": kind, "content": use.answer, "timestamp": iso(n + 0.25)}
            answers.append(answer | named)
        about = {"timestamp": iso(n), "model_name": "m", "usage": usage}
        yield {"kind": "response", "parts": calls, **about}
        yield {"kind": "request", "parts": answers}
