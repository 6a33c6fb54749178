"""The key of the redaction placeholders. It stays on this machine, outside every log."""

import contextlib
import os
from functools import cache
from pathlib import Path

from recorder.places import create_private, home
from recorder.terminal import warn

_SIZE = 32


def existing_key() -> bytes | None:
    with contextlib.suppress(OSError):
        return (home() / "redaction.key").read_bytes() or None
    return None


def key() -> bytes:
    """This machine's key, made on first use. Where it cannot be kept, one for this run alone."""
    if found := existing_key():
        return found
    draft = home() / f"redaction.key.{os.urandom(4).hex()}"
    with contextlib.suppress(OSError):
        draft.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(create_private(draft), "wb") as file:
            file.write(os.urandom(_SIZE))
        try:
            os.link(draft, draft.with_suffix(""))  # whole at once, and the first of a race wins
        finally:
            draft.unlink()
    return existing_key() or _passing_key(home())


@cache
def _passing_key(folder: Path) -> bytes:
    warn(
        f"Cannot keep a redaction key in {folder}. Secrets are still redacted, but each run gives "
        "them other placeholders. Set RECORDER_HOME to a folder that can be written."
    )
    return os.urandom(_SIZE)
