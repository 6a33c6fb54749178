"""Writes take turns, from the read that they rest on to their answer, so that none is lost.

Calls that may write one name queue up in order. But only the server knows which paths are the same
file, so there is also one turn for all edits and writes. Where the proxy has several sessions, the
host hands it from one to the next.
"""

import ntpath

from recorder.core.events import Decision, Event
from recorder.core.flows import Call, Decide, LookUp, Until, Work
from recorder.core.pairing import Request
from recorder.core.state import Memory, State
from recorder.protocol.wire import Message

NAME = "edits"


class TookTurn(Decision, frozen=True, tag="took_turn"):
    pass


class LeftTurn(Decision, frozen=True, tag="left_turn"):
    """The call waits for the user, and other writes need not."""


class Turns(Memory):
    files: dict[int, str] = {}
    """The file of each call that may write one and is not over, by `seq`."""
    holder: int | None = None
    taken: int = 0
    """How many turns there have been."""

    def apply(self, state: State, event: Event, request: Request | None) -> None:
        if request and request.seq == event.seq and event.source == "client":
            if (file := file_written(state, event.message)) is not None:
                self.files[event.seq] = file
        elif event.action == "took_turn":
            self.holder, self.taken = event.request, self.taken + 1
        elif event.action == "left_turn":
            self.holder = None
        elif event.kind == "end" or (event.kind == "failure" and event.request is None):
            self.files.clear()
        elif event.kind in ("timeout", "failure"):
            self.files.pop(event.request or -1, None)
        for seq in [seq for seq in self.files if _is_over(state, seq)]:
            del self.files[seq]

    def is_free(self) -> bool:
        return self.holder not in self.files

    def has_ended(self, turn: int) -> bool:
        return self.taken != turn or self.is_free()


def _is_over(state: State, seq: int) -> bool:
    """A cancelled write may still be running, until it is answered or times out."""
    request = state.pending.by_seq.get(seq)
    return request is None or (request.cancelled and not request.sent)


def is_edit_or_write(state: State, tool: str | None) -> bool:
    edit = state.start.policy.edit
    return edit is not None and tool in (edit.name, edit.write.tool)


def file_written(state: State, call: Message) -> str | None:
    """The name of the file that a call may write, which is the same by any way to its folder.

    The server's other tools count too, such as its own edit.
    """
    edit = state.start.policy.edit
    if edit is None or call.tool is None:
        return None
    path = call.arguments.get("path" if call.tool == edit.name else edit.write.path)
    may_write = call.tool != edit.read.tool and state.may_write(call.tool)
    if is_edit_or_write(state, call.tool) or (may_write and isinstance(path, str)):
        return ntpath.basename(ntpath.normpath(str(path))).casefold()  # it takes both slashes
    return None


def queue_for(call: Call, file: str) -> Work[None]:
    """Wait for the earlier calls on this file, through their confirmations too."""
    files, seq = call.state.memory(Turns).files, call.event.seq

    def is_first() -> bool:
        return not any(other < seq and theirs == file for other, theirs in files.items())

    if not is_first():
        yield Until(is_first)


def take(call: Call) -> Work[None]:
    turns = call.state.memory(Turns)
    if not turns.is_free():
        yield Until(turns.is_free)
    call.has_turn, number = True, turns.taken + 1
    yield Decide(NAME, TookTurn(), None)
    if call.state.start.transport != "stdio":
        yield LookUp("turn", lambda: call.state.memory(Turns).has_ended(number))


def leave(call: Call) -> Work[bool]:
    """Returns whether it was this call's turn."""
    had_turn, call.has_turn = call.has_turn, False
    if had_turn:
        yield Decide(NAME, LeftTurn(), None)
    return had_turn
