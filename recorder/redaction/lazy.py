"""Patterns that are compiled on first use: clean traffic needs few, and start-up is timed."""

import re
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, AnyStr, cast

import re2

_Matcher = Callable[[bytes], list[int] | None]
LONGEST_CUE = 512
_FIRST_WINDOW = 8192

RE2_OPTIONS = re2.Options()
RE2_OPTIONS.encoding = re2.Options.Encoding.LATIN1
RE2_OPTIONS.max_mem = 64 * 1024 * 1024
RE2_OPTIONS.log_errors = False


def lazy(pattern: AnyStr) -> Callable[[], re.Pattern[AnyStr]]:
    return cache(lambda: re.compile(pattern))


def read(pattern: re.Pattern[bytes], data: bytes, at: int, limit: int | None = None) -> bytes:
    """What the pattern matches at `at`, or nothing."""
    match = pattern.match(data, at, at + limit if limit else len(data))
    return match[0] if match else b""


class Cues:
    """Patterns for RE2, which reads each byte once however many there are."""

    def __init__(self, *patterns: bytes) -> None:
        self._patterns = patterns

    def occur_in(self, data: bytes) -> bool:
        """The quickest call that RE2 has."""
        return self._any(data) is not None

    @cached_property
    def occurring(self) -> _Matcher:
        """The indexes of those that a text has."""
        return self._compiled(re2.Set.SearchSet, *self._patterns)

    @cached_property
    def starting(self) -> _Matcher:
        """The indexes of those that start a text."""
        return self._compiled(re2.Set.MatchSet, *self._patterns)

    def next(self, data: bytes | bytearray, at: int) -> tuple[int, int] | None:
        """Windows start small, so that no text can make each of many searches read all the rest."""
        end = at + _FIRST_WINDOW
        while at < len(data):
            found = self._search(data, at, end + LONGEST_CUE)
            if found and (span := found.span())[0] < end:
                return cast(tuple[int, int], span)
            at, end = end, end + 4 * (end - at)
        return None

    @cached_property
    def _any(self) -> _Matcher:
        return self._compiled(re2.Set.SearchSet, b"|".join(self._patterns))

    @cached_property
    def _search(self) -> Any:
        return re2.compile(b"|".join(self._patterns), RE2_OPTIONS).search

    @staticmethod
    def _compiled(kind: Any, *patterns: bytes) -> _Matcher:
        cues = kind(RE2_OPTIONS)
        for pattern in patterns:
            cues.Add(pattern)
        cues.Compile()
        return cast(_Matcher, cues.Match)
