"""Newline framing over file descriptors, in linear time and bounded memory."""

import codecs
import os
import select
from collections.abc import Callable, Iterator
from typing import Protocol

from recorder.core.events import Event
from recorder.protocol.wire import MAX_MESSAGE_BYTES

_NEWLINE = ord("\n")
_READ_BYTES = 64 * 1024


def too_long(side: str) -> str:
    return (
        f"The {side} sent a message of over {MAX_MESSAGE_BYTES >> 20} MiB, which the proxy dropped."
    )


class Overflow(Protocol):
    """Reads a line that is too long to be kept."""

    def feed(self, part: bytes) -> None: ...

    def lines(self) -> list[bytes]:
        """What takes the line's place, once it has ended."""


class Lines:
    """Cuts a stream into lines, however its reads are split. Lines lose their `\\n` only."""

    def __init__(
        self, on_oversize: Callable[[], Overflow | None], limit: int = MAX_MESSAGE_BYTES
    ) -> None:
        """A line past the limit is told at once. It is dropped, or goes to the `Overflow`."""
        self._on_oversize, self._limit = on_oversize, limit
        self._overflow: Overflow | None = None
        self._parts: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        # `in` is a memchr, many times quicker than `split` at finding nothing.
        lines = chunk.split(b"\n") if _NEWLINE in chunk else [chunk]
        tail = lines.pop()
        if lines and self._size:
            if self._keep(lines[0]):
                lines[0] = b"".join(self._parts)
            else:
                lines[:1] = self._overflow.lines() if self._overflow else []
            self._parts, self._size = [], 0
        if tail:
            self._keep(tail)
        return lines

    def rest(self) -> bytes:
        """What came after the last newline."""
        return b"".join(self._parts)

    def _keep(self, part: bytes) -> bool:
        was_over = self._size > self._limit
        self._size += len(part)
        self._parts.append(part)
        if self._size <= self._limit:
            return True
        if not was_over:
            self._overflow = self._on_oversize()
        if self._overflow:
            for kept in self._parts:
                self._overflow.feed(kept)
        self._parts = []
        return False


def chunks(fd: int) -> Iterator[bytes]:
    """What a descriptor gives, until its end. A reset connection is an end too."""
    while True:
        try:
            while chunk := os.read(fd, _READ_BYTES):
                yield chunk
        except BlockingIOError:  # a client's pipes may be non-blocking, and are not ours to change
            select.select([fd], [], [])
            continue
        except OSError:
            pass
        return


def write_all(fd: int, data: bytes) -> None:
    written = 0
    while written < len(data):
        try:
            written += os.write(fd, memoryview(data)[written:] if written else data)
        except BlockingIOError:
            select.select([], [fd], [])


def framed(events: list[Event], end: bytes) -> bytes:
    return b"\n".join([event.body for event in events]) + end


def one_line(body: bytes) -> bytes:
    """A message that came over the network, fit for stdio. In JSON a line break is only space."""
    body = body.removeprefix(codecs.BOM_UTF8)  # HTTP clients skip it, and those on stdio do not
    if b"\n" in body or b"\r" in body:
        return body.strip().replace(b"\n", b" ").replace(b"\r", b" ")
    return body
