"""Where the proxy keeps its own files.

Desktop clients start servers in odd folders, so nothing defaults to the current one.
"""

import os
import sys
from pathlib import Path

from recorder.errors import UserError

if sys.platform == "win32":
    import _winapi
    import msvcrt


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


def sqlite_uri(path: Path, mode: str) -> str:
    """SQLite refuses a host in a URI, so the host of a UNC path goes in the path."""
    uri = path.absolute().as_uri()
    if not uri.startswith("file:///"):
        uri = uri.replace("file://", "file:////", 1)
    return f"{uri}?mode={mode}"


def open_shared(path: str, flags: int) -> int:
    """An opener for reading a file that its owner may remove, which Windows allows only if told."""
    if sys.platform == "win32":
        share_all = 7
        handle = _winapi.CreateFile(
            os.fspath(path), _winapi.GENERIC_READ, share_all, 0, _winapi.OPEN_EXISTING, 0, 0
        )
        return msvcrt.open_osfhandle(handle, flags)
    return os.open(path, flags)


def create_private(path: Path) -> int:
    """Create a file that only its owner can read, and open it for writing."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    return os.open(path, flags, 0o600)
