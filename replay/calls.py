"""A logged session's calls. The model itself is in `recorder.log.calls`."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import starmap

from recorder.core.events import Event
from recorder.errors import UserError
from recorder.log.calls import Loader, RecordedCall, pair_calls
from recorder.log.reader import Log
from recorder.log.store import COLUMNS
from recorder.protocol.methods import CANCELLED

_IS_ANSWER = f"""kind = 'message' and request is not null and method is not '{CANCELLED}'
    and (source = 'server' or outcome is not null)"""
_WITHOUT_ANSWERS = f"""
    select {COLUMNS.replace("coalesce(", f"coalesce(case when {_IS_ANSWER} then x'' end, ", 1)}
    from events where session_id = ? and kind != 'stderr' order by seq"""


def read_calls(log: Log, session_id: str, everything: bool = False) -> Iterator[RecordedCall]:
    """A session's calls as they end. Answers stay in the log until `RecordedCall.read`."""
    return pair_calls(events_without_answers(log, session_id), everything, loader(log, session_id))


def events_without_answers(log: Log, session_id: str) -> Iterator[Event]:
    """A session's events less its stderr, with an empty body for each answer."""
    with log.explained(), closing(log.connection.cursor()) as rows:
        yield from starmap(Event, rows.execute(_WITHOUT_ANSWERS, [session_id]))


def loader(log: Log, session_id: str) -> Loader:
    return partial(_load, log, session_id)


def _load(log: Log, session_id: str, seq: int) -> Event:
    try:
        return log.event(session_id, seq)
    except IndexError:
        raise UserError(f"Its session has been removed from {log.path}.") from None


def in_server_order(calls: Iterable[RecordedCall]) -> list[RecordedCall]:
    """Calls as they reached the server. One that never did stands where it was made."""
    return sorted(calls, key=lambda call: (call.server_request or call.request).seq)
