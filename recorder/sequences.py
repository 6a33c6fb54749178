"""The one sequence diff: for the lines of a file, the items of an array and the calls of a log.

It finds the fewest insertions, removals and replacements, with rapidfuzz. `difflib` does not, and
is quadratic on sequences with many equal items, such as a log of one repeated call.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import compress, count, zip_longest
from operator import ne
from typing import NamedTuple

Items = Sequence[Hashable]
_Pairs = list[tuple[int, int]]

_MOST_EDITS = 10_000
"""The search takes length times edits. Past this many it gives up the best result for speed."""


class Stretch(NamedTuple):
    """The indexes of some old items, and of the new items that take their place."""

    old: range
    new: range


def align(old: Items, new: Items, within: Stretch | None = None) -> list[Stretch]:
    """The stretches that differ, in order."""
    within = within or Stretch(range(len(old)), range(len(new)))
    rest = _without_equal_ends(old, new, within)
    found: list[Stretch] = []
    for gap in _between(_equal_pairs(old, new, *rest), rest):
        # Replacing both of [a, b] with [b, c] takes as few edits as keeping b, so look again.
        found += _between(_shared_pairs(old, new, *gap), gap)
    return found


def paired(old: Items, new: Items) -> Iterator[tuple[int | None, int | None]]:
    """Every index of both, in order: equal items together, and the others by their place."""
    i = j = 0
    for gone, come in align(old, new):
        yield from zip(range(i, gone.start), range(j, come.start), strict=True)
        yield from zip_longest(gone, come)
        i, j = gone.stop, come.stop
    yield from zip(range(i, len(old)), range(j, len(new)), strict=True)


def matches(old: Items, new: Items) -> _Pairs:
    """Pairs of indexes of equal items, rising on both sides."""
    pairs = paired(old, new)
    return [(i, j) for i, j in pairs if i is not None and j is not None and old[i] == new[j]]


def _without_equal_ends(old: Items, new: Items, stretch: Stretch) -> Stretch:
    i, j = stretch.old.start, stretch.new.start
    old_end, new_end = stretch.old.stop, stretch.new.stop
    while i < old_end and j < new_end and old[i] == new[j]:
        i, j = i + 1, j + 1
    while i < old_end and j < new_end and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    return Stretch(range(i, old_end), range(j, new_end))


def _between(pairs: Iterable[tuple[int, int]], whole: Stretch) -> Iterator[Stretch]:
    i, j = whole.old.start, whole.new.start
    for next_i, next_j in [*pairs, (whole.old.stop, whole.new.stop)]:
        if (i, j) != (next_i, next_j):
            yield Stretch(range(i, next_i), range(j, next_j))
        i, j = next_i + 1, next_j + 1


def _equal_pairs(old: Items, new: Items, left: Sequence[int], right: Sequence[int]) -> _Pairs:
    """Of these indexes, the pairs that the fewest edits keep. Empty past `_MOST_EDITS`."""
    numbers: dict[Hashable, int] = {}  # rapidfuzz would take equal hashes for equal items
    before = [numbers.setdefault(old[i], len(numbers)) for i in left]
    after = [numbers.get(new[j], len(numbers)) for j in right]
    if set(before).isdisjoint(after):
        return []
    from rapidfuzz.distance import Levenshtein  # slow to import, and most diffs end above

    edits = Levenshtein.distance(before, after, score_cutoff=_MOST_EDITS, score_hint=1)
    if edits > _MOST_EDITS:
        return []
    blocks = Levenshtein.editops(before, after, score_hint=edits).as_matching_blocks()
    return [(left[each.a + n], right[each.b + n]) for each in blocks for n in range(each.size)]


def _shared_pairs(old: Items, new: Items, left: Sequence[int], right: Sequence[int]) -> _Pairs:
    """Like `_equal_pairs`, of the items that both sides have, and in halves if they are many."""
    shared = {old[i] for i in left} & {new[j] for j in right}
    if not shared:
        return []
    left = [i for i in left if old[i] in shared]
    right = [j for j in right if new[j] in shared]
    pairs = _equal_pairs(old, new, left, right)
    if pairs or max(len(left), len(right)) <= _MOST_EDITS:
        return pairs
    i, j = len(left) // 2, len(right) // 2
    first = _shared_pairs(old, new, left[:i], right[:j])
    return first + _shared_pairs(old, new, left[i:], right[j:])


def shared_length(old: str, new: str) -> int:
    """How many characters both start with."""
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))
