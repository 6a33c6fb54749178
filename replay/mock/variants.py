"""Requests that ask the same in other words: with a default left out, or in another folder.

A recorded request that is exactly the live one always wins. Where several are only alike and their
answers disagree, the mock does not guess.
"""

from bisect import bisect_left
from functools import cache
from operator import attrgetter
from typing import Any

from recorder.protocol.keys import request_key, substance
from recorder.protocol.paths import Ignored
from recorder.protocol.wire import Json, Message
from replay.mock.candidates import Candidate, ClientProfile, matched_params
from replay.mock.choices import Choices, arranged
from replay.mock.folders import folders_of_tests, in_any_folder
from replay.mock.misses import MissError
from replay.mock.recording import Recording
from replay.normalise.places import PathMap


class Variants:
    """For one client, whose own temporary folder the answers then name."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._moved: dict[str, str] = {}
        self._alike = cache(self._index)
        self._exactly = cache(self._by_exact_key)
        self._arranged = cache(lambda *alike: arranged(recording.whole, *alike))
        self._unambiguous = cache(self._require_agreement)

    def narrowed(self, choices: Choices, request: Message) -> Choices:
        """Of candidates that differ in what is ignored, those that do not differ from `request`."""
        exact = matched_params(request, Ignored(), self._recording.policy)
        variants = self._exactly(choices)
        same = variants.get(request_key(request.method, exact))
        if same and len(variants) > 1:
            return self._arranged(tuple(same), choices.profile) or choices
        return self._unambiguous(choices)

    def find(self, request: Message, profile: ClientProfile) -> Choices | None:
        params = self._recording.live_params(request)
        key = request_key(request.method, self._recording.whole.plain(request.tool, params))
        found = self._alike(request.method, request.tool).get(key, [])
        if live := folders_of_tests(params):
            recorded = {c: folders_of_tests(c.params) for c in found}
            found = [c for c in found if [*recorded[c].values()] == [*live.values()]] or found
            for each in found:
                self._moved |= zip(recorded[each], live, strict=False)
        choices = self._arranged(tuple(found), profile)
        return choices and self._unambiguous(choices)

    def in_own_folders(self, chosen: Candidate) -> Json:
        response: Json = self._recording.folders(chosen.session).forward(chosen.response())
        if self._moved:
            response = PathMap(self._moved.items()).forward(response)
        return response

    def _index(self, method: str | None, tool: str | None) -> dict[bytes, list[Candidate]]:
        recording = self._recording
        index: dict[bytes, list[Candidate]] = {}
        for each in recording.whole.candidates:
            if each.method == method and each.tool == tool:
                params = recording.folders(each.session).forward(each.params)
                index.setdefault(
                    request_key(method, recording.whole.plain(tool, params)), []
                ).append(each)
        return index

    def _by_exact_key(self, choices: Choices) -> dict[bytes, list[Candidate]]:
        variants: dict[bytes, list[Candidate]] = {}
        for each in choices.candidates:
            policy = self._recording.sessions[each.session].start.policy
            key = request_key(each.method, matched_params(each.request, Ignored(), policy))
            variants.setdefault(key, []).append(each)
        return variants

    def _require_agreement(self, choices: Choices) -> Choices:
        """Two variants may have different answers only if a write came between them."""
        recording = self._recording
        first: dict[int, tuple[Candidate, Any]] = {}
        for variant in self._exactly(choices).values():
            each = variant[0]
            answer = recording.folders(each.session).forward(substance(each.response()))
            answer = in_any_folder(answer)
            state = bisect_left(recording.whole.writes, each.position, key=attrgetter("position"))
            other, others_answer = first.setdefault(state, (each, answer))
            if answer != others_answer:
                raise MissError(
                    f"It is like both {recording.name(other)} and {recording.name(each)}, "
                    "which ask different things and have different answers.",
                    "Record this call, or ignore less.",
                )
        return choices
