"""One session under review: its timeline, its what-if, and both as text or as JSON."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from recorder.core.events import Start
from recorder.log.calls import RecordedCall
from recorder.log.reader import Log, Recorded
from recorder.protocol import wire
from recorder.terminal import inert_json
from recorder.tokens import estimate
from replay.check.whatif import WhatIf
from replay.show import text
from replay.show.changes import Changes, changes
from replay.show.rows import ARGUMENT_BYTES, Row
from replay.show.timeline import Timeline


def encode(value: object) -> bytes:
    return inert_json(msgspec.json.encode(value))


class Review:
    def __init__(self, log: Log, session: Recorded, what_if: Start | None = None) -> None:
        self._log = log
        self.recorded = self.shown = Timeline.of(log, session)
        self.changes: Changes | None = None
        if what_if:
            events = WhatIf(what_if, partial(log.events, what_if.id)).events()
            self.shown = Timeline(what_if, session.at).read(events)
            self.changes = changes(self.recorded, self.shown)
        self.loops = self.shown.loops()

    @property
    def reproduces(self) -> bool:
        return not (self.recorded.rerun.differences or self.recorded.rerun.gaps)

    def lines(self) -> Iterator[str]:
        yield from text.heading(self.shown)
        yield from text.body(self.shown, self.loops)
        yield ""
        yield text.totals(self.shown)
        yield from text.verdict(self.recorded)
        if self.changes:
            yield from text.what_if(self.recorded, self.shown, self.changes)

    def json(self) -> Iterator[bytes]:
        """One JSON object, in parts, so that a million calls need no more memory."""
        start, rerun = self.recorded.start, self.recorded.rerun
        head = {
            "id": start.id,
            "name": start.name,
            "started_at": datetime.fromtimestamp(self.recorded.at / 1e6, UTC),
            "checked": not rerun.unchecked,
            "diverged": bool(rerun.differences),
            "differences": rerun.differences,
            "taken_from_log": rerun.taken_from_log,
            "complete": self.recorded.is_complete,
            "gaps": rerun.gaps,
            "exit_status": self.recorded.exit_status,
            "what_if": self.changes,
            "loops": self.loops,
        }
        yield encode(head)[:-1] + b',"calls":['
        for old, row in zip(self.recorded.calls, self.shown.calls, strict=True):
            fields = call_fields(self._log, start.id, replace(row, seq=old.seq))
            if self.changes:
                fields["recorded_outcome"] = old.outcome
            yield (b",\n" if row.index else b"\n") + encode(fields)
        yield b"]}"


def call_fields(log: Log, session_id: str, row: Row) -> dict[str, object]:
    arguments = row.arguments or b"{}"
    if len(arguments) >= ARGUMENT_BYTES:
        arguments = wire.dump(RecordedCall(log.event(session_id, row.seq)).arguments)
    return {
        "tool": row.name,
        "arguments": Raw(wire.strict(arguments)),
        "outcome": row.outcome,
        "repeat_of": row.repeat_of,
        "seq": row.seq,
        "duration_ms": row.duration_ms,
        "bytes": row.size,
        "tokens": estimate(row.characters),
        "decisions": row.actions,
    }
