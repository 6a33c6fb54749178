"""What stays the same in a value that varies: its ends, length, alphabet or UUID version.

A trait is claimed only where chance is unlikely to explain it, or checks would fail at random.
"""

import re

from recorder.redaction.randomness import rare_pairs
from recorder.sequences import shared_length

ANY_VERSION = "any version"

_PREFIX = re.compile(r"(?:[a-z]+[-_])*")
_SHARED_PREFIX = re.compile(r"(?:[a-z]+[-_:]|[A-Za-z]{3,}[-_:])*(?<!^tmp_)")  # Python's tmp_x1y2z3a
_SHARED_SUFFIX_REVERSED = re.compile(r"(?:[A-Za-z]{2,}[-_:])*")
_LONE_PREFIX = re.compile(r"[a-z]{3,}[-_]")
_ALPHABETS = {
    "digits": re.compile(r"\d+"),
    "hex": re.compile(r"[\da-f]+"),
    "HEX": re.compile(r"[\dA-F]+"),
    "lower case": re.compile(r"[^A-Z]+"),
    "upper case": re.compile(r"[^a-z]+"),
    "both cases": re.compile(r".+"),
}
_STANDARD_VARIANT = "89abAB"
_ENOUGH_CHARACTERS = 20  # one in 12,000 hex strings of this length has only digits


def prefix_of(text: str, form: re.Pattern[str] = _PREFIX) -> str:
    match = form.match(text)
    return match[0] if match else ""


def shared_ends(first: str, second: str) -> tuple[str, str]:
    """The words that two ids both start and end with, such as `ORD-` and `-draft`."""

    def shared(a: str, b: str, form: re.Pattern[str]) -> str:
        return prefix_of(a[: shared_length(a, b)], form)

    suffix = shared(first[::-1], second[::-1], _SHARED_SUFFIX_REVERSED)[::-1]
    return shared(first, second, _SHARED_PREFIX), suffix


def own_prefix(text: str) -> str:
    """With no second id to compare, only a word is a prefix: many a random id opens with `m-`."""
    word = prefix_of(text, _LONE_PREFIX)
    return "" if rare_pairs(word.encode()) > 1 else word


def is_about_as_long(old: int, new: int) -> bool:
    """A random number loses its leading zeros, and a counter grows."""
    return abs(old - new) <= max(2, old // 8)


def uuid_version(*uuids: str) -> str:
    """The version that all have, if it is one of those that are made anew each time."""
    versions = {each[14] if each[19] in _STANDARD_VARIANT else "" for each in uuids}
    return f"v{versions.pop()}" if versions in ({"1"}, {"4"}, {"7"}) else ANY_VERSION


def alphabet(*ids: str, varying_as: tuple[str, str]) -> str:
    """Of the characters in those places where two ids differ. Empty if those are too few."""
    first, second = varying_as
    if any(len(each) != len(first) for each in (second, *ids)):
        return ""
    random = "".join(
        c for each in ids for c, a, b in zip(each, first, second, strict=True) if a != b
    )
    if len(random) < _ENOUGH_CHARACTERS:
        return ""
    return next(name for name, letters in _ALPHABETS.items() if letters.fullmatch(random))
