"""Words that a program uses as names. A placeholder for one would break the program."""

from recorder.redaction.lazy import lazy
from recorder.redaction.randomness import surprise
from recorder.redaction.values import SecretSpan, is_plain_word

_IDENTIFIER = lazy(rb"@?[A-Za-z_]\w{7,99}+")
# What is called or defined, a decorator, and an item of a list that is written a name a line.
_USES = lazy(rb"(?m)\b(\w{8,}+)\(|^[ \t]++(@\w++(?=\r?$)|\w++(?=,\r?$))")


def without_identifiers(data: bytes, spans: list[SecretSpan]) -> list[SecretSpan]:
    doubtful = {span.secret for span in spans if _may_be_name(span.secret)}
    if not doubtful:
        return spans
    used = {b"".join(groups).lstrip(b"_") for groups in _USES().findall(data)}
    names = {word for word in doubtful if word.lstrip(b"_") in used}
    return [span for span in spans if span.secret not in names]


def _may_be_name(word: bytes) -> bool:
    """A plain word, as in `password = "transfer"`, can be both a password and a function."""
    if not _IDENTIFIER().fullmatch(word) or is_plain_word(word):
        return False
    return word.startswith(b"@") or surprise(word) < 1.5 * len(word)
