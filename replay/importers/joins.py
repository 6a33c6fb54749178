"""Find the calls of a transcript that the log has already, so that each is counted once.

A proxy may have recorded them, and an app copies them when it forks a conversation.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from recorder.core.events import Event, Joined, Said, Start
from recorder.log.reader import Log
from recorder.protocol import wire
from recorder.protocol.methods import CALL_TOOL
from recorder.redaction.placeholders import stands_for
from replay.importers.traffic import TRANSPORT
from replay.importers.transcripts import Dialogue, ModelCall

_SLACK = 1_000_000
"""In microseconds: how much later than the proxy an app may note a call, or the reverse."""
_CALLS = f"""select at, session_id, seq, tool, call_id from events
    where source = 'client' and method = '{CALL_TOOL}' and tool is not null order by at"""
_USAGE = """select at, json_extract(body, '$.usage.input'), json_extract(body, '$.usage.output')
    from events where session_id = ? and kind = 'said' and json_valid(body)"""


class _Known(NamedTuple):
    at: int
    session: str
    seq: int
    tool: str
    call_id: str | None


class Joins:
    """The calls in a log, and those of the transcripts that are on their way into it."""

    def __init__(self, log: Log | None = None) -> None:
        self.runs: dict[str, str] = {}
        """For a transcript's run, the recorded run that it has turned out to be."""
        self.outgrown: set[str] = set()
        """The ids that the chats had when they were shorter."""
        self._log = log
        self._starts = {each.start.id: each.start for each in log.sessions()} if log else {}
        self._taken: set[_Known] = set()

    @cached_property
    def _calls(self) -> list[_Known]:
        rows = self._log.query(_CALLS) if self._log else []
        return [_Known(*row) for row in rows if row[1] in self._starts]

    @cached_property
    def _by_id(self) -> defaultdict[str | None, list[_Known]]:
        calls = defaultdict(list)
        for known in self._calls:
            calls[known.call_id].append(known)
        return calls

    @cached_property
    def _counted_in(self) -> dict[tuple[int, int, int], str]:
        """The session that has a response's tokens, by the response's time and those counts."""
        log, starts = self._log, self._starts.values()
        imported = [start.id for start in starts if start.transport == TRANSPORT and start.run]
        return {row: id_ for id_ in imported for row in log.query(_USAGE, [id_])} if log else {}

    @property
    def recorded(self) -> int:
        """How many of the transcripts' calls a proxy had recorded."""
        return len(self._taken)

    def add(self, session_id: str, events: Iterable[Event]) -> None:
        """Take note of an app's transcript, since a fork of it may come next."""
        for event in events:
            if event.kind == "start":
                self._starts[session_id] = Start.of(event)
            elif event.kind == "said" and (usage := Said.of(event).usage):
                self._counted_in[event.at, usage.input, usage.output] = session_id
            elif event.call_id:
                known = _Known(event.at, session_id, event.seq, event.tool or "", event.call_id)
                self._by_id[event.call_id].append(known)

    def join(self, conversation: Dialogue, session_id: str) -> None:
        run = conversation.run or session_id
        for turn in conversation.turns:
            if usage := conversation.run and turn.said.usage:
                response = turn.at, usage.input, usage.output
                if self._counted_in.get(response, session_id) != session_id:
                    turn.said = replace(turn.said, usage=None)
            for call in turn.calls:
                if known := self._recorded(call, self.runs.get(run)):
                    self._taken.add(known)
                    self.runs[run] = self._run_of(known)
                elif known := self._original(call, conversation, session_id):
                    turn.said = replace(turn.said, usage=None)
                call.joined = known and Joined(known.session, known.seq, call.name)

    def _recorded(self, call: ModelCall, run: str | None) -> _Known | None:
        """By its id, else by its time. Some models number their calls, so an id is no proof."""
        start, end = call.at, call.answered_at or call.at

        def distance(known: _Known) -> int:
            return max(start - known.at, known.at - end, 0) if call.at else 0

        found = self._by_id.get(str(call.id), [])
        if call.at:
            unnamed = self._by_id[None]
            first, last = (bisect_left(unnamed, (at,)) for at in (start - _SLACK, end + _SLACK))
            found = [known for known in found if distance(known) <= _SLACK]
            found += [known for known in unnamed[first:last] if known not in self._taken]
        found = [known for known in found if self._starts[known.session].transport != TRANSPORT]
        found.sort(key=lambda it: (not it.call_id, self._run_of(it) != run, distance(it), it.at))
        return next((known for known in found if self._is_same(known, call)), None)

    def _run_of(self, known: _Known) -> str:
        return self._starts[known.session].run_id

    def _is_same(self, known: _Known, call: ModelCall) -> bool:
        if known.call_id and call.at:
            return True
        if not (self._log and _plain(call.name).endswith(_plain(known.tool))):
            return False
        logged = self._log.event(known.session, known.seq).message.params.get("arguments") or {}
        return stands_for(*(wire.load(wire.canonical(each)) for each in (logged, call.arguments)))

    def _original(self, call: ModelCall, fork: Dialogue, session_id: str) -> _Known | None:
        for known in reversed(self._by_id.get(str(call.id), []) if fork.run else []):
            is_copy = fork.is_fork or abs(known.at - call.at) < 1000
            if is_copy and known.session != session_id and known.tool == call.name:
                return known
        return None


def _plain(name: str) -> str:
    """Apps respell the characters that a model's API does not take in a name."""
    return re.sub(r"\W", "_", name)
