"""What `wrap` and `unwrap` share: plan every file first, then write or show, and report."""

from collections.abc import Callable, Collection

from recorder.configs import files
from recorder.configs.clients import find_files
from recorder.configs.diff import diff
from recorder.configs.plan import EntryPlan, Parser, edited
from recorder.errors import UserError
from recorder.terminal import printable, show

Planner = Callable[[str, Parser, Collection[str]], list[EntryPlan]]


def rewrite(config: str, names: Collection[str], planner: Planner, *, dry_run: bool) -> bool:
    """Change the named servers, or all. False if one that was named had to be left alone."""
    configs = [files.read(path) for path in find_files(config)]
    by_file = [(file, _plan(file, planner, names)) for file in configs]
    plans = [plan for _, planned in by_file for plan in planned]
    found = {plan.entry.name for plan in plans}
    if missing := [name for name in names if name not in found]:
        known = {plan.entry.name: 0 for file in configs for plan in _plan(file, planner, ())}
        raise UserError(
            f"{config} has no server named {', '.join(missing)}. "
            f"It has: {', '.join(known) or 'none'}."
        )
    if not plans:
        raise UserError(f"No MCP servers in {' or '.join(str(file.path) for file in configs)}.")

    for file, planned in by_file:
        if planned:
            _print(_carry_out(file, planned, dry_run))
    if not any(plan.edits for plan in plans):
        _print(["Nothing changed."])
    elif dry_run:
        _print(['Nothing was written. Values that stay as they are show as "…".'])
    else:
        _print(["Restart the client for this to take effect."])
    return not (names and any(plan.reason for plan in plans))


def _plan(file: files.ConfigFile, planner: Planner, names: Collection[str]) -> list[EntryPlan]:
    try:
        return planner(file.text, file.parser, names)
    except (ValueError, RecursionError) as error:
        raise UserError(f"Cannot parse {file.path}: {error}") from error


def _carry_out(file: files.ConfigFile, plans: list[EntryPlan], dry_run: bool) -> list[str]:
    lines = [str(file.path)]
    for plan in plans:
        outcome = f"would be {plan.outcome}" if dry_run and plan.edits else plan.outcome
        reason = f": {plan.reason}" if plan.reason else ""
        lines.append(f"  {plan.entry.label}: {outcome}{reason}")
    if not any(plan.edits for plan in plans):
        return lines
    if dry_run:
        return [*lines, f"--- {file.path}", f"+++ {file.path}", *diff(file.text, plans)]
    return [*lines, f"Backup: {files.write(file, edited(file.text, plans))}"]


def _print(lines: list[str]) -> None:
    show(map(printable, lines))
