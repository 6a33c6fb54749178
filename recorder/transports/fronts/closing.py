"""Sessions that are being closed. Their servers may take seconds to end, and count until then."""

import asyncio
from collections.abc import Coroutine, Sized
from typing import Any


class Closing:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, close: Coroutine[Any, Any, None]) -> None:
        """It goes on even if the caller is cancelled."""
        task = asyncio.create_task(close)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.remove)

    async def room(self, others: Sized, limit: int) -> None:
        """Wait while these and the `others` together leave no place under the limit."""
        while self._tasks and len(self._tasks) + len(others) >= limit:
            await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks)
