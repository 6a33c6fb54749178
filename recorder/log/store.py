"""Open the SQLite file, and append events to it.

The file uses SQLite's rollback journal, not WAL, so between two writes it is always the whole
log: it can be copied alone, and read from a read-only folder.
"""

import contextlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import astuple

from recorder.core.events import Event
from recorder.errors import UserError
from recorder.log import damage, journal
from recorder.log.journal import Frame as Frame
from recorder.places import create_private, sqlite_uri
from recorder.protocol import wire
from recorder.terminal import warn

APPLICATION_ID = int.from_bytes(b"MCPR", "big")
FORMAT = 2
"""The number of steps in `migrations`."""

_OLDEST_SQLITE = (3, 32)  # for iif, and for over 999 values in a statement
_FIELDS = Event.__struct_fields__
_BODY = _FIELDS.index("body")
COLUMNS = ", ".join(_FIELDS).replace("body", "cast(coalesce(raw, body, '') as blob)")
"""Select these, and `Event(*row)` is the event that was stored."""
NEWEST_FIRST = f"select {COLUMNS} from events where session_id = ? order by seq desc"
SERVER_NAME = "json_extract(iif(json_valid(body), body, '{}'), '$.name')"
"""Of a `start` event. The index `events_servers` serves only this very expression."""

_ROWS_AT_ONCE = 512
_BYTES_AT_ONCE = 1024 * 1024


def connect(path: Path, timeout: float = 10, create: bool = False) -> sqlite3.Connection:
    """Open a log, migrating it if it is old. A file that is no log is refused untouched."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise UserError(
            f"The log needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this Python "
            f"has {sqlite3.sqlite_version}. Use another Python, such as one that uv installs."
        )
    if create:
        with contextlib.suppress(FileExistsError):
            os.close(create_private(path))
    uri = sqlite_uri(path, "rw")
    connection = sqlite3.connect(
        uri, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
    )
    try:
        # Also for appending: a page that splits would keep a copy of rows that are removed later.
        connection.execute("pragma secure_delete = on")
        if format_of(connection, path) < FORMAT:
            upgrade(connection, path)
    except BaseException:
        connection.close()
        raise
    return connection


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    """The format of a log; 0 for an empty file."""
    application, version, tables = connection.execute(
        "select *, (select count(*) from sqlite_master)"
        " from pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise UserError(f"{path} is an SQLite database of another program, not a recorder log.")
    if version > FORMAT:
        raise UserError(
            f"{path} has log format {version}, and this version reads up to {FORMAT}. "
            "Upgrade mcp-session-recorder."
        )
    return int(version)


def upgrade(connection: sqlite3.Connection, path: Path) -> None:
    from recorder.log.migrations import migrate

    with transaction(connection):
        if format_of(connection, path) < FORMAT:  # else another process was quicker
            migrate(connection)
            connection.execute(f"pragma application_id = {APPLICATION_ID}")
            connection.execute(f"pragma user_version = {FORMAT}")


@contextlib.contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("begin immediate")
    with connection:
        yield


def has_moved(error: BaseException) -> bool:
    """Whether the file was deleted, replaced or emptied since it was opened."""
    is_empty = str(error) == "no such table: events"
    return is_empty or getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_DBMOVED"


def is_locked(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


@cache
def _insert(rows: int) -> str:
    row = f"({', '.join('?' * (len(_FIELDS) + 2))})"
    return (
        f"insert into events (session_id, raw, {', '.join(_FIELDS)}) "
        f"values {', '.join([row] * rows)} on conflict do nothing"
    )


def append(connection: sqlite3.Connection, frames: Iterable[Frame]) -> None:
    """Add events, within the caller's transaction.

    Many rows go in one statement, since each statement has to win the GIL back from the relay.
    """
    width = len(_FIELDS) + 2
    values: list[Any] = []
    size = 0
    for session_id, events in frames:
        for event in events:
            body = event.body
            if wire.is_strict(body):
                text, raw = body.decode(), None
            else:
                text, raw = wire.strict(body), body
            values += session_id, raw, *astuple(event)
            values[_BODY + 2 - width] = text
            size += len(body)
            if size >= _BYTES_AT_ONCE or len(values) == _ROWS_AT_ONCE * width:
                _flush(connection, values, width)
                size = 0
    _flush(connection, values, width)


def _flush(connection: sqlite3.Connection, values: list[Any], width: int) -> None:
    while values:
        rows = 1 << ((len(values) // width).bit_length() - 1)  # few sizes, so few statements
        connection.execute(_insert(rows), values[: rows * width])
        del values[: rows * width]


def ingest(connection: sqlite3.Connection, segment: Path) -> bool:
    """Copy a segment's good frames into the log, in one transaction. Returns whether all were."""
    losses: list[None] = []
    with transaction(connection):
        append(connection, journal.frames(segment, lambda: losses.append(None)))
    return not losses


def take_in(
    connection: sqlite3.Connection, segments: list[Path], is_over: bool, is_copy: bool = False
) -> None:
    """Ingest one owner's segments, and mark what damage has cost. `is_over` if no more follow.

    A damaged segment is then set aside, unless this is only a copy of the log.
    """
    if damaged := [segment for segment in segments if not ingest(connection, segment)]:
        with transaction(connection):
            append(connection, damage.stand_ins(connection, segments, is_over))
        for segment in damaged:
            kept = segment if is_copy else segment.replace(f"{segment}.damaged")
            warn(f"The journal {kept} is damaged, and is kept. A gap stands for its bad frames.")


def recover(connection: sqlite3.Connection, log: Path) -> list[Path]:
    """Ingest and remove the journals of dead processes. Returns the segments of live ones."""
    live = []
    for owner, segments in journal.segments(log).items():
        try:
            lock = journal.OwnerLock(log, owner)
        except (sqlite3.OperationalError, OSError):
            live += segments
            continue
        try:
            left = journal.segments(log).get(owner, [])  # it may have written more
            take_in(connection, left, is_over=True)
            for segment in left:
                segment.unlink(missing_ok=True)
        finally:
            lock.release()
    return live
