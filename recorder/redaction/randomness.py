"""How far a word is from anything that people write: the one measure of "looks generated"."""

from functools import lru_cache
from itertools import pairwise
from string import ascii_lowercase

from recorder.redaction.lazy import lazy

# For each letter, a digit for each next letter: 3, plus the bits by which that pair is rarer in
# the words of code and manuals than in random letters. Counted in 23 MB of installed packages.
_PAIRS = """
    73237538385132939121446547 15441578248156258225288938 17461782392367068341378959
    25530557168365269324358759 36214447588331645113745368 26551268098275179243298949
    26660632299342369125276967 17860888197556178342398949 34233339896330248422739594
    27670994395776159715153979 25540446197353458515463957 16530568196266259733357929
    13650779176536219636378959 26222416375564358621448959 54336548475320439133243678
    17651674396257229132378749 47977997796256966446075796 16440548194534259322456949
    37361573195456336621276849 27460672199466259223386838 33342449397221529121789799
    18580869199757379857689979 16641762196462289225885899 24241485198447519641878448
    34452459298322308412664755 19990695296556279745598946"""
_BITS = {
    (ord(first), ord(second)): int(digit) - 3
    for first, row in zip(ascii_lowercase, _PAIRS.split(), strict=True)
    for second, digit in zip(ascii_lowercase, row, strict=True)
}
# Each letter, then those that follow it in 98.5% of the pairs in the words of code and manuals.
_FOLLOWERS = (
    b"abcdfgiklmnprstuvwxy babceijlorstuy cacehiklmorstuy dadegilorstuy eabcdefghilmnopqrstuvwxy "
    b"faefilorstuy gaeghilmnorsu haeimortuy iabcdefgklmnoprstvxz jaeosu kaeinsw lacdefilopstuvy "
    b"mabeimopsu nabcdefghiklmnoprstuvy oabcdefgiklmnoprstuvwx padehiloprstuy qu "
    b"rabcdefgiklmnoprstuvwy sacdefhiklmnopstuwy tacdefghilmoprstuwy uabcdefgilmnoprst vaeio "
    b"waehinors xaceipt yceilmnpst zaei "
)
_RARE = lazy(b"|".join(b"%c(?![%b])(?=[a-z])" % (w[0], w[1:]) for w in _FOLLOWERS.split()))
_LETTERS = lazy(rb"[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]++")
# Where one kind of character meets another, but for a capital that starts a word.
_JOINT = lazy(
    rb"(?x) (?<=[a-z])[A-Z](?![a-z]{3}) | (?<=[A-Z])[A-Z][a-z](?![a-z]{2}) | (?<=\d)[A-Za-z]"
    rb"| (?<=[A-Za-z])\d(?=\d?[^\d.,_-]) | [!#$%&*@^~+?](?<!\W\W\W)"
)
_JOINT_BITS = 3


@lru_cache(maxsize=1024)
def surprise(word: bytes) -> int:
    """In bits: about two a character if it is random, and under zero for words and identifiers."""
    bits = _JOINT_BITS * len(_JOINT().findall(word, 0, 100))
    for letters in map(bytes.lower, _LETTERS().findall(word, 0, 100)):
        bits += sum(map(_BITS.__getitem__, pairwise(letters)))
    return bits


def rare_pairs(text: bytes) -> int:
    """How many of its letters are followed by one that seldom follows them in words."""
    return len(_RARE().findall(text.lower()))


def is_odd(word: bytes) -> bool:
    """Whether this is more likely generated than written. One identifier in fifty is too."""
    return surprise(word) >= max(4, min(len(word), 100) / 5)


def is_generated(word: bytes) -> bool:
    """Whether it is so beyond much doubt."""
    return surprise(word) >= max(8, min(len(word), 100) / 2)
