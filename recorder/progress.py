"""Show how far long work has come, on a terminal only."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

T = TypeVar("T")


def tracked(items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
    """The items, with a bar on stderr that is gone when they are."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, doing, total, console=Console(stderr=True), transient=True)


def working(doing: str) -> AbstractContextManager[object]:
    """A spinner on stderr, for work that has no steps to count."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status(doing)
