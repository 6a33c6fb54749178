"""The one judge of a word that may be a secret, or may be an id, code or prose.

Each of its `clues` has a weight in `weights.tsv`, and the word is a secret if they add up to more
than zero. The weights are fitted to samples with and without secrets, and to ordinary files. So to
mend a mistake, add samples of its kind and run `make weights`.
"""

from enum import IntEnum
from functools import cache, lru_cache
from itertools import repeat
from pathlib import Path

from recorder.redaction import clues
from recorder.redaction.lazy import lazy
from recorder.redaction.randomness import is_generated, is_odd

WEIGHTS = Path(__file__).with_name("weights.tsv")
LEAST = "least for spelling"
"""A row of the weights: hardly any secret's spelling weighs less."""

_HEX = lazy(rb"(?:0x)?(?=.*[A-Fa-f])(?=.*\d)(?:[\da-f-]{16,}+|[\dA-F-]{16,}+)")
# A formula, a version, or a name that ends in an encoding or a type of number.
_NUMBERS = lazy(
    rb"[\de.*/+-]++|(?:\d:)?\d++\.\d++[.+~-][a-z\d.+~-]++"
    rb"|[a-z_]{0,12}(?:utf-?|int|float|complex)(?:8|16|32|64|128|256)"
)
_CHOSEN = lazy(rb"(?=.*[A-Za-z]{2}).*\d.*|(?:[A-Za-z][a-z]{2,}+-){2,}[A-Za-z][a-z]{2,}+")


class Look(IntEnum):
    """Clues weigh differently for each. The numbers are columns of `weights.tsv`."""

    HEX = 1
    """`9fceb02d0ae598e9`, or a UUID."""
    GENERATED = 2
    """`q7Zr2mXv9LpT4wKd` and `x7#Qm2$vLp`."""
    CHOSEN = 3
    """`Falcon_1992!` and `amber-otter-mango`, but also `webserver01`."""
    VALUE = 4
    """Whatever follows a secret's name: `swordfish`, but also `self.token`."""


_COLUMNS = 1 + len(Look)


@lru_cache(maxsize=2048)  # source code repeats its identifiers
def look_of(word: bytes) -> Look | None:
    """None for a word that is too plain to be told from the text around it."""
    if _HEX().fullmatch(word):
        return Look.HEX
    if _NUMBERS().fullmatch(word):
        return None
    if is_generated(word):
        return Look.GENERATED
    return Look.CHOSEN if _CHOSEN().fullmatch(word) or is_odd(word) else None


def may_be_secret(word: bytes, look: Look) -> bool:
    """False for a word that is spelt so ordinarily that its surroundings need no reading."""
    return spelling_weight(word, look) >= _weights(look).get(LEAST, -1000)


def is_secret(data: bytes, start: int, end: int, look: Look, above: int = 0) -> bool:
    """The wider scope can only clear a word, so it is read only for one that would be hidden."""
    near = set(clues.in_surroundings(data, start, end))
    total = spelling_weight(data[start:end], look) + _sum(near, look)
    return total > above and total + _sum(set(clues.in_scope(data, start, end)), look) > above


@lru_cache(maxsize=2048)
def spelling_weight(word: bytes, look: Look) -> int:
    return _sum(set(clues.in_spelling(word)), look)


def _sum(found: set[str], look: Look) -> int:
    return sum(map(_weights(look).get, found, repeat(0)))


@cache
def _weights(look: Look) -> dict[str, int]:
    cells = WEIGHTS.read_text("ascii").replace("\n", "\t").split("\t")[_COLUMNS:-1]
    return dict(zip(cells[::_COLUMNS], map(int, cells[look::_COLUMNS]), strict=True))
