"""Show how far long work has come, on a terminal only."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def tracked(items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
    """The items, with a bar on stderr that is gone when they are."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, doing, total, console=Console(stderr=True), transient=True)
