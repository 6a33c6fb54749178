"""The frames that wait for one reader, counted in bytes so that writers can be slowed down."""

import asyncio
import contextlib
from collections import deque

from recorder.transports.framing.frames import KEEP_ALIVE, Frame

QUEUED_BYTES = 4 * 1024 * 1024
LAGGING_BYTES = 64 * 1024 * 1024
"""How far a reader may fall behind a writer that cannot be slowed down."""
KEEP_ALIVE_SECONDS = 15.0
_FRAME_COST = 200


class Mailbox:
    """An async iterator. With `keep_alive`, silence is broken by comments."""

    def __init__(self, keep_alive: bool = False) -> None:
        self.size = 0
        self.closed = False
        self._frames: deque[Frame] = deque()
        self._keep_alive = keep_alive
        self._arrived, self._drained = asyncio.Event(), asyncio.Event()

    @property
    def is_full(self) -> bool:
        return self.size > QUEUED_BYTES and not self.closed

    @property
    def is_lagging(self) -> bool:
        """The newest frame does not count: one large message does not make a reader slow."""
        return bool(self._frames) and self.size - _cost(self._frames[-1]) > LAGGING_BYTES

    def put(self, frame: Frame) -> None:
        """Never waits: a writer awaits `room` before it reads any more."""
        if not self.closed:
            self._frames.append(frame)
            self.size += _cost(frame)
            self._arrived.set()

    def empty_into(self, other: "Mailbox") -> None:
        while self._frames:
            other.put(self._frames.popleft())
        self.size = 0

    async def room(self) -> None:
        while self.is_full:
            self._drained.clear()
            await self._drained.wait()

    def close(self) -> None:
        """The reader gets what is queued, and then the end."""
        self.closed = True
        self._arrived.set()
        self._drained.set()

    def __aiter__(self) -> "Mailbox":
        return self

    async def __anext__(self) -> Frame:
        if not (self._frames or self.closed):
            await self._wait()
        if self._frames:
            frame = self._frames.popleft()
            self.size -= _cost(frame)
            if not self.is_full:
                self._drained.set()
            return frame
        if not self.closed:
            return KEEP_ALIVE
        raise StopAsyncIteration

    async def _wait(self) -> None:
        self._arrived.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(KEEP_ALIVE_SECONDS if self._keep_alive else None):
                await self._arrived.wait()


def _cost(frame: Frame) -> int:
    return len(frame.raw or frame.data) + _FRAME_COST
