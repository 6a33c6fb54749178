"""What a pass starts from: the servers of a recording, and what the model has seen of it."""

from itertools import takewhile

from msgspec import Struct

from recorder.core.events import Said
from recorder.errors import UserError
from recorder.log.choice import Choice, Recorded
from recorder.log.reader import Log
from recorder.protocol.wire import Json, as_object
from replay.conversation import ToolUse, read_conversation
from replay.show.text import counted


class EarlierCall(Struct, frozen=True):
    server: str
    tool: str
    """As the server knows it."""
    arguments: Json
    response: Json | None
    """What the model got."""


History = list[Said | EarlierCall]


class Context(Struct, frozen=True):
    servers: dict[str, list[Recorded]]
    history: History = []

    @property
    def has_prompt(self) -> bool:
        return any(isinstance(turn, Said) and turn.role == "user" for turn in self.history)


def from_start(log: Log, choice: Choice) -> Context:
    sessions = log.sessions_of_one_server(choice)
    return Context({sessions[0].start.name: sessions})


def from_call(log: Log, choice: Choice, number: int) -> Context:
    """The conversation that made a call of the chosen run, up to the moment before it."""
    runs = log.runs(choice)
    if len(runs) != 1:
        found = counted(len(runs), "run")
        raise UserError(f"--from-call needs one run, not {found}. Choose with --run or --last.")
    sessions = {each.start.id: each for each in log.sessions(Choice(run=runs[0].id))}
    turns = {session_id: list(read_conversation(log, session_id)) for session_id in sessions}
    uses = [
        turn
        for each in runs[0].sessions
        for turn in turns[each.start.id]
        if isinstance(turn, ToolUse) and turn.session_id == each.start.id
    ]
    uses.sort(key=lambda use: use.call.request.at)
    if number > len(uses):
        raise UserError(f"There is no call {number}: the run has {counted(len(uses), 'call')}.")
    history: History = []
    for turn in _before(uses[number - 1], uses, list(turns.values())):
        if isinstance(turn, Said):
            history.append(turn)
            continue
        call, server = turn.call, sessions[turn.session_id].start.name
        response = call.read(call.answer).document() if call.answer else None
        history.append(EarlierCall(server, call.tool.name, as_object(call.arguments), response))
    servers: dict[str, list[Recorded]] = {}
    for each in sessions.values():
        servers.setdefault(each.start.name, []).append(each)
    return Context(servers, history)


def _before(
    chosen: ToolUse, uses: list[ToolUse], conversations: list[list[Said | ToolUse]]
) -> list[Said | ToolUse]:
    """From the transcript that has the call, or else the run's calls with its conversation id."""

    def is_other(turn: Said | ToolUse) -> bool:
        return isinstance(turn, Said) or _place(turn) != _place(chosen)

    for turns in conversations:
        earlier = list(takewhile(is_other, turns))
        if len(earlier) < len(turns) and any(isinstance(turn, Said) for turn in turns):
            if earlier and isinstance(earlier[-1], Said) and earlier[-1].role == "assistant":
                earlier.pop()  # the response that made the call is for the model to give again
            return earlier
    conversation = chosen.call.request.conversation_id
    earlier_uses = takewhile(is_other, uses)
    return [use for use in earlier_uses if use.call.request.conversation_id == conversation]


def _place(use: ToolUse) -> tuple[str, int]:
    return use.session_id, use.call.request.seq
