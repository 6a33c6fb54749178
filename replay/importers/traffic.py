"""What a foreign file holds, and how that becomes a session like any other.

Its messages go through the live core with no rule on. So the session replays without divergence,
serves as a mock, and can be tried under any policy.
"""

import itertools
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from recorder import wire
from recorder.events import Event, Side
from recorder.log.store import Frame
from recorder.policy import Policy, Repeats
from recorder.session import Session, Setup
from replay.exporters.jsonl import EPOCH, MICROSECOND

UNTOUCHED = Policy(Repeats(notes=False))
TRANSPORT = "import"


class Sent(NamedTuple):
    side: Side
    line: bytes
    after_ms: int = 0
    """Since the start of the session."""


class Traffic(Struct):
    """One session's messages."""

    content: Any
    """The JSON that they came from. Its value, and not its layout, gives the session its id."""
    name: str
    started: datetime
    messages: Iterable[Sent]
    url: str | None = None


def recorded(traffic: Traffic, setup: Setup) -> Iterator[Frame]:
    """The session's events. A name in `setup` wins over the file's."""
    started = traffic.started.replace(tzinfo=traffic.started.tzinfo or UTC)
    start = now = (started - EPOCH) // MICROSECOND
    session_id = blake2b(wire.canonical(traffic.content), digest_size=6).hexdigest()
    events: list[Event] = []
    session = Session(
        replace(
            setup,
            name=setup.name or traffic.name,
            url=traffic.url or None,
            sink=lambda _, stored: events.extend(stored),
            clock=lambda: now,
            new_id=lambda: session_id,
        ),
        TRANSPORT,
    )
    messages = iter(traffic.messages)
    while some := list(itertools.islice(messages, 256)):
        for side, line, after_ms in some:
            now = max(now, start + after_ms * 1000)
            session.receive(side, [line])
        yield session_id, events.copy()
        events.clear()
    session.close()
    yield session_id, events
