"""Normalise a second run, so that each value gets the token of its counterpart in the first.

A token stands for one value in each run. So an id that turns up where another was expected is a
difference, while one more UUID early on renumbers nothing after it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from recorder.sequences import paired
from replay.compare.differences import differences
from replay.normalise import shapes
from replay.normalise.leaves import leaves, replaced
from replay.normalise.shapes import WORD
from replay.normalise.tokens import NUMBER, NUMBERED, Normaliser, as_text, spliced

_PIECE = re.compile(rf"<[a-z]+(?:-\w+)*>|{WORD.pattern}")


class Unbound(LookupError):
    """The first run had a value for this token, and the second has none."""


class Follower(Normaliser):
    _token_suffix = "-new"  # for a value that has no counterpart

    def __init__(self, leader: Normaliser, requests: Iterable[Any] = ()) -> None:
        super().__init__(requests)
        self._leader = leader
        self.patterns = leader.patterns
        self.literal, self.clock_readings = leader.literal, leader.clock_readings

    def answer_like(self, model: Any, value: Any, mints: bool = True) -> Any:
        """An answer, normalised. `model` is its counterpart, as the leader normalised it."""
        self._adopt(model, value)
        return self.answer(value, mints)

    def request_like(self, model: Any, value: Any) -> Any:
        self._adopt(model, value)
        return self.request(value)

    def rebound(self, request: Any, vet: Callable[[str, str], None] | None = None) -> Any:
        """A request of the leader's with this run's values in it. Raises `Unbound`.

        `vet` gets the key and the token of each value that is about to change, and may raise.
        """

        def counterpart(key: str, kind: str, value: str) -> str:
            token = self._leader.tokens.get(value)
            if token is None or value in self.literal:
                return value
            if token not in self.values and kind != "secret":  # the environment may have that
                raise Unbound(token)
            live = self.values.get(token, value)
            if vet and live != value and kind != "secret":
                vet(key, token)
            return live

        def change(key: str, leaf: Any) -> Any:
            if (text := as_text(key, leaf)) is None:
                return leaf
            spans = self._leader.spans(key, text, is_sent=True)
            live = spliced(text, spans, partial(counterpart, key))
            if live == text:
                return leaf
            return int(live) if type(leaf) is int and live.isdecimal() else live

        return replaced(request, change) if self._leader.tokens else request

    def _adopt(self, model: Any, value: Any) -> None:
        """Bind tokens: to the same value if it is there, else by place, else by order."""
        wanted = {
            token[0]: token[1]
            for _, leaf in leaves(model)
            if isinstance(leaf, str)
            for token in NUMBERED.finditer(leaf)
            if token[0] in self._leader.values and token[0] not in self.values
        }
        if not wanted:
            return
        present: dict[str, str] = {}
        numbers: set[str] = set()
        for key, leaf in leaves(value):
            if (text := as_text(key, leaf)) is not None:
                present.setdefault(text, "word")
                present.update(self._pieces(key, shapes.readable(key, text)))
                if self._leader._numeric_ids:
                    numbers.update(text[a:b] for a, b, _ in shapes.numeric_id_spans(key, text))
        for token in list(wanted):
            same = self._leader.values[token]
            if same in (numbers if self._is_only_a_number(same) else present):
                self._take(wanted, token, same)
        if not wanted:
            return
        for difference in differences(model, value):
            key = next((step for step in difference.path[::-1] if isinstance(step, str)), "")
            old, new = difference.old, as_text(key, difference.new)
            if isinstance(old, str) and new is not None:
                for token, found in self._by_place(wanted, key, old.removeprefix(NUMBER), new):
                    self._take(wanted, token, found)
        for kind in set(wanted.values()) - {"id"}:
            tokens = [token for token in wanted if wanted[token] == kind]
            values = [each for each in present if present[each] == kind and self._is_free(each)]
            for token, found in zip(tokens, values, strict=False):
                self._take(wanted, token, found)

    def _is_free(self, value: str) -> bool:
        return value not in self.tokens and value not in self.literal

    def _is_only_a_number(self, recorded: str) -> bool:
        return recorded in self._leader._numeric_ids and recorded not in self._leader._ids

    def _could_be(self, token: str, value: str) -> bool:
        """Whether a live value has the shape of the id that a token stands for."""
        recorded = self._leader.values[token]
        if recorded in self._leader._numeric_ids and value.isdecimal():
            return True
        return not self._is_only_a_number(recorded) and shapes.is_distinctive(value)

    def _take(self, wanted: dict[str, str], token: str, value: str) -> None:
        if token in wanted and value not in self.tokens:
            recorded = self._leader.values[token]
            if wanted.pop(token) == "id" and not self._is_only_a_number(recorded):
                self._ids.add(value)
            if recorded in self._leader._numeric_ids:
                self._numeric_ids.add(value)
            self.bind(value, token)

    def _by_place(
        self, wanted: dict[str, str], key: str, model: str, text: str
    ) -> Iterator[tuple[str, str]]:
        if model in wanted and shapes.is_handle_key(key) and text:
            wanted[model] = "id"  # whatever its shape was
            yield model, text
        elif wanted.get(model) == "id":
            if self._could_be(model, text):
                yield model, text
        elif any(token[0] in wanted for token in NUMBERED.finditer(model)):
            old = _PIECE.findall(model)
            new = list(self._pieces(key, shapes.readable(key, text)))
            old_keys = [wanted.get(piece, piece) for piece in old]
            new_keys = [
                self.tokens.get(value, value if kind == "word" else kind) for value, kind in new
            ]
            for i, j in paired(old_keys, new_keys):
                if i is not None and j is not None and old[i] in wanted:
                    value, kind = new[j]
                    is_id = wanted[old[i]] == "id" and self._could_be(old[i], value)
                    if (is_id or wanted[old[i]] == kind) and self._is_free(value):
                        yield old[i], value

    def _pieces(self, key: str, text: str) -> Iterator[tuple[str, str]]:
        """A text as words and values that need a token, each with its kind."""
        done = 0
        for start, end, kind in self.spans(key, text):
            if kind.startswith("unix"):  # it may be part of an id, as in job-1700000000
                continue
            yield from ((word, "word") for word in WORD.findall(text, done, start))
            yield text[start:end], kind
            done = end
        yield from ((word, "word") for word in WORD.findall(text, done))
