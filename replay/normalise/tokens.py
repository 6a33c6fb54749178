"""Replace what differs from run to run with tokens, one run's messages in their order.

Equal values get one numbered token, such as `<uuid-2>`. The number of a timestamp is only for
reading, since whether two readings of a clock are equal is chance: compare through `timeless`.
Whatever the client supplied before any answer held it stays as it is, secrets apart.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any

from recorder.errors import UserError
from recorder.protocol import wire
from replay.normalise import shapes
from replay.normalise.leaves import replaced
from replay.normalise.shapes import WORD, TextSpan
from replay.normalise.times import Window, timestamps

_KINDS = ("uuid", "tmp", "id", "secret")
NUMBERED = re.compile(rf"<({'|'.join(_KINDS)})-(?:new-)?\d+>")
"""The tokens that stand for one value in each run."""
NUMBER = "<number> "
"""Opens a token that stands for a JSON number."""

_TIME_TOKEN = re.compile(r"<(time|unix-[a-z]+)-\d+>")
_SHORTEST_UNIX_TIME = 10**9
_SHORT_TEXT = 200
_PART_OF_A_SHAPE = re.compile(r"[:/\\]|-\w{4}-|\d{10}")
_SEPARATOR = re.compile(r"[/\\]")


def compiled(patterns: Iterable[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise UserError(f"{error.pattern!r} is no regular expression: {error.msg}.") from error


def spliced(text: str, spans: Iterable[TextSpan], change: Callable[[str, str], str]) -> str:
    """The text with `change(kind, value)` in place of each span."""
    parts: list[str] = []
    done = 0
    for start, end, kind in spans:
        parts += text[done:start], change(kind, text[start:end])
        done = end
    return "".join([*parts, text[done:]]) if parts else text


def timeless(value: Any) -> Any:
    """A normalised value, with no numbers on its timestamps."""
    return replaced(value, lambda _, leaf: _timeless(leaf) if isinstance(leaf, str) else leaf)


def _timeless(text: str) -> str:
    return _TIME_TOKEN.sub(r"<\1>", text)


def unnumbered(value: Any) -> str:
    """JSON that is the same for normalised values that differ only in their tokens' numbers."""
    return NUMBERED.sub(r"<\1>", _timeless(wire.canonical(value).decode()))


class Normaliser:
    _token_suffix = ""

    def __init__(self, requests: Iterable[Any] = (), patterns: Iterable[str] = ()) -> None:
        """`requests` is all that the client will send: it shows which strings are ids."""
        self.window = Window(0, 0)
        """The run that the next messages belong to."""
        self.count = 0
        """How many values have been replaced in answers."""
        self.patterns = compiled(patterns)
        self.tokens: dict[str, str] = {}
        self.values: dict[str, str] = {}
        """The reverse of `tokens`."""
        self.literal: set[str] = set()
        self.clock_readings: dict[str, bool] = {}
        """Whether each timestamp seen so far was the time of its run."""
        self._ids, self._numeric_ids = shapes.possible_ids(requests)
        self._unbound: dict[str, str] = {}
        """The tokens of timestamps and patterns, which tie no value to one of another run."""
        self._numbers: Counter[str] = Counter()

    def request(self, value: Any) -> Any:
        return replaced(value, self._sent, respell=True)

    def answer(self, value: Any, mints: bool = True) -> Any:
        """`mints` is false for a listing, whose only ids are its cursors."""
        return replaced(value, lambda key, leaf: self._received(key, leaf, mints), respell=True)

    def spans(self, key: str, text: str, is_sent: bool = False) -> list[TextSpan]:
        """Where a string holds values that may need a token, in order and without overlap."""
        found = [*self._own_patterns(text)] if self.patterns else []
        is_plain = _is_plain(text)
        if not is_plain:
            found += (self._below_known_folder(text, span, is_sent) for span in shapes.shaped(text))
        if self._ids:
            found += self._id_spans(key, text)
        if self._numeric_ids:
            numbers = shapes.numeric_id_spans(key, text)
            found += (span for span in numbers if text[span.start : span.end] in self._numeric_ids)
        if not is_plain:
            for start, end, kind, is_within in timestamps(text, self.window):
                if self.clock_readings.setdefault(text[start:end], is_within and not is_sent):
                    found.append(TextSpan(start, end, kind))
        if len(found) < 2:
            return found
        kept: list[TextSpan] = []
        for span in sorted(found, key=lambda span: (span.start, -span.end)):
            if not kept or span.start >= kept[-1].end:
                kept.append(span)
        return kept

    def bind(self, value: str, token: str) -> str:
        self.tokens[value], self.values[token] = token, value
        return token

    def _numbered(self, kind: str) -> str:
        self._numbers[kind] += 1
        return f"<{kind}-{self._numbers[kind]}>"

    def _own_patterns(self, text: str) -> Iterator[TextSpan]:
        for number, pattern in enumerate(self.patterns, 1):
            matches = (match for match in pattern.finditer(text) if match[0])
            yield from (TextSpan(*match.span(), f"pattern-{number}") for match in matches)

    def _id_spans(self, key: str, text: str) -> Iterator[TextSpan]:
        if text in self._ids and (shapes.is_handle_key(key) or shapes.is_distinctive(text)):
            yield TextSpan(0, len(text), "id")
        elif ids := set(filter(shapes.is_distinctive, self._ids.intersection(WORD.findall(text)))):
            yield from (
                TextSpan(*word.span(), "id") for word in WORD.finditer(text) if word[0] in ids
            )

    def _below_known_folder(self, text: str, span: TextSpan, is_sent: bool) -> TextSpan:
        """A plain name in a temp folder that was seen before is compared, not replaced."""
        path = text[span.start : span.end]
        if span.kind != "tmp" or path in self.tokens:
            return span
        for cut in reversed([separator.start() for separator in _SEPARATOR.finditer(path)]):
            if path[:cut] in self.tokens or path[:cut] in self.literal:
                is_fresh = not is_sent and shapes.looks_random(path[cut:])
                return span if is_fresh else span._replace(end=span.start + cut)
        return span

    def _sent(self, key: str, leaf: Any) -> Any:
        text = as_text(key, leaf)
        if text is None:
            return leaf
        shown = shapes.readable(key, text)
        if self._ids:
            words = self._ids.intersection(WORD.findall(shown))
            self.literal.update(word for word in words if word not in self.tokens)
        normal = spliced(shown, self.spans(key, shown, is_sent=True), self._supplied)
        return _in_place_of(key, leaf, normal)

    def _supplied(self, kind: str, value: str) -> str:
        if value not in self.tokens and value not in self._unbound:
            self.literal.add(value)
        return self._token(kind, value)

    def _received(self, key: str, leaf: Any, mints: bool) -> Any:
        text = as_text(key, leaf)
        if text is None:
            return leaf
        shown = shapes.readable(key, text)
        spans = self.spans(key, shown)
        if not (mints or shapes.is_handle_key(key)):
            spans = [span for span in spans if span.kind != "id"]
        return _in_place_of(key, leaf, spliced(shown, spans, self._counted))

    def _counted(self, kind: str, value: str) -> str:
        token = self._token(kind, value)
        self.count += token != value
        return token

    def _token(self, kind: str, value: str) -> str:
        if value in self.tokens:
            return self.tokens[value]
        if value in self.literal and kind != "secret":
            return value
        if kind in _KINDS:
            return self.bind(value, self._numbered(kind + self._token_suffix))
        if value not in self._unbound:
            is_pattern = kind.startswith("pattern")
            self._unbound[value] = f"<{kind}>" if is_pattern else self._numbered(kind)
        return self._unbound[value]


def _in_place_of(key: str, leaf: Any, normal: str) -> Any:
    if not isinstance(leaf, str):
        return leaf if normal == str(leaf) else NUMBER + normal
    return normal if key else _timeless(normal)  # a number in a key would decide their order


def _is_plain(text: str) -> bool:
    """Most strings are keys and short words, which one search clears of every shape."""
    return len(text) < _SHORT_TEXT and not _PART_OF_A_SHAPE.search(text)


def as_text(key: str, leaf: Any) -> str | None:
    """A string, or a number that may be an id or a Unix time."""
    if isinstance(leaf, str) or shapes.is_numeric_id(key, leaf):
        return str(leaf)
    is_number = isinstance(leaf, int) or (isinstance(leaf, Decimal) and leaf.is_finite())
    return str(leaf) if is_number and leaf >= _SHORTEST_UNIX_TIME else None
