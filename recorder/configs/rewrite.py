"""What `wrap` and `unwrap` share: plan every file first, then write or show, and report."""

from collections.abc import Callable, Collection

from recorder.configs import files
from recorder.configs.clients import find_files
from recorder.configs.diff import diff
from recorder.configs.plan import Parser, Step, edited
from recorder.errors import UserError
from recorder.terminal import printable, show

Planner = Callable[[str, Parser, Collection[str]], list[Step]]


def rewrite(config: str, names: Collection[str], planner: Planner, *, dry_run: bool) -> bool:
    """Change the named servers, or all. False if one that was named had to be left alone."""
    configs = [files.read(path) for path in find_files(config)]
    plans = [(file, _plan(file, planner, names)) for file in configs]
    steps = [step for _, planned in plans for step in planned]
    found = {step.entry.name for step in steps}
    if missing := [name for name in names if name not in found]:
        known = {step.entry.name: 0 for file in configs for step in _plan(file, planner, ())}
        raise UserError(
            f"{config} has no server named {', '.join(missing)}. "
            f"It has: {', '.join(known) or 'none'}."
        )
    if not steps:
        raise UserError(f"No MCP servers in {' or '.join(str(file.path) for file in configs)}.")

    for file, planned in plans:
        if planned:
            _say(_carry_out(file, planned, dry_run))
    if not any(step.edits for step in steps):
        _say(["Nothing changed."])
    elif dry_run:
        _say(['Nothing was written. Values that stay as they are show as "…".'])
    else:
        _say(["Restart the client for this to take effect."])
    return not (names and any(step.reason for step in steps))


def _plan(file: files.ConfigFile, planner: Planner, names: Collection[str]) -> list[Step]:
    try:
        return planner(file.text, file.parser, names)
    except (ValueError, RecursionError) as error:
        raise UserError(f"Cannot parse {file.path}: {error}") from error


def _carry_out(file: files.ConfigFile, steps: list[Step], dry_run: bool) -> list[str]:
    lines = [str(file.path)]
    for step in steps:
        outcome = f"would be {step.outcome}" if dry_run and step.edits else step.outcome
        reason = f": {step.reason}" if step.reason else ""
        lines.append(f"  {step.entry.label}: {outcome}{reason}")
    if not any(step.edits for step in steps):
        return lines
    if dry_run:
        return [*lines, f"--- {file.path}", f"+++ {file.path}", *diff(file.text, steps)]
    return [*lines, f"Backup: {files.write(file, edited(file.text, steps))}"]


def _say(lines: list[str]) -> None:
    show(map(printable, lines))
