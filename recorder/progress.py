"""Show how far long work has come, on a terminal only."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")


@cache
def _console() -> "Console":
    """Shared, so that a bar started under a spinner does not draw over it."""
    from rich.console import Console

    return Console(stderr=True)


def tracked(items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
    """The items, with a bar on stderr that is gone when they are."""
    if not sys.stderr.isatty():
        return items
    from rich.progress import track

    return track(items, doing, total, console=_console(), transient=True)


def working(doing: str) -> AbstractContextManager[object]:
    """A spinner on stderr, for work that has no steps to count."""
    if not sys.stderr.isatty():
        return nullcontext()
    return _console().status(doing)
