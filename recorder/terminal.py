"""Put text on a terminal so that it stays text."""

import contextlib
import itertools
import os
import re
import shlex
import sys
from collections.abc import Iterable

# JSON lets these stand unescaped, but terminals obey them and line readers split at them.
_ACTIVE = "[\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def printable(text: str) -> str:
    """One line, with control characters, bidi overrides and half surrogates spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shell_line(*words: str) -> str:
    """A command for the user to paste. cmd.exe knows no single quotes."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(word if re.fullmatch(r"[\w./:\\-]+", word) else f'"{word}"' for word in words)


def inert_json(text: bytes) -> bytes:
    """The same JSON, with nothing in it that a terminal would act on."""
    if text.isascii() and b"\x7f" not in text:
        return text
    return re.sub(_ACTIVE, lambda char: f"\\u{ord(char[0]):04x}", text.decode()).encode()


def show(lines: Iterable[str]) -> None:
    """Print lines that `typer.style` may have coloured: plain in a pipe, or under NO_COLOR."""
    import typer

    lines = iter(lines)
    while some := list(itertools.islice(lines, 1000)):
        typer.echo("\n".join(some), sys.stdout, color=False if os.environ.get("NO_COLOR") else None)


def is_broken_pipe(error: object) -> bool:
    """Whether it came from printing to a reader that has left. Windows only says EINVAL."""
    if sys.platform == "win32" and isinstance(error, OSError):
        from recorder.transports.backs.windows import has_lost_reader  # loads pywin32

        return has_lost_reader(1)
    return isinstance(error, BrokenPipeError)


def warn(text: str, program: str = "recorder") -> None:
    """Print one line on stderr. A closed stderr is ignored, so that it cannot stop traffic."""
    with contextlib.suppress(OSError):
        sys.stderr.write(f"{program}: {printable(text)}\n")
        sys.stderr.flush()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
