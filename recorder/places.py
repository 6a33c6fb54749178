"""Where the proxy keeps its own files.

Desktop clients start servers in odd folders, so nothing defaults to the current one.
"""

import os
from pathlib import Path

from recorder.errors import UserError


def home() -> Path:
    """The user's state folder, or `RECORDER_HOME`."""
    if chosen := os.environ.get("RECORDER_HOME"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_state_path("mcp-session-recorder", appauthor=False)


def default_log() -> Path:
    return Path(os.environ.get("RECORDER_DB") or home() / "session.db")


def log_path(chosen: Path | None) -> Path:
    """The log to use. `~` is expanded here, since no shell reads a client's config."""
    path = (chosen or default_log()).expanduser()
    if os.path.isdir(path):
        raise UserError(
            f"{path} is a folder. Name a file for the log, such as {path / 'session.db'}."
        )
    return path


def create_private(path: Path) -> int:
    """Create a file that only its owner can read, and open it for writing."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    return os.open(path, flags, 0o600)
