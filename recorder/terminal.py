"""Put text on a terminal so that it stays text."""

import contextlib
import sys


def printable(text: str) -> str:
    """One line, with control characters, bidi overrides and half surrogates spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def warn(text: str, program: str = "recorder") -> None:
    """Say one line on stderr. A closed stderr is no reason to stop traffic."""
    with contextlib.suppress(OSError):
        sys.stderr.write(f"{program}: {printable(text)}\n")
        sys.stderr.flush()
