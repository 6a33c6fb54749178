"""Find the recorded answers to a request, or say why there are none."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from recorder.protocol import wire
from recorder.protocol.keys import asked_params, substance
from recorder.protocol.wire import Json, Message
from recorder.redaction.placeholders import Fillings, filling
from recorder.sequences import shared_length
from recorder.terminal import printable
from replay.compare.differences import Difference, differences
from replay.mock.candidates import ClientProfile, leaves
from replay.mock.choices import Choices
from replay.mock.misses import MissError, nearest
from replay.mock.recording import Recording


class Matcher:
    """Matches one client's requests that have no exact match."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._index = recording, recording.whole
        self._templates = recording.templates
        self._guesses: Fillings = {}
        """What this client has sent for each placeholder."""

    @cached_property
    def _own_sessions(self) -> set[int]:
        """Those whose placeholders this machine's key made."""
        mark = self._templates.key_mark
        marks = (session.start.key_mark for session in self._recording.sessions)
        return {index for index, theirs in enumerate(marks) if mark and theirs == mark}

    def find(self, request: Message, profile: ClientProfile) -> Choices:
        """The answers to a request whose secrets the log hides. Raises MissError."""
        index = self._index
        params = asked_params(request.method, self._recording.live_params(request))
        logged = self._templates.redacted_key(request.method, params)
        if choices := self._recording.by_key(index, logged or b"", profile):
            return choices
        fitting = self._templates.fitting(request.method, params)
        keys = [key for key in fitting if self._templates.proves(fitting[key])]
        keys = keys or [key for key in fitting if not self._is_checkable(key)]
        found = {
            key: choices for key in keys if (choices := self._recording.by_key(index, key, profile))
        }
        if not found:
            raise MissError(*self._nearest(request, params))
        agreement = {key: _agreement(fitting[key], self._guesses) for key in found}
        best = max(agreement.values())
        first, *rivals = (key for key in found if agreement[key] == best)
        for rival in rivals:
            if self._outcomes(found[rival]) != self._outcomes(found[first]):
                one = self._recording.name(found[first].candidates[0])
                other = self._recording.name(found[rival].candidates[0])
                raise MissError(
                    f"It matches both {one} and {other}, which differ only in a redacted secret "
                    "and have different answers.",
                    "Use the redaction key that the log was made with, or record one of them.",
                )
        if not rivals:
            self._guesses.update(fitting[first])
        return found[first]

    def is_same_secret(self, difference: Difference) -> bool:
        """Whether a recorded value differs from the live one only in being redacted."""
        fillings = filling(difference.old, difference.new)
        is_checkable = len(self._own_sessions) == len(self._recording.sessions)
        return bool(fillings and (not is_checkable or self._templates.proves(fillings)))

    def _is_checkable(self, key: bytes) -> bool:
        return self._index.firsts[key].session in self._own_sessions

    def _outcomes(self, choices: Choices) -> set[bytes]:
        return {wire.canonical(substance(each.response())) for each in choices.candidates}

    def _nearest(self, request: Message, params: Json) -> Iterator[str]:
        """One pass over the recorded requests, each at the cost of its own size."""
        near = [each for each in self._index.firsts.values() if each.method == request.method]
        near = [each for each in near if each.tool == request.tool] or near
        if not near:
            yield f"The recording has no {printable(request.method or '')} request."
            return
        values = dict(leaves(params))
        closest = min(near, key=lambda each: _distance(each.params, values))
        name = self._recording.name(closest)
        bare: Json = {"arguments": {}}  # so that a lone argument is named
        found = list(differences(bare | closest.params, bare | params))
        if found:
            found.sort(key=lambda each: (each.path != ("name",), _may_be_same_secret(each)))
            yield from nearest(name, found)
        elif closest.call.is_doubtful:
            yield f"Another open request had the id of {name}, so their answers may be swapped."
        elif closest.call.server_request is None:
            yield f"The proxy answered {name} itself, so the server's answer was never recorded."
        elif closest.call.server_answer or closest.is_broken or closest.is_cancelled:
            yield f"The server refused {name}, which came with other headers or capabilities."
        else:
            yield f"The recording ends before the answer to {name}."


def _may_be_same_secret(difference: Difference) -> bool:
    return filling(difference.old, difference.new) is not None


def _agreement(fillings: Fillings, guesses: Fillings) -> int:
    """Above zero if the client has sent this text for these placeholders before."""
    return sum(1 if guesses[hole] == fillings[hole] else -1 for hole in fillings if hole in guesses)


def _distance(recorded: Json, values: dict[Any, Any]) -> tuple[int, int]:
    """How many values differ; then, how little the strings among them share."""
    differing, shared = len(values), 0
    for path, old in leaves(recorded):
        if path not in values:
            differing += 1
        elif old == (new := values[path]) or filling(old, new):
            differing -= 1
        elif type(old) is str and type(new) is str:
            shared += shared_length(old, new)
    return differing, -shared
