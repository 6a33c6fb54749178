"""Which recorded requests may run again, and which answers a skipped one may have changed."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from recorder import wire
from recorder.core.catalog import Tool
from recorder.wire import Json
from replay.compare.paths import ABSENT, Difference
from replay.compare.steps import Normalised, Step
from replay.normalise.leaves import leaves
from replay.normalise.shapes import is_id_key
from replay.protocol import HANDSHAKES, SUBSCRIBING, TASK_WRITES

_READS = frozenset(
    {
        *(*HANDSHAKES, *SUBSCRIBING, "logging/setLevel", "completion/complete"),
        *("tools/list", "prompts/list", "prompts/get", "tasks/list", "tasks/get", "tasks/result"),
        *("resources/list", "resources/templates/list", "resources/read"),
    }
)
_WORD = re.compile(r"\w+")


def is_allowed(step: Step, allow: Iterable[str]) -> bool:
    return any(fnmatchcase(step.subject, glob) for glob in allow)


def is_marked_safe(entry: Json | None) -> bool:
    """Whether a server's listing calls this tool read-only or deterministic."""
    return entry is not None and ((tool := Tool.of(entry)).read_only or tool.marked)


def is_harmless(recorded: Normalised) -> bool:
    """For requests other than tool calls. A task may be changed only if this run started it."""
    method, task = recorded.step.method, recorded.step.params.get("taskId")
    return method in _READS or (method in TASK_WRITES and recorded.request.get("taskId") != task)


class SkippedWrites:
    """A read after a skipped write is still run. If its answer differs, this tells whether the
    recording shows the write to be the cause. Without such a sign the difference stands."""

    def __init__(self) -> None:
        self.last: str | None = None
        self._values: dict[Any, str] = {}
        self._words: dict[str, str] = {}
        self._answers_before: dict[bytes, bytes] = {}

    def saw(self, read: Normalised) -> None:
        if self.last is None:
            self._answers_before[_question(read)] = wire.canonical(read.outcome)

    def add(self, write: Normalised) -> None:
        name = self.last = write.step.name
        arguments = write.request.get("arguments", write.request)
        minted = (pair for pair in leaves(write.step.answer) if is_id_key(pair[0]))
        self._values |= dict.fromkeys(_marks([*leaves(arguments), *minted]), name)
        self._words |= dict.fromkeys(_words(arguments), name)

    def cause(self, read: Normalised, live: Json, found: list[Difference]) -> str | None:
        """The skipped write that explains these differences, if one does."""
        if self.last is None or not read.step.is_call:
            return None
        # Where it was also asked before the write, the recording shows what the write did.
        before = self._answers_before.get(_question(read))
        if before in (wire.canonical(live), wire.canonical(read.outcome)):
            return self.last if before == wire.canonical(live) else None
        for mark in _marks(leaves(read.request.get("arguments", read.request))):
            if mark in self._values:
                return self._values[mark]
        for difference in found:
            for word in sorted(_words(difference.old) ^ _words(difference.new)):
                if word in self._words:
                    return self._words[word]
        return None


def numeric_ids(pairs: Iterable[tuple[Any, Any]]) -> Iterator[str]:
    """Ids that are plain numbers. They are too common to rebind, and too dangerous to guess."""
    for key, value in pairs:
        if type(value) in (int, str) and is_id_key(str(key)) and str(value).isdecimal():
            yield str(value)


def _question(call: Normalised) -> bytes:
    return wire.canonical([call.step.method, call.request])


def _marks(pairs: Iterable[tuple[str, Any]]) -> Iterator[Any]:
    """The values that name something: strings, and numbers that are ids."""
    for key, value in pairs:
        if key and value and (isinstance(value, str) or (type(value) is int and is_id_key(key))):
            yield value


def _words(value: Any) -> set[str]:
    pairs = () if value is ABSENT else leaves([{"value": value}])
    texts = (str(leaf) for key, leaf in pairs if key and not isinstance(leaf, bool | None))
    return {word for text in texts for word in _WORD.findall(text)}
