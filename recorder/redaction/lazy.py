"""Patterns that are compiled on first use: clean traffic needs few, and start-up is timed."""

import re
from collections.abc import Callable
from functools import cache
from typing import AnyStr


def lazy(pattern: AnyStr) -> Callable[[], re.Pattern[AnyStr]]:
    return cache(lambda: re.compile(pattern))
