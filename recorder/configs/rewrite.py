"""What `wrap` and `unwrap` share: plan every file first, then write or show, and report."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from recorder.configs import files
from recorder.configs.clients import find_files, known_files
from recorder.configs.diff import diff
from recorder.configs.entries import Entry, find_entries
from recorder.configs.files import ConfigFile
from recorder.configs.launch import is_wrapped
from recorder.configs.plan import EntryPlan, Parser, edited
from recorder.errors import UserError
from recorder.terminal import printable, shell_line, show

Planner = Callable[[str, Parser, Collection[str]], list[EntryPlan]]

_SIGN_IN = "The proxy signs in as itself, and a client may not wait. If a server asks, sign in now:"


def rewrite(config: str, names: Collection[str], planner: Planner, *, dry_run: bool) -> bool:
    """Change the named servers, or all. False if one that was named had to be left alone."""
    by_file = [(file, _plan(file, planner, names)) for file, _ in chosen_entries(config, names)]
    plans = [plan for _, planned in by_file for plan in planned]
    for file, planned in by_file:
        _print(_carry_out(file, planned, dry_run))
    if not any(plan.edits for plan in plans):
        _print(["Nothing changed."])
    elif dry_run:
        _print(['Nothing was written. Values that stay as they are show as "…".'])
    else:
        logins = [plan.login for plan in plans if plan.edits and plan.login]
        if logins:
            _print([_SIGN_IN, *(f"  {shell_line('recorder', 'login', *each)}" for each in logins)])
            undo = shell_line("recorder", "unwrap", config, "SERVER")
            _print([f"If one refuses the proxy, let the client sign in as before: {undo}"])
        _print(["Restart the client for this to take effect."])
    return not (names and any(plan.reason for plan in plans))


def chosen_entries(config: str, names: Collection[str]) -> list[tuple[ConfigFile, list[Entry]]]:
    """The named servers, or all, in each file that has any."""
    by_file = [(file, find_entries(file.parse())) for file in map(files.read, find_files(config))]
    known = {entry.name: 0 for _, entries in by_file for entry in entries}
    if missing := [name for name in names if name not in known]:
        raise UserError(
            f"{config} has no server named {', '.join(missing)}. "
            f"It has: {', '.join(known) or 'none'}."
        )
    if not known:
        raise UserError(f"No MCP servers in {' or '.join(str(file.path) for file, _ in by_file)}.")
    wanted = names or known
    chosen = [(file, [one for one in entries if one.name in wanted]) for file, entries in by_file]
    return [(file, entries) for file, entries in chosen if entries]


def survey(planner: Planner) -> None:
    """List every client's servers, and the command that wraps those that can be wrapped."""
    readers: dict[Path, dict[str, None]] = {}
    for client, paths in known_files().items():
        for path in filter(os.path.isfile, paths):
            readers.setdefault(path, {})[client] = None
    lines = [line for path in readers for line in _survey(path, list(readers[path]), planner)]
    _print(lines or ["No client's config has a server. Give the path of one: recorder wrap FILE"])


def _survey(path: Path, clients: list[str], planner: Planner) -> Iterator[str]:
    try:
        plans = _plan(files.read(path), planner, ())
    except UserError as error:
        yield f"{', '.join(clients)}: {error}"
        return
    if plans:
        yield f"{', '.join(clients)}: {path}"
    for plan in plans:
        state = "wrapped" if is_wrapped(plan.entry) else "not wrapped"
        yield f"  {plan.entry.label}: {state}" + (plan.reason and f", as {plan.reason}")
    if any(plan.outcome == "wrapped" for plan in plans):
        config = clients[0] if len(clients) == 1 else str(path)
        yield f"  To wrap: {shell_line('recorder', 'wrap', config)}"


def _plan(file: ConfigFile, planner: Planner, names: Collection[str]) -> list[EntryPlan]:
    try:
        plans = planner(file.text, file.parser, names)
        file.parser(edited(file.text, plans))  # never write what the client could not read
        return plans
    except (ValueError, RecursionError) as error:
        raise UserError(f"Cannot parse {file.path}: {error}") from error


def _carry_out(file: ConfigFile, plans: list[EntryPlan], dry_run: bool) -> list[str]:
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
