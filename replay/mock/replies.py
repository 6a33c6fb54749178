"""Follow a client's reply to a request of the server into the call that recorded such a reply.

A user who declines must not get the answer that was recorded after one who accepted.
"""

from itertools import filterfalse
from typing import Any

from recorder.log.calls import ServerMessage
from recorder.protocol.keys import PLACEHOLDER_START
from recorder.protocol.revisions import INCIDENTAL
from recorder.protocol.wire import Message
from replay.compare.differences import Difference, differences
from replay.mock.candidates import Candidate, matched_reply
from replay.mock.choices import Choices
from replay.mock.misses import MissError, nearest
from replay.mock.recording import Recording


def server_requests(candidate: Candidate, until: int | None = None) -> list[ServerMessage]:
    """The requests on whose replies the call depends."""
    return [
        message
        for message in candidate.call.during[:until]
        if message.event.message.kind == "request" and message.event.method not in INCIDENTAL
    ]


def follow_reply(
    recording: Recording, choices: Choices, playing: Candidate, place: int, reply: Message
) -> tuple[Candidate, int]:
    """The candidate, and the place in its `during`, at which to go on. Raises MissError."""
    if playing.call.during[place].event.method in INCIDENTAL:
        return playing, place
    asked = server_requests(playing, place + 1)
    replies = [*map(_reply_to, asked[:-1]), _content(reply)]
    options = []
    for other in playing, *choices.candidates:
        recorded = server_requests(other)[: len(asked)]
        if list(map(_question, recorded)) != list(map(_question, asked)):
            continue
        found = []
        for request, live in zip(recorded, replies, strict=True):
            found += _differences(recording, playing.call.request.tool, request, live)
        other_place = other.call.during.index(recorded[-1])
        if not found and _reply_to(recorded[-1]) == replies[-1]:
            return other, other_place
        options.append((found, other, other_place))
    found, other, other_place = min(options, key=lambda option: len(option[0]))
    if found:
        raise MissError(*nearest(recording.name(other), found))
    return other, other_place


def _question(request: ServerMessage) -> tuple[Any, ...]:
    return request.event.method, request.event.message.params


def _content(reply: Message) -> Any:
    return reply.document().get("result", "an error")


def _reply_to(request: ServerMessage) -> Any:
    return _content(request.reply.message) if request.reply else None


def _differences(
    recording: Recording, tool: str | None, request: ServerMessage, live: Any
) -> list[Difference]:
    replies = ({"reply": matched_reply(reply)} for reply in (_reply_to(request), live))
    found = list(differences(*map(recording.ignored(tool).without, replies)))
    if found and request.reply and PLACEHOLDER_START in request.reply.body:
        from replay.mock.matching import Matcher  # it brings redaction, which slows a start

        return list(filterfalse(Matcher(recording).is_same_secret, found))
    return found
