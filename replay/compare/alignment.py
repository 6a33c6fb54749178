"""Line up two sequences, in n log n time on any input.

`difflib` is quadratic on sequences with many equal items, such as a log of one repeated call.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import zip_longest


def align(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[range, range]]:
    """The stretches that differ, in order: indexes of `old`, and those of `new` in their place."""
    i = j = 0
    for next_i, next_j in [*matches(old, new), (len(old), len(new))]:
        if (i, j) != (next_i, next_j):
            yield range(i, next_i), range(j, next_j)
        i, j = next_i + 1, next_j + 1


def paired(
    old: Sequence[Hashable], new: Sequence[Hashable]
) -> Iterator[tuple[int | None, int | None]]:
    """Every index of both, in order: equal items together, and the others by their place."""
    i = j = 0
    for gone, come in align(old, new):
        yield from zip(range(i, gone.start), range(j, come.start), strict=True)
        yield from zip_longest(gone, come)
        i, j = gone.stop, come.stop
    yield from zip(range(i, len(old)), range(j, len(new)), strict=True)


def matches(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Pairs of indexes of equal items, rising on both sides."""
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[~n] != new[~n]), shorter - head)
    old_end, new_end = len(old) - tail, len(new) - tail

    # Between the common ends, the nth copy of an item is paired with its nth copy.
    places: defaultdict[Hashable, deque[int]] = defaultdict(deque)
    for j in range(head, new_end):
        places[new[j]].append(j)
    middle = _longest_rise(
        [(i, places[old[i]].popleft()) for i in range(head, old_end) if places[old[i]]]
    )
    if old_end == new_end:
        # That goes wrong where a few values recur and some were changed in place.
        in_place = [(n, n) for n in range(head, old_end) if old[n] == new[n]]
        middle = max(in_place, middle, key=len)
    start = [(n, n) for n in range(head)]
    return start + middle + [(old_end + n, new_end + n) for n in range(tail)]


def _longest_rise(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest run of pairs whose second index rises too, by patience sorting."""
    tops: list[int] = []
    piles = []
    for _, j in pairs:
        pile = bisect_left(tops, j)
        tops[pile : pile + 1] = [j]
        piles.append(pile)
    run: list[tuple[int, int]] = []
    for pair, pile in zip(reversed(pairs), reversed(piles), strict=True):
        if pile == len(tops) - 1 - len(run):
            run.append(pair)
    return run[::-1]
