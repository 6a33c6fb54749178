"""What rules need to know of this machine: where a path leads, and what the user has approved.

An approval is an empty file beside the log, named after a keyed hash of the call. Removing it is
what uses it, so it lets one call through, in whichever process tries first.
"""

import glob
import os
import shlex
import time
from hashlib import blake2b
from pathlib import Path
from typing import Any

from recorder.core.flows import LookUp
from recorder.log.key import key
from recorder.places import create_private

APPROVAL_SECONDS = 15 * 60


def look_up(log: Path, lookup: LookUp) -> Any:
    if lookup.topic == "paths":
        from recorder.rules.concerns import are_inside

        folder, paths = lookup.query
        try:
            return are_inside(folder, paths, os.path.realpath)
        except (OSError, ValueError):
            return False
    ticket = blake2b(lookup.query, key=key(), digest_size=6).hexdigest()
    command = shlex.join(["recorder", "approve", ticket, "--db", str(log)])
    return {"approved": _use(_approval(log, ticket)), "ticket": ticket, "command": command}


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
