"""Where each app keeps its transcripts."""

import contextlib
import os
from pathlib import Path

from recorder.errors import UserError

_PLACES = {
    # The variable that moves its folder, the folder without that, and the files in it.
    "claude-code": (
        "CLAUDE_CONFIG_DIR",
        ".claude",
        ["projects/*/*.jsonl", "projects/**/agent-*.jsonl"],
    ),
    "codex": ("CODEX_HOME", ".codex", ["*sessions/**/rollout-*.jsonl"]),
    "gemini": (
        "GEMINI_CLI_HOME",
        "",
        [".gemini/tmp/*/chats/**/*.jsonl", ".gemini/tmp/*/chats/**/*.json"],
    ),
    "opencode": ("XDG_DATA_HOME", ".local/share", ["opencode/opencode*.db"]),
}


def files_of(source: Path, since: int) -> list[tuple[Path, str | None]]:
    """The files that an argument stands for, each with its app if it was found by that name."""
    name = str(source).lower()
    name = {"claude": "claude-code", "gemini-cli": "gemini"}.get(name, name)
    if name in _PLACES and not os.path.isfile(source):
        return [(file, name) for file in _app_files(name, since)]
    if name.replace("-", "").isalpha() and not os.path.exists(source):
        raise UserError(f"{source} is neither a file nor an app ({', '.join(_PLACES)}).")
    subagents = sorted((source.parent / source.stem / "subagents").glob("**/agent-*.jsonl"))
    return [(file, None) for file in (source, *subagents)]


def _app_files(app: str, since: int) -> list[Path]:
    """Oldest first. Of the copies that an app makes of one transcript, only the newest."""
    variable, default, patterns = _PLACES[app]
    folder = Path(os.environ.get(variable) or Path.home() / default)
    saved = {}
    for path in (path for pattern in patterns for path in folder.glob(pattern)):
        with contextlib.suppress(OSError):
            saved[path] = path.stat().st_mtime_ns // 1000
    if not saved:
        raise UserError(f"No transcript of {app} at {folder / patterns[0]}.")
    newest = {path.stem: path for path in sorted(saved, key=saved.__getitem__)}
    # A database's changes wait in a file beside it, so its own time says nothing.
    return [path for path in newest.values() if saved[path] >= since or path.suffix == ".db"]
