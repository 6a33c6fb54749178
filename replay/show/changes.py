"""How a what-if differs from its recording, judged from what the events say was done."""

from msgspec import Struct

from recorder.errors import UserError
from recorder.tokens import estimate
from replay.show.rows import Row
from replay.show.run import RunTimeline
from replay.show.timeline import Timeline


class Changes(Struct):
    """Numbers are indexes of tool calls."""

    changed: list[int]
    saved_tokens: int
    first_difference: int | None


def changes(recorded: Timeline | RunTimeline, tried: Timeline | RunTimeline) -> Changes:
    if len(recorded.calls) != len(tried.calls):
        raise UserError("No what-if can be run: some events of this run are damaged.")
    changed, saved = [], 0
    for index, (old, new) in enumerate(zip(recorded.calls, tried.calls, strict=True)):
        if old.outcome != new.outcome or _fates(old) != _fates(new):
            changed.append(index)
        if "refused" not in (old.outcome, new.outcome):
            saved += old.characters - new.characters
    return Changes(changed, estimate(saved), min(changed, default=None))


def fate(recorded: Row, tried: Row) -> str:
    """What a call would have been that it was not, such as `noted` or `asked about`."""
    return next((each for each in _fates(tried) if each not in _fates(recorded)), tried.outcome)


def _fates(row: Row) -> list[str]:
    fates = []
    if row.rules_that("asked"):
        fates.append("asked about")
    if row.rules_that("warned"):
        fates.append("warned")
    if row.outcome in ("answered", "error"):
        return fates + [f"changed by {rule}" for rule in row.rules_that("changed")]
    return [*fates, row.outcome]
