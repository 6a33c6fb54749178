"""Keep a server's evidence in the log, so that a start reads only what is new.

The `learning_` tables are derived, and hold digests where events hold text. Each step is one
transaction, so any number of processes may take steps. Places are kept as session ids and `seq`s,
since VACUUM renumbers rowids (it keeps their order). When a session is deleted, a trigger drops
all that was derived for its server, and the steps start again.
"""

import contextlib
import sqlite3
from functools import partial

import msgspec
from msgspec import Struct

from recorder.core.events import Event
from recorder.log import store
from recorder.log.learning.evidence import (
    SESSIONS_NEEDED,
    Answer,
    Evidence,
    Ledger,
    OpenRequest,
    Witness,
)

STEP_BYTES = 4 * 1024 * 1024
"""How much one step reads, and so how long it may hold up a start or another writer."""
_EVENT_BYTES = 2048
"""Weighing any event takes about as long as weighing this much text."""
_STEP_EVENTS = STEP_BYTES // _EVENT_BYTES

_EVENTS = f"select {store.COLUMNS} from events where session_id = ?"
_UNREAD = """
select session_id, seq, open_requests from learning_sessions as begun
where server = :server
  and exists (select 1 from events where session_id = begun.session_id and seq >= begun.seq)
union all
select * from (
  select session_id, 0, '[]' from events indexed by events_servers
  where seq = 0 and json_extract(body, '$.name') = :server and rowid > coalesce((
    select events.rowid from learning_servers join events on session_id = last_session and seq = 0
    where server = :server
  ), 0)
  order by rowid limit :most
)
limit :most
"""


class Progress(Struct, frozen=True):
    learned: tuple[str, ...]
    complete: bool
    """Whether every event has been weighed. If not, an unread one may speak against a tool."""


class _Unread(Struct):
    """Where the reading of a session goes on."""

    session_id: str
    seq: int
    open_requests: str


def progress(connection: sqlite3.Connection, server: str) -> Progress:
    connection.execute("begin")
    with connection:
        learned = Ledger(_tools(connection, server)).learned
        return Progress(learned, not _unread(connection, server, most=1))


def is_far_behind(connection: sqlite3.Connection, server: str) -> bool:
    """Whether there are more new events than a step can take. No body is read."""
    events = 0
    for unread in _unread(connection, server, most=_STEP_EVENTS):
        sql = "select coalesce(max(seq) + 1 - ?, 0) from events where session_id = ?"
        events += connection.execute(sql, [unread.seq, unread.session_id]).fetchone()[0]
        if events >= _STEP_EVENTS:
            return True
    return False


def step(connection: sqlite3.Connection, server: str) -> Progress:
    """Weigh some more events. Where there are none, nothing is locked or written."""
    if (so_far := progress(connection, server)).complete:
        return so_far
    with store.transaction(connection):
        ledger = Ledger(_tools(connection, server), partial(_first_answer, connection, server))
        connection.execute("insert or ignore into learning_servers (server) values (?)", [server])
        room = STEP_BYTES
        for unread in _unread(connection, server, most=_STEP_EVENTS):
            if (room := _read(connection, server, unread, ledger, room)) <= 0:
                break
        for evidence in ledger.tools.values():  # so that the row does not grow with the log
            evidence.sessions = set(sorted(evidence.sessions)[:SESSIONS_NEEDED])
        connection.execute(
            "update learning_servers set tools = ? where server = ?",
            [msgspec.json.encode(ledger.tools).decode(), server],
        )
        return Progress(ledger.learned, not _unread(connection, server, most=1))


def _unread(connection: sqlite3.Connection, server: str, most: int) -> list[_Unread]:
    """The begun sessions that have new events, then the new sessions in the log's order."""
    return [_Unread(*row) for row in connection.execute(_UNREAD, {"server": server, "most": most})]


def _tools(connection: sqlite3.Connection, server: str) -> dict[str, Evidence]:
    sql = "select tools from learning_servers where server = ?"
    (tools,) = connection.execute(sql, [server]).fetchone() or ["{}"]
    return msgspec.json.decode(tools, type=dict[str, Evidence])


def _first_answer(
    connection: sqlite3.Connection, server: str, question: bytes, answer: Answer
) -> Answer:
    known = connection.execute(
        "select answer, session_id, seq from learning_answers where server = ? and question = ?",
        [server, question],
    ).fetchone()
    if known:
        return Answer(*known)
    connection.execute(
        "insert into learning_answers values (?, ?, ?, ?, ?)",
        [server, question, answer.digest, answer.session_id, answer.seq],
    )
    return answer


def _read(
    connection: sqlite3.Connection, server: str, unread: _Unread, ledger: Ledger, room: int
) -> int:
    """Weigh a session's new events while there is room. Returns the room that is left."""
    session_id = unread.session_id
    witness = Witness(ledger, session_id)
    witness.reopen(
        msgspec.json.decode(unread.open_requests, type=list[OpenRequest]),
        lambda seq: Event(
            *connection.execute(f"{_EVENTS} and seq = ?", [session_id, seq]).fetchone()
        ),
    )
    with contextlib.closing(connection.cursor()) as rows:
        for row in rows.execute(f"{_EVENTS} and seq >= ? order by seq", [session_id, unread.seq]):
            witness.add(last := Event(*row))
            if (room := room - _EVENT_BYTES - len(last.body)) <= 0:
                break
    if unread.seq == 0:
        sql = "update learning_servers set last_session = ? where server = ?"
        connection.execute(sql, [session_id, server])
    if last.kind == "end":
        sql = "delete from learning_sessions where server = ? and session_id = ?"
        connection.execute(sql, [server, session_id])
    else:
        still_open = msgspec.json.encode(witness.open_requests()).decode()
        sql = "replace into learning_sessions values (?, ?, ?, ?)"
        connection.execute(sql, [server, session_id, last.seq + 1, still_open])
    return room
