"""Find the recorded answers to a request, or say why there are none."""

from collections.abc import Iterator
from functools import cached_property
from os.path import commonprefix
from typing import Any

from recorder.protocol import wire
from recorder.protocol.keys import substance
from recorder.protocol.wire import Json, Message
from recorder.terminal import printable
from replay.compare.differences import Difference, differences
from replay.mock.meaning import Manner, leaves
from replay.mock.misses import MissError, nearest
from replay.mock.placeholders import Fillings, filling
from replay.mock.recording import Recording
from replay.mock.timeline import Answers

_REFUSED = "The server refused {}, which came with other headers or capabilities."
_UNANSWERED = {
    "withheld": "The proxy answered {} itself, so the server's answer was never recorded.",
    "open": "The recording ends before the answer to {}.",
}


class Matcher:
    """All that an exact key does not find, for one client. Most runs never need it."""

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

    def find(self, request: Message, manner: Manner) -> Answers:
        """The answers to a request whose secrets the log hides. Raises MissError."""
        index, params = self._index, self._recording.asked(request)
        logged = self._templates.redacted_key(request.method, params)
        if answers := index.answers(logged or b"", manner):
            return answers
        fitting = self._templates.fitting(request.method, params)
        keys = [key for key in fitting if self._templates.proves(fitting[key])]
        keys = keys or [key for key in fitting if not self._is_checkable(key)]
        found = {key: answers for key in keys if (answers := index.answers(key, manner))}
        if not found:
            raise MissError(*self._nearest(request, params))
        agreement = {key: _agreement(fitting[key], self._guesses) for key in found}
        best = max(agreement.values())
        first, *rivals = (key for key in found if agreement[key] == best)
        for rival in rivals:
            if self._outcomes(found[rival]) != self._outcomes(found[first]):
                one, other = (self._recording.name(found[k].takes[0]) for k in (first, rival))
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
        return self._index.by_key[key][0].session in self._own_sessions

    def _outcomes(self, answers: Answers) -> set[bytes]:
        responses = map(self._recording.answer, answers.takes)
        return {wire.canonical(substance(each)) for each in responses}

    def _nearest(self, request: Message, params: Json) -> Iterator[str]:
        """One pass over the recorded questions, each at the cost of its own size."""
        firsts = [same[0] for same in self._index.by_key.values()]
        near = [take for take in firsts if take.request.method == request.method]
        near = [take for take in near if take.request.tool == request.tool] or near
        if not near:
            yield f"The recording has no {printable(request.method or '')} request."
            return
        asked_in, values = self._recording.asked_in, dict(leaves(params))
        take = min(near, key=lambda take: _distance(asked_in(take), values))
        name = self._recording.name(take)
        bare: Json = {"arguments": {}}  # so that a lone argument is named
        found = list(differences(bare | asked_in(take), bare | params))
        if found:
            found.sort(key=lambda each: (each.path != ("name",), _may_be_same_secret(each)))
            yield from nearest(name, found)
        else:
            yield _UNANSWERED.get(take.ending, _REFUSED).format(name)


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
            shared += len(commonprefix([old, new[: len(old)]]))  # noqa: RUF071
    return differing, -shared
