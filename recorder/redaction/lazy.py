"""Patterns that are compiled on first use: clean traffic needs few, and start-up is timed."""

import re
from collections.abc import Callable
from functools import cache
from typing import AnyStr


def lazy(pattern: AnyStr) -> Callable[[], re.Pattern[AnyStr]]:
    return cache(lambda: re.compile(pattern))


def read(pattern: re.Pattern[bytes], data: bytes, at: int, limit: int | None = None) -> bytes:
    """What the pattern matches at `at`, or nothing."""
    match = pattern.match(data, at, at + limit if limit else len(data))
    return match[0] if match else b""
