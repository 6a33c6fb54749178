"""Bounded memory for the state."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def remember(recent: dict[K, V], key: K, value: V, limit: int) -> V | None:
    """Make `key` the newest entry. Returns the oldest value if that had to go."""
    recent.pop(key, None)
    recent[key] = value
    return recent.pop(next(iter(recent))) if len(recent) > limit else None
