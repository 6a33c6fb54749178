"""The policies that an experiment compares."""

import shlex

import typer
from msgspec.structs import replace

from recorder.cli.options import policy_options
from recorder.errors import UserError
from recorder.overlay import Overlay
from recorder.policy import Policy

Arms = dict[str, Overlay]
"""By name, the options that each arm adds to those of the command."""


def default_arms(notes: bool | None, is_resumed: bool) -> Arms:
    """`notes` chooses one arm alone. A loop that is resumed may be of any tool."""
    arms = {}
    if not notes:
        arms["no-notes"] = Overlay(notes=False)
    if notes is not False:
        name = "warn-loops" if is_resumed else "notes"
        arms[name] = Overlay(notes=True, warn_loops=is_resumed)
    return arms


def parse_arms(texts: list[str]) -> Arms:
    app = typer.Typer(add_completion=False)
    app.command(add_help_option=False)(policy_options)
    parser, arms = typer.main.get_command(app), {}
    for text in texts:
        name, equals, options = text.partition("=")
        if not (name and equals) or name.startswith("-") or name in arms:
            raise UserError(f"--arm takes NAME=OPTIONS, each with a name of its own, not {text!r}.")
        try:
            arms[name] = parser.main(shlex.split(options), standalone_mode=False)
        except (ValueError, typer.TyperException) as error:
            raise UserError(f"--arm {name}: {error}") from error
    return arms


def policy_of(arm: Overlay, shared: Policy) -> Policy:
    """An arm with --no-notes is a control: it has only the warnings and stops that it asks for."""
    if arm.notes is False:
        repeats = replace(shared.repeats, warn_loops=False, stop_after=None)
        shared = replace(shared, repeats=repeats)
    return arm.over(shared)
