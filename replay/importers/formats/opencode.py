"""opencode's `opencode.db`. Of its tables, only those of sessions, messages and parts are read."""

import contextlib
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from recorder.core.events import Said
from recorder.places import sqlite_uri
from recorder.protocol import wire
from recorder.quantities import as_datetime
from replay.importers.documents import Fault, parsed
from replay.importers.transcripts import Dialogue, usage_of

NAME = "opencode"

_SESSIONS = """
    with recursive tree (id, root) as (
      select id, id from session where coalesce(parent_id, '') not in (select id from session)
      union select session.id, root from session join tree on parent_id = tree.id
    )
    select id, root from tree join session using (id) where time_updated >= ? order by time_created
"""
_MESSAGES = "select id, data from message where session_id = ? order by time_created, id"
_PARTS = "select data from part where message_id = ? order by id"

_Times = dict[str, Annotated[int, Meta(ge=0, le=10**13)] | None]


class _MessageRow(Struct, rename={"model": "modelID"}):
    role: str
    time: _Times
    model: str | None = None
    tokens: dict[str, Any] = {}
    summary: Any = None


class _ToolState(Struct):
    status: str
    input: Any = None
    output: Any = None
    error: Any = None
    time: _Times = {}


class _ToolPart(Struct, rename={"id": "callID"}):
    id: str
    tool: str
    state: _ToolState


def _connect(path: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(sqlite_uri(path, "ro"), uri=True))


def claims(path: Path) -> bool:
    with contextlib.suppress(sqlite3.Error, UnicodeDecodeError), _connect(path) as db:
        return db.execute("select 1 from session, message, part limit 0").fetchall() == []
    return False


def read(path: Path, since: int) -> Iterator[Dialogue]:
    try:
        with _connect(path) as db:
            for own, root in db.execute(_SESSIONS, [since // 1000]).fetchall():
                conversation = Dialogue(NAME, [NAME, own], root, None if own == root else own)
                for message_id, data in db.execute(_MESSAGES, [own]).fetchall():
                    _add(conversation, data, [row[0] for row in db.execute(_PARTS, [message_id])])
                yield conversation
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise Fault(f"Cannot read opencode's sessions: {error}") from error


def _add(conversation: Dialogue, data: str, rows: list[str]) -> None:
    message, parts = parsed(str(data), 0).read(_MessageRow), [parsed(str(row), 0) for row in rows]
    texts = [part for part in parts if part.get("type") == "text" and not part.get("ignored")]
    text, at = "\n\n".join(str(part.get("text")) for part in texts), _time(message.time, "created")
    if message.role != "assistant":
        is_typed = not all(part.get("synthetic") for part in texts)
        conversation.say(Said("user" if is_typed else "system", text), at)
        return
    said = Said("summary" if message.summary is True else "assistant", text, message.model)
    turn = conversation.say(said, at)
    tokens = message.tokens | wire.as_object(message.tokens.get("cache"))
    turn.add(usage=usage_of(tokens, "input + read + write", "output + reasoning", "read"))
    for tool in (part.read(_ToolPart) for part in parts if part.get("type") == "tool"):
        state = tool.state
        call = conversation.call(turn, tool.id, tool.tool, state.input, _time(state.time, "start"))
        if state.status in ("completed", "error"):
            call.answer(
                state.error or state.output, state.status == "error", _time(state.time, "end")
            )


def _time(times: _Times, name: str) -> datetime | None:
    milliseconds = times.get(name)
    return as_datetime(milliseconds * 1000) if milliseconds else None
