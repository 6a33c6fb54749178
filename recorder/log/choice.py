"""The sessions of a log, the runs that they form, and the one way to choose among them."""

from collections.abc import Iterable

from msgspec import Struct

from recorder.core.events import Start


class Recorded(Struct, frozen=True):
    """A session in a log."""

    start: Start
    at: int


class RecordedRun(Struct, frozen=True):
    """What one agent did, over all its servers and reconnects."""

    id: str
    sessions: list[Recorded]
    """Oldest first."""

    @property
    def at(self) -> int:
        return self.sessions[0].at

    @property
    def servers(self) -> list[str]:
        return sorted({each.start.name for each in self.sessions})


class Choice(Struct, frozen=True):
    """Which sessions a command works on: those that meet every condition that is set."""

    session: str | None = None
    """The start of one session's id."""
    name: str | None = None
    """A server's name."""
    run: str | None = None
    """One run's id, or the start of it."""
    last: bool = False
    """Of the runs that meet the other conditions, only the one that started last."""
    since: str | None = None
    """An age or a time, at or after which a session has an event."""


EVERY = Choice()


def runs_of(sessions: Iterable[Recorded]) -> list[RecordedRun]:
    """Group sessions, given oldest first, into runs in the order of their starts."""
    grouped: dict[str, list[Recorded]] = {}
    for each in sessions:
        grouped.setdefault(each.start.run_id, []).append(each)
    return [RecordedRun(run_id, members) for run_id, members in grouped.items()]
