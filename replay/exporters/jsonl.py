"""Events as JSON lines: one object an event, which any parser takes and any terminal can show.

Nothing is lost. A body that cannot stand in such a line byte for byte is given as the nearest
JSON, with its exact bytes beside it as `raw`, in base64.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from operator import attrgetter
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from recorder.core.events import Event, Kind, Outcome, Side, Source
from recorder.protocol import wire
from recorder.quantities import as_datetime
from recorder.terminal import inert_json

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class _Columns(Struct, omit_defaults=True, gc=False):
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
    action: str | None = None


class Line(_Columns, kw_only=True):
    """An event, under the names of the log's columns."""

    body: Raw
    raw: bytes | None = None


optional_columns = attrgetter(*Event.__struct_fields__[5:])
"""The fields after an event's body, which a line has in the same order."""

_encode = msgspec.json.Encoder().encode
_decode_nested = msgspec.json.Decoder(tuple[Raw]).decode


def lines(session_id: str, events: Iterable[Event]) -> Iterator[bytes]:
    for event in events:
        body, raw = event.body, None
        if not _stands_as_it_is(body):
            body, raw = _nearest(body), body
        head = session_id, event.seq, as_datetime(event.at), event.kind, event.source
        line = Line(*head, *optional_columns(event), body=Raw(body), raw=raw)
        yield inert_json(_encode(line)) + b"\n"


def _stands_as_it_is(body: bytes) -> bool:
    """Whether a reader finds exactly these bytes when they are a value within a line."""
    try:
        (found,) = _decode_nested(b"[%b]" % body)
        is_exact = len(found) == len(body) and inert_json(body) == body
    except (ValueError, RecursionError):
        return False
    return is_exact and b"\r" not in body and b"\n" not in body


def _nearest(body: bytes) -> bytes:
    # In strict JSON, a line break can only be white space.
    nearest = inert_json(wire.strict(body).encode().translate(None, b"\r\n").strip())
    return nearest if _stands_as_it_is(nearest) else wire.dump(body.decode(errors="replace"))
