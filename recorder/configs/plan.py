"""Decide the edits to one config's text. No file is read or written here."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from recorder.configs import local, remote
from recorder.configs.entries import Entry, LeftAlone, find_entries
from recorder.configs.launch import Launch, command_line, is_wrapped, refresh
from recorder.configs.spans import Node, TextEdit, apply

Parser = Callable[[str], Node]

_IRREVERSIBLE = "it is written in a way that unwrap could not restore exactly"


@dataclass
class EntryPlan:
    """What happens to one entry."""

    entry: Entry
    outcome: str
    edits: Collection[TextEdit] = ()
    reason: str = ""
    login: Sequence[str] = ()
    """The arguments of `recorder login`, if the server may ask for a sign-in."""


def wrap(text: str, parse: Parser, names: Collection[str], launch: Launch) -> list[EntryPlan]:
    plans = _plan_each(parse(text), names, lambda entry: _wrap(entry, launch))
    for plan in _irreversible(text, parse, [plan for plan in plans if plan.outcome == "wrapped"]):
        plan.outcome, plan.edits, plan.reason = "left alone", (), _IRREVERSIBLE
    return plans


def unwrap(text: str, parse: Parser, names: Collection[str]) -> list[EntryPlan]:
    return _plan_each(parse(text), names, _unwrap)


def edited(text: str, plans: Iterable[EntryPlan]) -> str:
    return apply(text, (edit for plan in plans for edit in plan.edits))


def _wrap(entry: Entry, launch: Launch) -> EntryPlan:
    if "<<" in entry.node.value or any(node.is_shared for node in [entry.node, *entry.node.parts]):
        raise LeftAlone("it has a YAML anchor or alias, so a change could reach other entries")
    if not is_wrapped(entry):
        if entry.form.command in entry.node.value:
            return EntryPlan(entry, "wrapped", local.wrap(entry, launch))
        edits, login = remote.wrap(entry, launch)
        return EntryPlan(entry, "wrapped", edits, login=login)
    edits, lost = refresh(entry, launch)
    if not edits:
        return EntryPlan(entry, "already wrapped")
    dropping = "".join(f", dropping {flag} {value}" for flag, value in lost)
    return EntryPlan(entry, f"updated{dropping}", edits)


def _unwrap(entry: Entry) -> EntryPlan:
    if not is_wrapped(entry):
        return EntryPlan(entry, "not wrapped")
    kind = local if "--" in command_line(entry) else remote
    return EntryPlan(entry, "unwrapped", kind.unwrap(entry))


def _plan_each(
    root: Node, names: Collection[str], plan: Callable[[Entry], EntryPlan]
) -> list[EntryPlan]:
    plans = []
    for entry in find_entries(root):
        if entry.name in names or not names:
            try:
                plans.append(plan(entry))
            except LeftAlone as reason:
                plans.append(EntryPlan(entry, "left alone", reason=str(reason)))
    return plans


def _irreversible(text: str, parse: Parser, plans: list[EntryPlan]) -> list[EntryPlan]:
    """The plans that unwrapping would not undo exactly, found by bisection."""
    if not plans or _round_trips(text, parse, plans):
        return []
    if len(plans) == 1:
        return plans
    half = len(plans) // 2
    return _irreversible(text, parse, plans[:half]) + _irreversible(text, parse, plans[half:])


def _round_trips(text: str, parse: Parser, plans: list[EntryPlan]) -> bool:
    wrapped, paths = edited(text, plans), {plan.entry.path for plan in plans}
    try:
        undoing = [plan for plan in unwrap(wrapped, parse, ()) if plan.entry.path in paths]
    except ValueError:
        return False
    return edited(wrapped, undoing) == text
