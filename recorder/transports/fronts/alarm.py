"""Time out the proxy's own requests in an event loop."""

import asyncio
from collections.abc import Callable

from recorder.core.events import Event
from recorder.session import Session


class Alarm:
    def __init__(self, session: Session, dispatch: Callable[[list[Event]], None]) -> None:
        """`dispatch` sends what comes of a timeout, and calls `set` as after any input."""
        self._session, self._dispatch = session, dispatch
        self._timer: asyncio.TimerHandle | None = None

    def set(self) -> None:
        self.cancel()
        seconds = self._session.seconds_until_timeout() if self._session.is_asking else None
        if seconds is not None:
            self._timer = asyncio.get_running_loop().call_later(seconds, self._ring)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _ring(self) -> None:
        self._dispatch(self._session.expire())
