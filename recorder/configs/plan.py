"""Decide the edits to one config's text. No file is read or written here.

An entry is wrapped only after unwrapping the result has given back the text exactly.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from recorder.configs import local, remote
from recorder.configs.entries import Entry, LeftAlone, find_entries
from recorder.configs.launch import Launch, arguments, is_wrapped, refresh
from recorder.configs.spans import Edit, Node, apply

Parser = Callable[[str], Node]


@dataclass(frozen=True)
class Step:
    """What happens to one entry."""

    entry: Entry
    outcome: str
    edits: Collection[Edit] = ()
    reason: str = ""


def wrap(text: str, parse: Parser, names: Collection[str], launch: Launch) -> list[Step]:
    def step(entry: Entry) -> Step:
        if is_wrapped(entry.node.value):
            edits, lost = refresh(entry, launch)
            dropping = "".join(f", dropping {flag} {value}" for flag, value in lost)
            return Step(entry, f"updated{dropping}" if edits else "already wrapped", edits)
        kind = local if "command" in entry.node.value else remote
        return Step(entry, "wrapped", kind.wrap(entry, launch))

    steps = _steps(parse(text), names, step)
    lossy = _lossy(text, parse, [step for step in steps if step.outcome == "wrapped"])
    reason = "it is written in a way that unwrap could not restore exactly"
    return [
        replace(step, outcome="left alone", edits=(), reason=reason)
        if step.entry.path in lossy
        else step
        for step in steps
    ]


def unwrap(text: str, parse: Parser, names: Collection[str]) -> list[Step]:
    return _steps(parse(text), names, _unwrap)


def edited(text: str, steps: Iterable[Step]) -> str:
    return apply(text, (edit for step in steps for edit in step.edits))


def _unwrap(entry: Entry) -> Step:
    if not is_wrapped(entry.node.value):
        return Step(entry, "not wrapped")
    kind = local if "--" in arguments(entry.node.value) else remote
    return Step(entry, "unwrapped", kind.unwrap(entry))


def _steps(root: Node, names: Collection[str], step: Callable[[Entry], Step]) -> list[Step]:
    steps = []
    for entry in find_entries(root):
        if entry.name in names or not names:
            try:
                steps.append(step(entry))
            except LeftAlone as reason:
                steps.append(Step(entry, "left alone", reason=str(reason)))
    return steps


def _lossy(text: str, parse: Parser, steps: list[Step]) -> set[tuple[str, ...]]:
    """The entries that would not come back as they were, found by halving."""
    paths = {step.entry.path for step in steps}
    if not steps or _undone(edited(text, steps), parse, paths) == text:
        return set()
    if len(steps) == 1:
        return paths
    half = len(steps) // 2
    return _lossy(text, parse, steps[:half]) | _lossy(text, parse, steps[half:])


def _undone(wrapped: str, parse: Parser, paths: set[tuple[str, ...]]) -> str | None:
    try:
        steps = unwrap(wrapped, parse, ())
    except ValueError:
        return None
    return edited(wrapped, (step for step in steps if step.entry.path in paths))
