"""What a foreign file holds, and how that becomes a session like any other.

Its messages go through the live core with no rule on. So the session replays without divergence,
serves as a mock, and can be tried under any policy.
"""

import itertools
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any, NamedTuple

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from recorder.core.events import Event, Joined, Said, Side
from recorder.log.store import Frame
from recorder.policy import Policy, Repeats
from recorder.protocol import wire
from recorder.session import Session, Setup
from replay.exporters.jsonl import EPOCH, MICROSECOND

UNTOUCHED = Policy(Repeats(notes=False))
TRANSPORT = "import"


class Sent(NamedTuple):
    side: Side
    line: bytes | Said | Joined
    after_ms: float = 0
    """Since the start of the session."""


class Traffic(Struct):
    """One session's messages."""

    content: Any
    """The JSON that they came from. Its value, and not its layout, gives the session its id."""
    name: str
    started: datetime
    messages: Iterable[Sent]
    url: str | None = None
    run: str | None = None
    ahead: Iterable[bytes] = ()
    """JSON to learn secrets from first: only a later call may show that a prompt holds one."""


def recorded(sessions: Iterable[Traffic], setup: Setup) -> Iterator[Frame]:
    """The events of one file's sessions. A name in `setup` wins over the file's."""
    seen: Counter[str] = Counter()
    for traffic in sessions:
        first_id = content_id(traffic.content)
        twins = seen[first_id]  # trials of one task can go alike, word for word
        seen[first_id] += 1
        yield from _frames(content_id([first_id, twins]) if twins else first_id, traffic, setup)


def content_id(content: Any) -> str:
    return blake2b(wire.canonical(content), digest_size=6).hexdigest()


def earlier_ids(chat: Any) -> Iterator[str]:
    """Each `content_id` that a list of messages, or an object with one, had with fewer of them."""
    key = next((key for key in ("messages", "traj", "input") if key in wire.as_object(chat)), None)
    mark = secrets.token_hex()
    hollow = wire.canonical(chat | {key: [mark]} if key else [mark])
    before, _, after = hollow.partition(wire.canonical(mark))
    digest = blake2b(before, digest_size=6)
    for index, message in enumerate(wire.as_list(chat[key] if key else chat)[:-1]):
        digest.update((b"," if index else b"") + wire.canonical(message))
        closed = digest.copy()
        closed.update(after)
        yield closed.hexdigest()


def _frames(session_id: str, traffic: Traffic, setup: Setup) -> Iterator[Frame]:
    started = traffic.started.replace(tzinfo=traffic.started.tzinfo or UTC)
    start = now = (started - EPOCH) // MICROSECOND
    events: list[Event] = []
    session = Session(
        replace(
            setup,
            name=setup.name or traffic.name,
            url=traffic.url or None,
            run=wire.storable(traffic.run),
            sink=lambda _, stored: events.extend(stored),
            clock=lambda: now,
            new_id=lambda: session_id,
        ),
        TRANSPORT,
    )
    session.foresee(traffic.ahead)
    messages = iter(traffic.messages)
    while some := list(itertools.islice(messages, 256)):
        for side, line, after_ms in some:
            now = max(now, start + round(after_ms * 1000))
            if isinstance(line, bytes):
                session.receive(side, [line])
            else:
                session.tell(
                    "said" if isinstance(line, Said) else "joined", side, to_builtins(line)
                )
        yield session_id, events.copy()
        events.clear()
    session.close()
    yield session_id, events
