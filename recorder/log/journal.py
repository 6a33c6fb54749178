"""The journal: where events are safe from `kill -9` until they are in SQLite.

Each process appends to its own numbered segments beside the log, `LOG.OWNER.N.journal2`, and
holds `LOG.OWNER.lock` for as long as it lives. A segment is a series of frames. Each has four bytes
of length and four of CRC-32, then a session's id and some of its events in MessagePack. The last
frame may be torn: it is being written, or its process died before it sent the message.
A `journal1` segment has no checksums, and its events lack their last field.
"""

import contextlib
import glob
import os
import re
import sqlite3
import struct
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from zlib import crc32

import msgspec
from msgspec.structs import astuple

from recorder.core.events import Event
from recorder.places import create_private, open_shared

SUFFIX = "journal2"
SEGMENT_BYTES = 8 * 1024 * 1024

Frame = tuple[str, list[Event]]

_HEAD = struct.Struct(">II")
_PAYLOAD_START = re.compile(rb"\x92[\xa0-\xbf\xd9]")
"""In MessagePack: a pair, and the string with which it begins."""
_encode_into = msgspec.msgpack.Encoder().encode_into
_decode = msgspec.msgpack.Decoder(Frame).decode


def frames(segment: Path, on_damage: Callable[[], None] = lambda: None) -> Iterator[Frame]:
    """The good frames of a segment, which its owner may be writing to or have removed."""
    try:
        with open(segment, "rb", opener=open_shared) as file:
            data = memoryview(file.read())
    except FileNotFoundError:
        return
    head = _HEAD.size if segment.suffix == f".{SUFFIX}" else 4
    at = good_end = 0
    while at + head <= len(data):
        end = at + head + int.from_bytes(data[at : at + 4], "big")
        if end <= len(data) and (
            frame := _checked(data[at + 4 : at + head], data[at + head : end])
        ):
            if at != good_end:
                on_damage()
            yield frame
            at = good_end = end
        elif following := _PAYLOAD_START.search(data, at + head + 1):
            at = following.start() - head
        else:
            break
    if not _is_torn(data[good_end:], head):
        on_damage()


def _checked(checksum: memoryview, payload: memoryview) -> Frame | None:
    if checksum and crc32(payload) != int.from_bytes(checksum, "big"):
        return None
    try:
        frame = _decode(payload)
    except ValueError:  # as msgspec's errors are
        return None
    # With no checksum, a damaged number may be too large for SQLite.
    fields = () if checksum else (field for event in frame[1] for field in astuple(event))
    return None if any(type(field) is int and field >= 2**63 for field in fields) else frame


def _is_torn(rest: memoryview, head: int) -> bool:
    """Whether this is only the beginning of a frame, by its length and by its content too."""
    if len(rest) >= head + int.from_bytes(rest[:4], "big"):
        return False
    try:
        _decode(rest[head:])
    except ValueError as error:
        return "truncated" in str(error)
    return False


def owner_of(segment: Path) -> str:
    return segment.name.split(".")[-3]


def files(log: Path, ending: str = "") -> list[Path]:
    pattern = f"{glob.escape(log.name)}.{'[0-9a-f]' * 12}.{'[0-9]' * 9}.journal[12]{ending}"
    return sorted(log.parent.glob(pattern))


def segments(log: Path) -> dict[str, list[Path]]:
    """The segments beside a log, oldest first, by owner."""
    found: dict[str, list[Path]] = {}
    for path in files(log):
        found.setdefault(owner_of(path), []).append(path)
    return found


class OwnerLock:
    """Held by a journal's owner, and freed by the system however the owner ends.

    SQLite does the locking: it is loaded anyway, and works alike on every system.
    """

    def __init__(self, log: Path, owner: str) -> None:
        """Raises sqlite3.OperationalError if the owner lives, or OSError."""
        self._path = log.with_name(f"{log.name}.{owner}.lock")
        with contextlib.suppress(FileExistsError):
            os.close(create_private(self._path))
        self._held = sqlite3.connect(self._path, timeout=0, check_same_thread=False)
        try:
            self._held.executescript("pragma journal_mode = off; begin exclusive")
        except sqlite3.Error:
            self._held.close()
            raise

    def release(self) -> None:
        self._held.close()
        self._path.unlink(missing_ok=True)


class Journal:
    """This process's segments. One always exists, so that a dead owner is always found."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self.owner = os.urandom(6).hex()
        self._owner_lock: OwnerLock | None = None
        self._lock = threading.Lock()
        self._paths: list[Path] = []
        self._number = self._size = 0
        self._fd: int | None = None

    def append(self, session_id: str, events: list[Event]) -> None:
        """Returns once the system has the events. Raises OSError if it has not."""
        frame = bytearray(8)
        _encode_into((session_id, events), frame, 8)
        _HEAD.pack_into(frame, 0, len(frame) - 8, crc32(memoryview(frame)[8:]))
        with self._lock:
            try:
                self._write(frame)
            except OSError:
                if not self._size:
                    raise
                self._size = SEGMENT_BYTES  # a limit on one file's size: go on in the next
                self._write(frame)

    def _write(self, frame: bytearray) -> None:
        fd = self._fd
        if fd is None or self._size >= SEGMENT_BYTES:
            fd = self._start_segment()
        try:
            written = os.write(fd, frame)
            while written < len(frame):
                written += os.write(fd, memoryview(frame)[written:])
        except OSError:
            os.ftruncate(fd, os.lseek(fd, self._size, os.SEEK_SET))
            raise
        self._size += written

    def _start_segment(self) -> int:
        if self._owner_lock is None:
            with contextlib.suppress(FileExistsError):  # a file there gives a clearer error below
                self._log.parent.mkdir(mode=0o700, parents=True)
            try:
                self._owner_lock = OwnerLock(self._log, self.owner)
            except sqlite3.Error as error:
                raise OSError(str(error)) from error
        path = self._log.with_name(f"{self._log.name}.{self.owner}.{self._number:09}.{SUFFIX}")
        fd = create_private(path)
        if self._fd is not None:
            os.close(self._fd)
        self._fd, self._size, self._number = fd, 0, self._number + 1
        self._paths.append(path)
        return fd

    def seal(self) -> list[Path]:
        """The segments that get no more events, after ending the current one."""
        with self._lock:
            if self._size:
                self._start_segment()
            return self._paths[:-1]

    def end(self) -> list[Path]:
        """Every segment that is left. Nothing may be appended after this."""
        with self._lock:
            if self._fd is not None:
                os.close(self._fd)
                self._fd, self._size = None, 0
            return list(self._paths)

    def discard(self, segment: Path) -> None:
        """Remove a segment whose events are in the log, unless it has been set aside."""
        segment.unlink(missing_ok=True)
        with self._lock:
            self._paths.remove(segment)
            if not self._paths and self._owner_lock:
                self._owner_lock.release()
