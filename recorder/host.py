"""What rules need from outside their session: where a path leads, what a file holds, whose turn it
is to write, and what the user has approved.

An approval is an empty file beside the log, named after a keyed hash of the call. Removing it is
what uses it, so it lets one call through, in whichever process tries first.
"""

import glob
import os
import time
from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import Any

from recorder.core.flows import LATER, LookUp
from recorder.log.key import key
from recorder.places import create_private
from recorder.rules.confirm.concerns import are_inside
from recorder.rules.edits.marks import by_file
from recorder.terminal import shell_line

APPROVAL_SECONDS = 15 * 60


class Host:
    def __init__(self, log: Path, cwd: str | None = None) -> None:
        """`cwd` is the working folder at the start: it may be deleted while the proxy runs."""
        self._log, self._cwd = log, os.fsencode(cwd or "")
        self._is_turn_over: Callable[[], bool] = lambda: True

    def look_up(self, lookup: LookUp) -> Any:
        topics = {
            "approval": self._approval,
            "file": self._file,
            "paths": self._paths,
            "turn": self._turn,
        }
        return topics[lookup.topic](lookup.query)

    def _approval(self, call: Any) -> Any:
        """One command can be two servers in two folders, so the folder counts too."""
        ticket = blake2b(call + self._cwd, key=key(), digest_size=6).hexdigest()
        command = shell_line("recorder", "approve", ticket, "--db", str(self._log))
        return {
            "approved": _use(_approval(self._log, ticket)),
            "ticket": ticket,
            "command": command,
        }

    def _file(self, query: Any) -> Any:
        path, text = query
        file = Path(os.path.expanduser(path))
        try:
            if not file.is_file():
                return None
            with file.open("rb") as opened:
                return by_file(opened.read(4 * len(text) + 1024), text)
        except (OSError, ValueError):
            return None

    def _paths(self, query: Any) -> Any:
        folder, paths = query
        try:
            return are_inside(folder, paths, os.path.realpath)
        except (OSError, ValueError):
            return False

    def _turn(self, is_over: Any) -> Any:
        if not self._is_turn_over():
            return LATER
        self._is_turn_over = is_over
        return True


def approve(log: Path, ticket: str) -> None:
    for old in log.parent.glob(f"{glob.escape(log.name)}.*.approved"):
        if not _is_fresh(old):
            old.unlink(missing_ok=True)
    _approval(log, ticket).unlink(missing_ok=True)
    os.close(create_private(_approval(log, ticket)))


def _approval(log: Path, ticket: str) -> Path:
    return log.with_name(f"{log.name}.{ticket}.approved")


def _is_fresh(approval: Path) -> bool:
    return time.time() - approval.stat().st_mtime < APPROVAL_SECONDS


def _use(approval: Path) -> bool:
    try:
        fresh = _is_fresh(approval)
        approval.unlink()
    except OSError:
        return False
    return fresh
