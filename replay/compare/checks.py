"""What verify, snapshots and diff find, and how it is printed. None of it holds a secret."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from recorder.protocol import wire
from recorder.protocol.paths import Ignored, spell
from recorder.protocol.wire import Json
from replay.compare.breaking import breaks
from replay.compare.differences import ABSENT, Difference, differences
from replay.normalise.tokens import timeless
from replay.show.text import counted

Status = Literal[
    "same", "changed", "failed", "skipped", "unsure", "added", "removed", "written", "deleted"
]
"""`unsure` is an answer that differs, where a skipped write may be the cause."""

_FAULTS = ("changed", "failed", "added", "removed")
_UNCHECKED = ("skipped", "unsure")
_MOST_SHOWN = 20


class Change(Struct, frozen=True):
    difference: Difference
    breaks: str | None = None
    """For a tool listing: what this breaks in a client that was written for the old one."""

    def __str__(self) -> str:
        return f"{self.difference}" + (f"  BREAKING: {self.breaks}" if self.breaks else "")


def changes(old: Json, new: Json, ignored: Ignored) -> list[Change]:
    """How two outcomes differ. The breaking changes come first."""
    before, after = ignored.without(old), ignored.without(new)
    if wire.canonical(before) == wire.canonical(after):
        return []
    found = differences(timeless(before), timeless(after))
    every = (Change(each, breaks(each, old, new)) for each in found)
    return sorted(every, key=lambda change: change.breaks is None)


class Check(Struct, frozen=True):
    """What came of one recorded request."""

    name: str
    """Such as `get_doc-2`, for the second call of that tool."""
    title: str
    """The name, with the arguments."""
    status: Status
    is_call: bool = True
    """False for a handshake or a listing."""
    reason: str = ""
    changes: list[Change] = []
    document: Json | None = None
    """The request and its answer, normalised: what a snapshot holds."""

    @property
    def ok(self) -> bool:
        return self.status not in _FAULTS

    def __str__(self) -> str:
        lines = [f"{self.status:<8} {self.title}" + (f": {self.reason}" if self.reason else "")]
        lines += (f"    {change}" for change in self.changes[:_MOST_SHOWN])
        if len(self.changes) > _MOST_SHOWN:
            lines.append(f"    and {len(self.changes) - _MOST_SHOWN} more")
        return "\n".join(lines)


class Report(Struct, frozen=True):
    """`str()` gives what the commands print."""

    checks: list[Check]
    normalised: int = 0
    """How many values were replaced with tokens."""
    has_gap: bool = False
    needs_a_call: bool = True
    """False for a diff, where two logs without a call are simply equal."""

    @property
    def is_empty(self) -> bool:
        """Whether no recorded call was checked, where one had to be."""
        checked = (check.is_call and check.status not in _UNCHECKED for check in self.checks)
        return self.needs_a_call and not any(checked)

    @property
    def ok(self) -> bool:
        return not self.is_empty and all(check.ok for check in self.checks)

    def __str__(self) -> str:
        shown = [str(check) for check in self.checks if check.status != "same"]
        if shown:
            shown.append("")
        return "\n".join([*shown, *self._summary()])

    def _summary(self) -> Iterator[str]:
        if self.has_gap:
            yield "The log has a gap: the events that it lost were not checked."
        if unsure := sum(check.status == "unsure" for check in self.checks):
            yield (
                f"Not verified: {counted(unsure, 'answer')} that a skipped write may have changed. "
                "Read the differences above, or run the write with --allow."
            )
        if self.is_empty:
            yield "No recorded call was checked, so this is no pass."
        calls = [check for check in self.checks if check.is_call]
        others = [check for check in self.checks if not check.is_call]
        parts = [_tally(calls, "call")]
        if others:
            parts.append(_tally(others, "other request"))
        parts.append(f"{counted(self.normalised, 'value')} normalised")
        yield f"{'OK' if self.ok else 'FAILED'}. {'. '.join(parts)}."

    def as_json(self) -> Json:
        """What `--json` prints. A side of a change that has nothing at its path is left out."""
        checks = [
            {
                "name": check.name,
                "status": check.status,
                "reason": check.reason or None,
                "changes": [_change_as_json(change) for change in check.changes],
            }
            for check in self.checks
        ]
        return {"ok": self.ok, "normalised": self.normalised, "gap": self.has_gap, "checks": checks}


def _change_as_json(change: Change) -> Json:
    found = change.difference
    sides = {"old": found.old, "new": found.new}
    given = {side: value for side, value in sides.items() if value is not ABSENT}
    return {"path": spell(found.path), **given, "breaks": change.breaks}


def _tally(checks: list[Check], noun: str) -> str:
    counts = Counter(check.status for check in checks).most_common()
    detail = ", ".join(f"{count} {status}" for status, count in counts)
    return counted(len(checks), noun) + (f": {detail}" if detail else "")
