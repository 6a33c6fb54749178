"""A logged session's calls. The model itself is in `recorder.log.calls`."""

import contextlib
import gc
from collections.abc import Iterator

from recorder.core.events import Event
from recorder.errors import UserError
from recorder.log import damage
from recorder.log.call_pairing import pair_calls
from recorder.log.calls import RecordedCall
from recorder.log.reader import Log
from recorder.log.store import COLUMNS

_FROM = f"select {COLUMNS} from events where session_id = ? and seq >= ? order by seq limit ?"
_AHEAD_ROWS, _AHEAD_BYTES = 32, 32_768


def read_calls(log: Log, session_id: str) -> Iterator[RecordedCall]:
    """A session's calls as they end. Answers stay in the log until `RecordedCall.read`."""
    return pair_calls(log.events(session_id, answers=False), load=EventLoader(log, session_id))


class EventLoader:
    """Reads a session's events by `seq`. A query costs more than a few small rows, so it reads
    ahead, by as many as the last ones suggest will fit `_AHEAD_BYTES`."""

    def __init__(self, log: Log, session_id: str) -> None:
        self._log, self._id = log, session_id
        self._ahead: dict[int, Event] = {}
        self._rows, self._queries = 1, 0

    def __call__(self, seq: int) -> Event:
        if seq not in self._ahead:
            with contextlib.suppress(ValueError, UserError):  # only a later one may be damaged
                self._read_from(seq)
        try:
            return self._ahead.pop(seq, None) or self._log.event(self._id, seq)
        except IndexError:
            raise UserError(f"Its session has been removed from {self._log.path}.") from None

    def _read_from(self, seq: int) -> None:
        if len(self._ahead) > 2 * self._rows:
            self._ahead.clear()
        page = damage.checked(self._log.query(_FROM, [self._id, seq, self._rows]))
        self._ahead |= {event.seq: event for event in page}
        largest = max((len(event.body) for event in page), default=0)
        self._queries += 1  # a short conversation gains nothing by it
        self._rows = min(1 + self._queries // 8, _AHEAD_ROWS, 1 + _AHEAD_BYTES // (largest + 1))


@contextlib.contextmanager
def without_collecting() -> Iterator[None]:
    """For reading a whole log: there is no garbage to find, only many objects to look at."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()
