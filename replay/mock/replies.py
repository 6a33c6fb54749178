"""Follow a client's reply to a request of the server into the take that recorded such a reply.

A user who declines must not get the answer that was recorded after one who accepted.
"""

from itertools import filterfalse
from typing import Any

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.protocol.revisions import INCIDENTAL
from recorder.protocol.wire import Message
from replay.compare.differences import Difference, differences
from replay.mock.meaning import gist
from replay.mock.misses import MissError, nearest
from replay.mock.recording import Recording
from replay.mock.takes import Beat, Take
from replay.mock.timeline import Answers


def dialogue(take: Take) -> list[tuple[str, int]]:
    """The method and the place of each request on whose reply the take depends."""
    return [
        (beat.message.method or "", place)
        for place, beat in enumerate(take.during)
        if beat.message and beat.message.kind == "request"
        if beat.message.method not in INCIDENTAL
    ]


def branch(
    recording: Recording, answers: Answers, take: Take, place: int, reply: Message
) -> tuple[Take, int]:
    """The take, and the place in it, at which to go on after a reply. Raises MissError."""
    so_far = [take.during[at] for _, at in dialogue(take) if at <= place]
    if not so_far or so_far[-1] is not take.during[place]:
        return take, place
    live = [*so_far[:-1], Beat(so_far[-1].message, reply)]
    options = []
    for other in take, *answers.takes:
        places = [at for _, at in dialogue(other)][: len(live)]
        beats = [other.during[at] for at in places]
        if len(beats) == len(live) and all(map(_asks_same, beats, live)):
            pairs = zip(beats, live, strict=True)
            found = [d for old, new in pairs for d in _differences(recording, old.reply, new.reply)]
            is_verbatim = _said(beats[-1].reply) == _said(reply)
            if is_verbatim and not found:
                return other, places[-1]
            options.append((found, other, places[-1]))
    found, other, place = min(options, key=lambda option: len(option[0]))
    if found:
        raise MissError(*nearest(recording.name(other), found))
    return other, place


def _asks_same(one: Beat, other: Beat) -> bool:
    asked = [beat.message and (beat.message.method, beat.message.params) for beat in (one, other)]
    return asked[0] == asked[1]


def _said(reply: Message | None) -> Any:
    return reply and reply.document().get("result", "an error")


def _differences(
    recording: Recording, recorded: Message | None, live: Message | None
) -> list[Difference]:
    old, new = (recording.ignored.without({"reply": gist(_said(r))}) for r in (recorded, live))
    found = list(differences(old, new))
    if found and recorded and PLACEHOLDER_START in recorded.raw:
        from replay.mock.matching import Matcher

        return list(filterfalse(Matcher(recording).is_same_secret, found))
    return found
