"""Requests that ask the same in other words: with a default left out, or in another folder.

A recorded request that is exactly the live one always wins. Where several are only alike and their
answers disagree, the mock does not guess.
"""

import re
from functools import cache
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import quote

from recorder.protocol import wire
from recorder.protocol.keys import request_key, substance
from recorder.protocol.paths import Ignored
from recorder.protocol.wire import Json, Message, as_object
from replay.mock.candidates import Candidate, ClientProfile, matched_params
from replay.mock.history import Choices
from replay.mock.misses import MissError
from replay.mock.recording import Recording
from replay.normalise.leaves import leaves, replaced

_TEST_FOLDER = re.compile(
    r"""\$\{tmp\}|(?<![\w.])(?:[A-Z]:)?(?:[/\\][^/\\\s"']{1,64}){0,12}?[/\\]pytest-of-[^/\\]+"""
    r"[/\\]pytest-\d+(?:[/\\]popen-gw\d+)?[/\\](\w*?)\d+\b"
)
"""A suite's `${tmp}`, or pytest's `tmp_path`. The group is the name of the test."""


class Variants:
    """For one client, whose own temporary folder the answers then name."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._tmp = recording, ""
        self._alike = cache(self._index)
        self._exactly = cache(self._by_exact_key)
        self._arranged = cache(lambda *alike: recording.whole.arranged(*alike))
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
        found = self._alike(request.method, request.tool).get(self._key(request, params), [])
        if found and (folder := _test_folder(params)):
            self._tmp, recorded = folder[0], self._recording.recorded_params
            of_test = [c for c in found if (_test_folder(recorded(c)) or folder)[1] == folder[1]]
            found = of_test or found
        choices = self._arranged(tuple(found), profile)
        return choices and self._unambiguous(choices)

    def in_own_folders(self, chosen: Candidate) -> Json:
        response, folders = chosen.response(), self._recording.folders(chosen.session)
        names = [PureWindowsPath(old).name for old, new in folders.pairs if old != new]
        text = wire.dump(response) if names else b""
        if any(
            name.encode(errors="replace") in text or quote(name, errors="replace") != name
            for name in names
        ):
            response = folders.forward(response)  # a walk that most answers are spared
        return as_object(_with_folder(response, self._tmp)) if self._tmp else response

    def _index(self, method: str | None, tool: str | None) -> dict[bytes, list[Candidate]]:
        recording = self._recording
        index: dict[bytes, list[Candidate]] = {}
        for each in recording.whole.candidates:
            if each.method == method and each.call.last_request.tool == tool:
                params = recording.folders(each.session).forward(recording.recorded_params(each))
                index.setdefault(self._key(each.request, params), []).append(each)
        return index

    def _key(self, request: Message, params: Json) -> bytes:
        if tool := self._recording.whole.tools.get(request.tool or ""):
            schemas = as_object(tool.schema.get("properties")).items()
            defaults = {
                name: each["default"] for name, each in schemas if "default" in as_object(each)
            }
            params = params | {"arguments": defaults | as_object(params.get("arguments"))}
        return request_key(request.method, _with_folder(params, "${tmp}"))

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
            answer = _with_folder(answer, "${tmp}")
            state = recording.whole.writes.count_before(each)
            other, others_answer = first.setdefault(state, (each, answer))
            if answer != others_answer:
                raise MissError(
                    f"It is like both {recording.name(other)} and {recording.name(each)}, "
                    "which ask different things and have different answers.",
                    "Record this call, or ignore less.",
                )
        return choices


def _test_folder(params: Json) -> re.Match[str] | None:
    texts = (leaf for _, leaf in leaves(params) if isinstance(leaf, str) and "pytest-of-" in leaf)
    return next(filter(None, map(_TEST_FOLDER.search, texts)), None)


def _with_folder(value: Any, folder: str) -> Any:
    def moved(_key: str, leaf: Any) -> Any:
        if isinstance(leaf, str) and ("pytest-of-" in leaf or "${tmp}" in leaf):
            return _TEST_FOLDER.sub(lambda _: folder, leaf)
        return leaf

    return replaced(value, moved)
