"""JSON as text: finding it in other text, keeping its layout, and cutting deep nesting."""

from collections.abc import Callable

from recorder.redaction.lazy import lazy

MAX_DEPTH = 100

# The closing quote is optional so that a string left open is read once, not once per quote in it.
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_SCALARS = lazy(b"(" + _STRING + rb'|[^\s"\[\]{},:]++)')
_BRACKETS = lazy(_STRING + rb"|(?P<open>[\[{])|(?P<close>[\]}])")
# An indented block between brackets in the first column, or the rest of a line. A search for one
# first byte is many times quicker than for either of two, so each bracket has its own pattern.
_BLOCK = rb"(?<![^\n].)\r?\n(?:[ \t].*+\n)++[\]}]"
_DOCUMENTS = lazy(rb'\{(?:%b| ?".*+)' % _BLOCK), lazy(rb'\[(?:%b| ?["{\[].*+)' % _BLOCK)


def possible_documents(text: bytes) -> list[tuple[int, bytes]]:
    """The parts of a text that may be JSON, in order, each with its offset. They can overlap."""
    matches = (match for pattern in _DOCUMENTS for match in pattern().finditer(text))
    parts = ((match.start(), match[0].rstrip(b" \t\r,")) for match in matches)
    return sorted((start, part) for start, part in parts if part.endswith((b"}", b"]")))


def in_layout_of(original: bytes, before: bytes, after: bytes) -> bytes:
    """`original` with the changes from `before`, which is its compact form, to `after`."""
    if original == before:
        return after
    parts = _SCALARS().split(original)
    written, old, new = parts[1::2], _SCALARS().findall(before), _SCALARS().findall(after)
    if not len(written) == len(old) == len(new):
        return after
    parts[1::2] = [w if o == n else n for w, o, n in zip(written, old, new, strict=True)]
    return b"".join(parts)


def has_repeated_keys(original: bytes, compact: bytes) -> bool:
    """Whether parsing dropped a field, which therefore nobody has looked at."""
    return original.count(b'":') > compact.count(b'":')


def cut_deep_values(document: bytes, replace: Callable[[bytes], bytes]) -> bytes:
    """The document with each value nested past `MAX_DEPTH` replaced."""
    parts: list[bytes] = []
    depth = kept = start = 0
    for token in _BRACKETS().finditer(document):
        if token.lastgroup == "open":
            depth += 1
            if depth == MAX_DEPTH + 1:
                start = token.start()
        elif token.lastgroup == "close":
            depth -= 1
            if depth == MAX_DEPTH:
                parts += document[kept:start], replace(document[start : token.end()])
                kept = token.end()
    return b"".join((*parts, document[kept:]))
