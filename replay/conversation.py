"""What a model was told, said and called, in order.

An imported transcript is a run, and each of its conversations (the main one, each subagent's) is
one session. A recorded session has only calls.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from recorder.core.events import Joined, Said
from recorder.errors import UserError
from recorder.log.calls import RecordedCall
from recorder.log.reader import Log
from replay.calls import read_calls


class ToolUse(NamedTuple):
    name: str
    """As the model knew the tool. Its server may know it as `call.tool.name`."""
    session_id: str
    """Where the call is: in the conversation's own session, or in the one that recorded it."""
    call: RecordedCall


def read_conversation(log: Log, session_id: str) -> Iterator[Said | ToolUse]:
    """Each response of the model is a `Said`, even if it has no text, and then its tool calls."""

    @cache
    def calls_of(session: str) -> dict[int, RecordedCall]:
        return {call.request.seq: call for call in read_calls(log, session) if call.is_tool_call}

    own = calls_of(session_id)
    events = log.events(session_id, answers=False)
    turns = {event.seq: event for event in events if event.kind in ("said", "joined")}
    for seq in sorted(own.keys() | turns.keys()):
        if seq in own:
            yield ToolUse(own[seq].request.tool or "", session_id, own[seq])
        elif turns[seq].kind == "said":
            yield Said.of(turns[seq])
        else:
            joined = Joined.of(turns[seq])
            if joined.seq not in calls_of(joined.session):
                raise UserError(
                    f"Session {session_id} has calls in session {joined.session}, which "
                    f"{log.path} does not hold. Import its transcript again."
                )
            yield ToolUse(joined.name, joined.session, calls_of(joined.session)[joined.seq])
