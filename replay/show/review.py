"""One run under review: its timeline, its what-if, and both as text or as JSON."""

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
from msgspec import Raw
from msgspec.structs import asdict, replace

from recorder.core.events import Start
from recorder.log.calls import RecordedCall
from recorder.log.reader import Log, Recorded
from recorder.protocol import wire
from recorder.quantities import as_datetime
from recorder.terminal import inert_json
from recorder.tokens import estimate
from replay.check.whatif import WhatIf
from replay.show import text
from replay.show.changes import Changes, changes
from replay.show.loops import Loop
from replay.show.rows import ARGUMENT_BYTES, Row
from replay.show.run import RunTimeline


def encode(value: object) -> bytes:
    return inert_json(msgspec.json.encode(value))


class Review:
    def __init__(self, log: Log, sessions: list[Recorded], what_ifs: Sequence[Start] = ()) -> None:
        """`sessions` are of one run. `what_ifs` has another start for each of them, or none."""
        self._log = log
        self.recorded = self.shown = RunTimeline.of(log, sessions)
        self.changes: Changes | None = None
        if what_ifs:
            pairs = zip(what_ifs, sessions, strict=True)
            self.shown = RunTimeline(log, [Recorded(start, each.at) for start, each in pairs])
            self.shown.read([WhatIf(s, partial(log.events, s.id)).events() for s in what_ifs])
            self.changes = changes(self.recorded, self.shown)
        self.loops = self.shown.loops()
        self.reproduces = all(each.reproduces for each in self.recorded.timelines)

    def lines(self, only_loops: bool = False) -> Iterator[str]:
        yield from text.heading(self.shown)
        if only_loops:
            for loop in self.loops:
                yield from text.loop_lines(self.shown, loop)
        else:
            yield from text.body(self.shown, self.loops)
            yield from ["", text.totals(self.shown)]
        if not (only_loops and self.reproduces):
            yield from text.verdicts(self.recorded)
        if self.changes:
            yield from text.what_if(self.recorded, self.shown, self.changes)

    def json(self) -> bytes:
        sessions = [each.start.id for each in self.shown.timelines]
        loops = [loop_fields(self.shown, loop) for loop in self.loops]
        return encode({"id": self.shown.id, "sessions": sessions, "loops": loops})

    def session_json(self, place: int) -> Iterator[bytes]:
        """One session as a JSON object, in parts, so that a million calls need no more memory."""
        recorded, shown = self.recorded.timelines[place], self.shown.timelines[place]
        start, rerun = recorded.start, recorded.rerun
        head = {
            "id": start.id,
            "name": start.name,
            "started_at": as_datetime(recorded.at),
            "checked": not rerun.unchecked,
            "diverged": bool(rerun.differences),
            "differences": rerun.differences,
            "taken_from_log": rerun.taken_from_log,
            "complete": recorded.is_complete,
            "gaps": rerun.gaps,
            "exit_status": recorded.exit_status,
            "what_if": self.changes and changes(recorded, shown),
            "loops": [
                replace(loop, calls=[self.shown.calls[index].own_index for index in loop.calls])
                for loop in shown.loops()
            ],
        }
        yield encode(head)[:-1] + b',"calls":['
        for old, row in zip(recorded.calls, shown.calls, strict=True):
            fields = call_fields(self._log, start.id, replace(row, seq=old.seq))
            if self.changes:
                fields["recorded_outcome"] = old.outcome
            yield (b",\n" if row.own_index else b"\n") + encode(fields)
        yield b"]}"


def loop_fields(run: RunTimeline, loop: Loop) -> dict[str, object]:
    """`calls` counts through the run, and `places` finds the same calls in their sessions."""
    rows = (run.calls[index] for index in loop.calls)
    places = [{"session": run.start_of(row).id, "call": row.own_index} for row in rows]
    return asdict(loop) | {"servers": run.servers_in(loop), "places": places}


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
