"""What a pass starts from: the servers of a recording, and what the model has seen of it."""

from collections.abc import Sequence

from msgspec import Struct

from recorder.core.events import Said
from recorder.log.choice import Choice, Recorded
from recorder.log.reader import Log
from recorder.policy import Globs
from recorder.protocol.wire import Json, as_object
from replay.conversation import ToolUse, read_conversation
from replay.show.call import numbered


class EarlierCall(Struct, frozen=True):
    server: str
    tool: str
    """As the server knows it."""
    arguments: Json
    response: Json | None
    """What the model got."""


History = list[Said | EarlierCall]
Turns = Sequence[Said | ToolUse]


class Context(Struct, frozen=True):
    servers: dict[str, list[Recorded]]
    history: History = []
    hidden: dict[str, Globs] = {}
    """For a transcript, its tools that a recorded server offers too, under its own names."""

    @property
    def has_prompt(self) -> bool:
        return any(
            isinstance(turn, Said) and turn.role in ("user", "summary") for turn in self.history
        )


def from_start(log: Log, choice: Choice) -> Context:
    sessions = log.sessions_of_one_server(choice)
    return Context({sessions[0].start.name: sessions})


def from_call(log: Log, choice: Choice, number: int) -> Context:
    """The conversation that made a call of the chosen run, up to the moment before it."""
    session, call = numbered(log, log.runs(choice), number)
    chosen = session.start.id, call.request.seq
    everyone = {each.start.id: each for each in log.sessions()}
    ids = [each.start.id for each in log.sessions(Choice(run=session.start.run_id))]
    turns = {id_: list(read_conversation(log, id_)) for id_ in ids}
    served = [id_ for id_ in ids if not any(isinstance(turn, Said) for turn in turns[id_])]

    # The conversation is the transcript that has the call, or else the calls with its id.
    uses = [use for id_ in served for use in _uses(turns[id_])]
    uses = [use for use in uses if use.call.request.conversation_id == call.request.conversation_id]
    conversation: Turns = sorted(uses, key=lambda use: use.call.request.at)
    hidden = {}
    for id_ in ids:
        if id_ not in served and chosen in map(_place, _uses(turns[id_])):
            conversation, app = turns[id_], everyone[id_].start.name
            joined = [u for u in _uses(conversation) if everyone[u.session_id].start.name != app]
            hidden[app] = tuple(sorted(set(map(_glob, joined))))
            served += [id_, *(use.session_id for use in _uses(conversation))]
            break
    servers: dict[str, list[Recorded]] = {}
    for id_, each in everyone.items():
        if id_ in served:
            servers.setdefault(each.start.name, []).append(each)
    return Context(servers, _history(conversation, chosen, everyone), hidden)


def _history(turns: Turns, until: tuple[str, int], sessions: dict[str, Recorded]) -> History:
    history: History = []
    for turn in turns:
        if isinstance(turn, Said):
            history.append(turn)
        elif _place(turn) == until:
            break
        else:
            call, server = turn.call, sessions[turn.session_id].start.name
            response = call.read(call.answer).document() if call.answer else None
            history.append(EarlierCall(server, call.tool.name, as_object(call.arguments), response))
    if history and isinstance(history[-1], Said) and history[-1].role == "assistant":
        history.pop()  # the response that made the call is for the model to give again
    return history


def _uses(turns: Turns) -> list[ToolUse]:
    return [turn for turn in turns if isinstance(turn, ToolUse)]


def _place(use: ToolUse) -> tuple[str, int]:
    return use.session_id, use.call.request.seq


def _glob(use: ToolUse) -> str:
    """An app puts the same words before the name of each tool of one server."""
    prefix = use.name.removesuffix(use.call.tool.name)
    return f"{prefix}*" if prefix else use.name
