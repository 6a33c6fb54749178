"""What a foreign file holds, and how that becomes a session like any other.

Its messages go through the live core with no rule on. So the session replays without divergence,
serves as a mock, and can be tried under any policy.
"""

import itertools
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from recorder.core.events import Event, Joined, Kind, Said, Side
from recorder.log.store import Frame
from recorder.policy import Policy, Repeats
from recorder.protocol import wire
from recorder.session import Session, Setup

UNTOUCHED = Policy(Repeats(notes=False))
TRANSPORT = "import"


class Sent(NamedTuple):
    side: Side
    line: bytes | Said | Joined
    at: int = 0
    """If this is before the last message's time, that one holds."""


class Traffic(Struct):
    """One session's messages."""

    content: Any
    """The JSON that they came from. Its value, and not its layout, gives the session its id."""
    name: str
    started: int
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
    now = traffic.started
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
        for side, line, at in some:
            now = max(now, at)
            if isinstance(line, bytes):
                session.receive(side, [line])
            else:
                kind: Kind = "said" if isinstance(line, Said) else "joined"
                session.tell(kind, side, to_builtins(line))
        yield session_id, events.copy()
        events.clear()
    session.close()
    yield session_id, events
