"""What verify, snapshots and diff find, and how it is printed. None of it holds a secret."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from recorder.protocol import wire
from recorder.protocol.paths import held_json, spell
from recorder.protocol.wire import Json
from recorder.terminal import counted
from replay.compare.breaking import breaks, with_sorted_sets
from replay.compare.differences import ABSENT, Difference, brief, differences
from replay.compare.options import CompareOptions
from replay.compare.steps import Step, Transcript

Status = Literal[
    "same", "compatible", "changed", "failed", "skipped", "unsure",
    "added", "removed", "written", "deleted",
]  # fmt: skip
"""`unsure` is a difference that is neither excused nor surely the server's doing. `compatible` is
a listing that changed and breaks nothing, where only breaking changes fail."""

_FAULTS = ("changed", "failed", "unsure", "added", "removed")
_MOST_SHOWN = 20


class Change(Struct, frozen=True):
    difference: Difference
    breaks: str | None = None
    """For a tool listing: what this breaks in a client that was written for the old one."""

    def __str__(self) -> str:
        return f"{self.difference}" + (f"  BREAKING: {self.breaks}" if self.breaks else "")


def changes(old: Json, new: Json) -> list[Change]:
    """How two outcomes differ. The breaking changes come first."""
    if wire.canonical(old) == wire.canonical(new):
        return []
    old, new = with_sorted_sets(old), with_sorted_sets(new)
    found = [each for each in differences(old, new) if not _is_only_respelled(each)]
    every = (Change(each, breaks(each, old, new)) for each in _once(found))
    return sorted(every, key=lambda change: change.breaks is None)


def _is_only_respelled(found: Difference) -> bool:
    held = held_json(found.old)
    return held is not None and wire.canonical(held) == wire.canonical(held_json(found.new))


def _once(found: list[Difference]) -> Iterator[Difference]:
    """Most tools give their answer twice, as text and as `structuredContent`."""

    def sides(each: Difference) -> tuple[bytes | None, ...]:
        return tuple(None if x is ABSENT else wire.canonical(x) for x in (each.old, each.new))

    in_text = Counter(sides(each) for each in found if each.path[:2] == ("result", "content"))
    for each in found:
        if each.path[:2] == ("result", "structuredContent") and in_text[sides(each)]:
            in_text[sides(each)] -= 1
        else:
            yield each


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
    given_by: Literal["server", "recording", "both"] = "server"
    """Whose answer the document is."""
    is_reliable: bool = True
    """False where the document may lack a skipped write, or hold a value that varies."""
    seconds: float = 0
    """How long the live call took."""

    @classmethod
    def of(cls, step: Step, status: Status, reason: str = "") -> "Check":
        return cls(step.name, step.title, status, step.is_call, reason)

    def under(self, options: CompareOptions) -> "Check":
        """With the status that `strict` and `breaking_only` give it."""
        if options.strict and self.status == "skipped":
            return replace(self, status="failed", reason=f"skipped under --strict: {self.reason}")
        if options.breaking_only and self.status == "changed":
            is_listing = all(c.difference.path[:2] == ("result", "tools") for c in self.changes)
            if is_listing and not self.is_call and not any(c.breaks for c in self.changes):
                return replace(self, status="compatible")
        return self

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
        checked = (check.is_call and check.status != "skipped" for check in self.checks)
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


def noise_check(
    session: Transcript, noise: list[str], recorded: int, options: CompareOptions
) -> Check | None:
    """A session's first step fails for lines on stdout that its recording did not have.

    A buffered line may come out at any time, so it belongs to no call.
    """
    if len(noise) <= recorded or "stdout" in options.ignore:
        return None
    reason = f"the server wrote {counted(len(noise), 'line')} on stdout that no client can read"
    return Check.of(session.steps[0], "failed", f"{reason}, such as {brief(noise[-1])}")


def _change_as_json(change: Change) -> Json:
    found = change.difference
    sides = {"old": found.old, "new": found.new}
    given = {side: value for side, value in sides.items() if value is not ABSENT}
    return {"path": spell(found.path), **given, "breaks": change.breaks}


def _tally(checks: list[Check], noun: str) -> str:
    counts = Counter(check.status for check in checks).most_common()
    detail = ", ".join(f"{count} {status}" for status, count in counts)
    return counted(len(checks), noun) + (f": {detail}" if detail else "")
