"""Codex's `sessions/Y/M/D/rollout-*.jsonl`: one file for each thread, a subagent's included."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from recorder.core.events import Said
from recorder.protocol import wire
from replay.importers.documents import Part
from replay.importers.formats.responses import ANSWERS, ResponseItem, add_said
from replay.importers.transcripts import Dialogue, text_of, usage_of

NAME = "codex"
_NOT_TYPED = re.compile(r"# AGENTS\.md |<(\w+_(context|instructions|notification|aborted))>")
_TIMING = re.compile(r"\A(Chunk ID: .*\n)?(Exit code: .*\n)?Wall time: .*\n(Output:\n?)?")
"""What Codex puts before an answer. It differs each time, and the event has the time itself."""
_EXITED = re.compile(r"(Process exited with code|Exit code:) -?[1-9]")


class _RolloutLine(Struct):
    timestamp: datetime
    payload: dict[str, Any]


class _Thread(Struct):
    id: str
    session_id: str | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    history_base: Any = None
    base_instructions: Any = None


def claims(line: Part) -> bool:
    return bool(line.get("type") == "session_meta")


def read(lines: Iterable[Part]) -> list[Dialogue]:
    conversation, model = Dialogue(NAME), None
    failed: set[str] = set()
    for line in lines:
        kind = line.get("type")
        if kind not in ("session_meta", "turn_context", "compacted", "event_msg", "response_item"):
            continue
        at, payload = line.read(_RolloutLine).timestamp, line.at("payload")
        if kind == "session_meta" and not conversation.run:  # any later one is its parent's
            _begin(conversation, payload.read(_Thread))
        elif kind == "turn_context":
            model = text_of(payload.get("model")) or model
        elif kind == "compacted":
            conversation.say(Said("summary", text_of(payload.get("message")) or "(encrypted)"), at)
        elif kind == "event_msg":
            _add_event(conversation, payload, failed)
        elif payload.get("type") in ANSWERS:
            item = payload.read(ResponseItem)
            output = _untimed(item.output)
            has_failed = item.call_id in failed or bool(_EXITED.match(text_of(output)))
            conversation.answer(item.call_id, output, has_failed or None, at)
        elif kind == "response_item":
            add_said(conversation, payload, at, model)
    for turn in conversation.turns:
        if turn.said.role == "user" and _NOT_TYPED.match(turn.said.text):
            turn.said = replace(turn.said, role="system")
    return [conversation] if conversation.run else []


def _begin(conversation: Dialogue, thread: _Thread) -> None:
    conversation.identity = [NAME, thread.id, thread.history_base]
    conversation.run = thread.session_id or thread.parent_thread_id or thread.id
    conversation.thread, conversation.is_fork = thread.id, bool(thread.forked_from_id)
    conversation.instructions = text_of(thread.base_instructions)


def _add_event(conversation: Dialogue, event: Part, failed: set[str]) -> None:
    item, result = wire.as_object(event.get("item")), wire.as_object(event.get("result"))
    if item.get("status") == "failed":
        failed.add(str(item.get("id")))
    elif "Err" in result or wire.as_object(result.get("Ok")).get("isError"):
        failed.add(str(event.get("call_id")))
    elif event.get("type") == "token_count" and event.get("info"):
        # The count comes after the response's answers, and may be sent again later.
        last = next((t for t in reversed(conversation.turns) if t.said.role == "assistant"), None)
        if last and not last.said.usage:
            usage = event.at("info").get("last_token_usage")
            last.add(usage=usage_of(usage, "input_tokens", "output_tokens", "cached_input_tokens"))


def _untimed(output: Any) -> Any:
    if isinstance(output, str):
        return _TIMING.sub(r"\2", output)
    blocks = wire.as_list(output)
    return blocks[1:] if blocks[1:] and _TIMING.fullmatch(text_of(blocks[0])) else output
