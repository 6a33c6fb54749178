"""The journal: where events are safe from `kill -9` until they are in SQLite.

Each process appends to its own numbered segments beside the log, `LOG.OWNER.N.journal2`, and
holds `LOG.OWNER.lock` for as long as it lives. A segment is a series of frames: a length of four
bytes, then a session's id and some of its events in MessagePack. A torn frame ends a segment.
A `journal1` segment differs only in that its events lack their last field.
"""

import contextlib
import glob
import os
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec

from recorder.core.events import Event
from recorder.places import create_private

SUFFIX = "journal2"
SEGMENT_BYTES = 8 * 1024 * 1024

_encode_into = msgspec.msgpack.Encoder().encode_into
_decode = msgspec.msgpack.Decoder(tuple[str, list[Event]]).decode


def frames(segment: Path) -> Iterator[tuple[str, list[Event]]]:
    """The whole frames of a segment, which its owner may be writing to or have removed."""
    with contextlib.suppress(FileNotFoundError, msgspec.DecodeError), segment.open("rb") as file:
        left = os.fstat(file.fileno()).st_size
        while size := int.from_bytes(file.read(4), "big"):
            left -= 4 + size
            if left < 0:
                return
            yield _decode(file.read(size))


def segments(log: Path) -> dict[str, list[Path]]:
    """The segments beside a log, oldest first, by owner."""
    found: dict[str, list[Path]] = {}
    pattern = f"{glob.escape(log.name)}.{'[0-9a-f]' * 12}.{'[0-9]' * 9}.journal[12]"
    for path in sorted(log.parent.glob(pattern)):
        found.setdefault(path.name.split(".")[-3], []).append(path)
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
        frame = bytearray(4)
        _encode_into((session_id, events), frame, 4)
        frame[:4] = (len(frame) - 4).to_bytes(4, "big")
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
        """Remove a segment whose events are in the log."""
        segment.unlink(missing_ok=True)
        with self._lock:
            self._paths.remove(segment)
            if not self._paths and self._owner_lock:
                self._owner_lock.release()
