"""Whether an answer differs because a write was skipped, as far as the recording can show.

A read after a skipped write is still run. If this run has checked the same question before, the
answer is known. Otherwise there may be a link between the two, which proves nothing: such a
difference is `unsure`, and with no link it is `changed`. Both fail.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from recorder.protocol.keys import request_key
from recorder.protocol.wire import Json, as_object
from recorder.terminal import printable
from replay.compare.checks import Status, changes
from replay.compare.differences import ABSENT, Difference
from replay.compare.variation import AnsweredStep
from replay.normalise.counterparts import Counterparts
from replay.normalise.leaves import leaves
from replay.normalise.shapes import Piece, is_id_key, is_numeric_id
from replay.normalise.tokens import TOKEN, with_tokens
from replay.verify.baseline import Baseline

_WORD = re.compile(r"\w+(?:\.\d+)?")
_ERROR_PATHS = (("error",), ("result", "isError"))


class _Checked(NamedTuple):
    """An answer that was as recorded, and how many writes had been skipped and run by then."""

    outcome: Json | None
    skipped: int
    run: int


class SkippedWrites:
    def __init__(self, baseline: Baseline, counterparts: Counterparts) -> None:
        self._baseline, self._counterparts = baseline, counterparts
        self._skipped: list[str] = []
        self._to_allow: dict[str, None] = {}
        self.run = 0
        """How many writes were not skipped."""
        self._checked: dict[bytes, _Checked] = {}
        self._by_value: dict[Any, str] = {}
        self._by_word: dict[str, str] = {}
        self._fields: set[str] = set()

    @property
    def skipped(self) -> int:
        return len(self._skipped)

    def advice_since(self, skipped: int) -> str:
        """For a call that got no answer: a write that was skipped while it was open."""
        if skipped == self.skipped:
            return ""
        return f"; it may wait for {self._skipped[-1]}, which was skipped; try {self._options}"

    @property
    def _options(self) -> str:
        return " ".join(f"--allow {printable(subject)}" for subject in self._to_allow)

    def skip(self, write: AnsweredStep) -> None:
        self._skipped.append(name := write.step.name)
        self._to_allow[write.step.subject] = None
        arguments, answer = _arguments(write), list(leaves(write.step.answer))
        minted = (pair for pair in answer if is_id_key(pair[0]))
        self._by_value |= dict.fromkeys(_marks([*leaves(arguments), *minted]), name)
        self._by_word |= dict.fromkeys(_words(arguments), name)
        self._fields.update(key for key, _ in (*leaves(arguments), *answer))

    def saw(self, read: AnsweredStep) -> None:
        """The live answer was the recorded one."""
        self._checked[_question(read)] = _Checked(read.outcome, self.skipped, self.run)

    def skipped_since_asked(self, read: AnsweredStep) -> bool:
        before = self._checked.get(_question(read))
        return before is not None and before.skipped < self.skipped

    def judge(self, read: AnsweredStep, live: Json, found: list[Difference]) -> tuple[Status, str]:
        """The status of an answer that differs, and the reason."""
        before = self._checked.get(_question(read))
        if self.skipped == (before.skipped if before else 0) or not read.step.is_call:
            return "changed", ""
        last, link = self._skipped[-1], self._link(read, found)
        if before:
            is_alone = before.run == self.run
            if self._are_alike(before.outcome, live):
                link = link or last
                if is_alone:
                    return "skipped", f"its answer depends on {link}, which was skipped"
            elif is_alone or self._are_alike(before.outcome, read.outcome):
                return "changed", f"{last} was skipped before it, but does not explain this"
        advice = f"{self._options}, or a suite, would settle it"
        if link:
            return "unsure", f"its answer may depend on {link}, which was skipped; {advice}"
        return "changed", f"{last} was skipped before it; {advice}"

    def _are_alike(self, one: Json | None, other: Json) -> bool:
        return not changes(self._gist(one), self._gist(other))

    def _gist(self, outcome: Json | None) -> Json:
        """An outcome of either run, without what differs between the two."""
        bound, taken = self._counterparts.bound, self._counterparts.taken

        def blank(value: Piece) -> str | None:
            return "" if value.shape == "time" or value.key in bound or value.key in taken else None

        options = self._baseline.options
        kept = options.ignored().without(outcome)
        return as_object(with_tokens(kept, blank, patterns=options.regexes))

    def _link(self, read: AnsweredStep, found: list[Difference]) -> str | None:
        """A skipped write that has something in common with a read, or with what differs."""
        name = read.step.subject
        is_deterministic = self._baseline.tool(name).marked and name not in self._baseline.revoked
        if is_deterministic or _loses_its_structure(found):
            return None
        words = (word for each in found for word in sorted(_words(each.old) ^ _words(each.new)))
        by_word = next(filter(None, map(self._by_word.get, words)), None)
        if not by_word and all(map(self._is_foreign_field, found)):
            return None
        by_value = filter(None, map(self._by_value.get, _marks(leaves(_arguments(read)))))
        return next(by_value, by_word)

    def _is_foreign_field(self, difference: Difference) -> bool:
        """Whether a field came or went of which no skipped write said anything."""
        name = difference.path[-1]
        if not (isinstance(name, str) and _came_or_went(difference)):
            return False
        is_named = name in self._fields or name in self._by_value or name in self._by_word
        return not is_named and difference.path not in _ERROR_PATHS


def _came_or_went(difference: Difference) -> bool:
    return difference.old is ABSENT or difference.new is ABSENT


def _loses_its_structure(found: list[Difference]) -> bool:
    """No write makes a good answer drop or gain its `structuredContent`."""
    paths = {each.path for each in found if _came_or_went(each)}
    return ("result", "structuredContent") in paths and paths.isdisjoint(_ERROR_PATHS)


def _question(call: AnsweredStep) -> bytes:
    return request_key(call.step.method, call.request)


def _arguments(call: AnsweredStep) -> Any:
    return call.request.get("arguments", call.request)


def _marks(pairs: Iterable[tuple[str, Any]]) -> Iterator[Any]:
    """The values that name something: strings, and numbers that are ids."""
    for key, value in pairs:
        if key and value and (isinstance(value, str) or is_numeric_id(key, value)):
            yield value


def _words(value: Any) -> set[str]:
    pairs = () if value is ABSENT else leaves([{"value": value}])
    texts = (str(leaf) for key, leaf in pairs if key and not isinstance(leaf, bool | None))
    return {word for text in texts for word in _WORD.findall(TOKEN.sub("", text))}
