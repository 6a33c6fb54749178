"""JSON as text: keeping its layout, and cutting deep nesting."""

from collections.abc import Callable
from contextlib import suppress

import msgspec

from recorder.redaction.lazy import lazy

MAX_DEPTH = 100
_SLICE = 512

# The closing quote is optional so that a string left open is read once, not once per quote in it.
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_SCALARS = lazy(b"(" + _STRING + rb'|[^\s"\[\]{},:]++)')
_BRACKETS = lazy(_STRING + rb"|(?P<open>[\[{])|(?P<close>[\]}])")
_INDENT = lazy(rb"[\[{]\n( ++)")


def in_layout_of(original: bytes, before: bytes, after: bytes) -> bytes:
    """`original` with the changes from `before`, which is its compact form, to `after`."""
    if original == before:
        return after
    indent = len(found[1]) if (found := _INDENT().match(original)) else 0
    with suppress(ValueError):
        if msgspec.json.format(before, indent=indent) == original:
            return msgspec.json.format(after, indent=indent)
    parts: list[bytes] = []
    done = 0
    scalars = map(_SCALARS().finditer, (original, before, after))
    try:
        for written, old, new in zip(*scalars, strict=True):
            if old[0] != new[0]:
                parts += original[done : written.start()], new[0]
                done = written.end()
    except ValueError:  # a repeated key was dropped
        return after
    return b"".join((*parts, original[done:]))


def in_slices(table: bytes, redact: Callable[[bytes], bytes]) -> bytes | None:
    """A long array of objects, a slice at a time: as objects, it takes many times its text."""
    try:
        rows = msgspec.json.decode(table, type=list[msgspec.Raw])
    except (ValueError, RecursionError):
        return None
    if len(rows) <= _SLICE or bytes(rows[0])[:1] != b"{":
        return None
    head, tail = table[: table.find(b"{")], table[len(table.rstrip()[:-1].rstrip()) :]
    written, end = bytearray(), 0
    for first in range(0, len(rows), _SLICE):
        start = table.find(memoryview(rows[first]), end + (not end) * len(head))
        written += table[end:start]
        end = start
        for row in rows[first : first + _SLICE]:
            end = table.find(memoryview(row), end) + len(row)
        written += redact(head + table[start:end] + tail).strip()[1:-1].strip()
    written += tail
    return table if written == table else bytes(written)


def has_repeated_keys(original: bytes, compact: bytes) -> bool:
    """Whether parsing dropped a field, which therefore nobody has looked at."""
    return original != compact and original.count(b":") > compact.count(b":")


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
