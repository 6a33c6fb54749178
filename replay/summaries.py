"""What a command has worked out from sessions, kept in the log so that it is worked out once.

A summary is derived data. It is used only while its seal fits: that covers its bytes, the versions
of this build and the length of each session that it was made from. Triggers remove it when an event
of its session is changed or deleted; its row is reserved before the events are read, so that this
covers a change during the reading too. Nothing is kept of a session that lacks an event, which may
yet come. Failing to store a summary costs only time.
"""

import contextlib
import random
import sqlite3
import time
from collections.abc import Callable, Sequence
from typing import TypeVar
from zlib import crc32

from msgspec import msgpack

from recorder import __version__, rules
from recorder.errors import UserError
from recorder.log import store
from recorder.log.reader import Log, Recorded
from recorder.progress import tracked

T = TypeVar("T")

VERSION = 8
"""Raise it when a summary's fields change, or what is counted, or what is taken for a loop."""
FEW_SESSIONS = 5
"""Up to this many are read afresh, so that a log which is a test's fixture stays as it is."""

_QUIET_EVENTS = 5000
_STORE_SECONDS = 0.5
_RESERVE = """
    insert or replace into summaries select :session, :kind, :ticket, x''
    where exists (select 1 from events where session_id = :session and seq = 0)"""
_FILL = """
    update summaries set seal = :seal, body = :body
    where session_id = :session and kind = :kind and seal = :ticket"""


def summarised(
    log: Log,
    kind: type[T],
    groups: Sequence[list[Recorded]],
    build: Callable[[list[Recorded]], list[T]],
    variant: str | None = None,
    keeps: bool | None = None,
) -> dict[str, T]:
    """A summary of each session, by id. `build` makes those of one group, which change together.

    Each `variant` is stored apart, for a session that can be in more than one group. `keeps`
    says whether to store new ones. By default, a log of more than a few sessions does.
    """
    label = f"{kind.__name__} {variant}" if variant else kind.__name__
    lengths, decode = log.lengths(), msgpack.Decoder(kind).decode
    found: dict[str, T] = {}
    missing: list[tuple[list[Recorded], int]] = []
    stored = _stored(log, label, [each.start.id for group in groups for each in group])
    events = 0
    for group in groups:
        covered = {each.start.id: lengths.get(each.start.id, 0) for each in group}
        basis = crc32(msgpack.encode([VERSION, rules.VERSION, __version__, covered]))
        rows = [stored.get(session_id, (None, b"")) for session_id in covered]
        if all(seal == crc32(body, basis) for seal, body in rows):
            found.update(zip(covered, [decode(body) for _, body in rows], strict=True))
        else:
            missing.append((group, basis))
            events += sum(covered.values())
    ours = {"kind": label, "ticket": -random.getrandbits(62) - 1}  # no seal is negative
    keeps = len(lengths) > FEW_SESSIONS if keeps is None else keeps
    due = (each.start.id for group, _ in missing for each in group if keeps)
    whole = [ours | {"session": id_} for id_ in due if _count(log, id_) >= lengths.get(id_, 0)]
    is_storing = bool(whole) and _write(log, _RESERVE, whole)
    fresh: list[dict[str, object]] = []
    stored_at = time.monotonic()
    for group, basis in tracked(missing, "Summarising") if events > _QUIET_EVENTS else missing:
        for each, summary in zip(group, build(group), strict=True):
            found[each.start.id] = summary
            with contextlib.suppress(UnicodeEncodeError):  # half a surrogate pair in a message
                body = msgpack.encode(summary)
                row = ours | {"session": each.start.id, "body": body}
                fresh.append(row | {"seal": crc32(body, basis)})
        if time.monotonic() - stored_at > _STORE_SECONDS or group is missing[-1][0]:
            if is_storing:  # as it goes, so that an interrupted build is taken up again
                _write(log, _FILL, fresh)
            fresh, stored_at = [], time.monotonic()
    return found


def _count(log: Log, session_id: str) -> int:
    return int(log.query("select count(*) from events where session_id = ?", [session_id])[0][0])


def _stored(log: Log, label: str, session_ids: list[str]) -> dict[str, tuple[int, bytes]]:
    """Read in parts, so that writers get their turn."""
    stored = {}
    for first in range(0, len(session_ids), 500):
        some = session_ids[first : first + 500]
        with contextlib.suppress(UserError):  # a damaged page of summaries costs only time
            rows = log.query(
                "select session_id, seal, cast(body as blob) from summaries"
                f" where kind = ? and session_id in ({', '.join('?' * len(some))})",
                [label, *some],
            )
            stored.update({session_id: (seal, body) for session_id, seal, body in rows})
    return stored


def _write(log: Log, sql: str, rows: list[dict[str, object]]) -> bool:
    """One short transaction, which is given up if the log is read-only or stays locked."""
    connection = log.connection
    [(patience,)] = log.query("pragma busy_timeout")
    connection.execute("pragma busy_timeout = 200")
    try:
        with store.transaction(connection):
            connection.executemany(sql, rows)
    except sqlite3.Error:
        return False
    finally:
        connection.execute(f"pragma busy_timeout = {patience}")
    return True
