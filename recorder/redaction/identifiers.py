"""Words that a program uses as names. A placeholder for one would break the program."""

from recorder.redaction.lazy import lazy
from recorder.redaction.randomness import surprise
from recorder.redaction.values import SecretSpan, is_plain_word

_IDENTIFIER = lazy(rb"@?[A-Za-z_]\w{7,99}+")
# What is called or defined, a decorator, and an item of a list that is written a name a line.
_USES = lazy(rb"(?m)\b(\w{8,}+)\(|^[ \t]++(@\w++(?=\r?$)|\w++(?=,\r?$))")


def without_identifiers(
    data: bytes, named: list[SecretSpan], unnamed: list[SecretSpan]
) -> list[SecretSpan]:
    """A secret's name is strong evidence, so its value is let off only as a snake-case function."""
    doubtful = [span for span in named if b"_" in span.secret] + unnamed
    words = {span.secret for span in doubtful if _may_be_name(span.secret)}
    if not words:
        return named + unnamed
    uses = _USES().findall(data)
    called = {name.lstrip(b"_") for name, _ in uses}
    functions = {word for word in words if word.lstrip(b"_") in called}
    names = functions | words.intersection(name for _, name in uses)
    kept = [span for span in named if span.secret not in functions or b"_" not in span.secret]
    return kept + [span for span in unnamed if span.secret not in names]


def _may_be_name(word: bytes) -> bool:
    if not _IDENTIFIER().fullmatch(word) or is_plain_word(word):
        return False
    return word.startswith(b"@") or surprise(word) < 1.5 * len(word)
