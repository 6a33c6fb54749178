"""Events as JSON lines: one object an event, which any parser takes and any terminal can show.

Nothing is lost. A body that cannot stand in such a line byte for byte is given as the nearest
JSON, with its exact bytes beside it as `raw`, in base64.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from recorder import wire
from recorder.events import Event, Kind, Outcome, Side, Source

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)

# JSON lets these stand unescaped, but terminals obey them and line readers split at them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Line(Struct, omit_defaults=True, gc=False, kw_only=True):
    """An event, under the names of the log's columns."""

    session_id: str
    seq: Count
    at: Annotated[datetime, Meta(tz=True)]
    kind: Kind
    source: Source
    exchange: Count | None = None
    target: Side | None = None
    request: Count | None = None
    method: str | None = None
    outcome: Outcome | None = None
    tool: str | None = None
    call_id: str | None = None
    conversation_id: str | None = None
    batch: Count | None = None
    rule: str | None = None
    reason: str | None = None
    body: Raw
    raw: bytes | None = None


_encode = msgspec.json.Encoder().encode
_decode_nested = msgspec.json.Decoder(tuple[Raw]).decode


def lines(session_id: str, events: Iterable[Event]) -> Iterator[bytes]:
    for event in events:
        body, raw = event.body, None
        if not _stands_as_it_is(body):
            body, raw = _nearest(body), body
        line = Line(
            session_id=session_id, seq=event.seq, at=EPOCH + event.at * MICROSECOND,
            kind=event.kind, source=event.source, exchange=event.exchange, target=event.target,
            request=event.request, method=event.method, outcome=event.outcome, tool=event.tool,
            call_id=event.call_id, conversation_id=event.conversation_id, batch=event.batch,
            rule=event.rule, reason=event.reason, body=Raw(body), raw=raw,
        )  # fmt: skip
        yield _escaped(_encode(line)) + b"\n"


def _stands_as_it_is(body: bytes) -> bool:
    """Whether a reader finds exactly these bytes when they are a value within a line."""
    if b"\r" in body or b"\n" in body:
        return False
    try:
        return len(_decode_nested(b"[%b]" % body)[0]) == len(body) and _escaped(body) == body
    except (ValueError, RecursionError):
        return False


def _nearest(body: bytes) -> bytes:
    nearest = _escaped(wire.strict(body).encode())
    return nearest if _stands_as_it_is(nearest) else wire.dump(body.decode(errors="replace"))


def _escaped(text: bytes) -> bytes:
    if text.isascii() and b"\x7f" not in text:
        return text
    return _UNSAFE.sub(lambda char: f"\\u{ord(char[0]):04x}", text.decode()).encode()
