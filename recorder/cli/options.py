"""Sets of options that several commands take."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from recorder.overlay import Overlay
from recorder.protocol.wire import storable

Command = Callable[..., Any]

LogFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The log. Default: RECORDER_DB, or the state folder's."),
]
NoRedact = Annotated[
    bool, typer.Option("--no-redact", help="Write secrets to the log as they are.")
]
Keep = Annotated[
    str | None,
    typer.Option(metavar="AGE", help="Remove this server's sessions once they are so old: 30d."),
]
Deterministic = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOB", help="Tools whose answer depends on their arguments alone."),
]
Learn = Annotated[
    bool, typer.Option("--learn", help="Take from the log which tools are deterministic.")
]
WarnLoops = Annotated[
    bool, typer.Option("--warn-loops", help="Warn the model in any loop, beside the real answer.")
]
StopAfter = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Warn, and refuse from a loop's Nth fruitless call."),
]
NoAdvice = Annotated[
    bool, typer.Option("--no-advice", help="Notes and warnings do not say what to do next.")
]
SingleClient = Annotated[
    bool,
    typer.Option("--single-client", help="All calls with no conversation id are one chat's."),
]


def with_options(**sets: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command the options of each function, and pass it that function's result.

    `@with_options(overlay=policy_options)` fills the keyword-only parameter `overlay`.
    """
    taken = {name: inspect.signature(build).parameters for name, build in sets.items()}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def expanded(**values: Any) -> Any:
            for name, parameters in taken.items():
                values[name] = sets[name](**{key: values.pop(key) for key in parameters})
            return command(**values)

        parameters = [
            part.replace(kind=part.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for part in (taken[name].values() if name in taken else [own])
        ]
        expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        expanded.__annotations__ = {part.name: part.annotation for part in parameters}
        return expanded

    return decorate


def policy_options(
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="A policy file.")] = None,
    deterministic: Deterministic = None,
    notes: Annotated[
        bool | None,
        typer.Option("--notes/--no-notes", help="Answer repeated calls with a note. Default: on."),
    ] = None,
    learn: Learn = False,
    warn_loops: WarnLoops = False,
    stop_after: StopAfter = None,
    no_advice: NoAdvice = False,
    single_client: SingleClient = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Allow every call that needs a confirmation.")
    ] = False,
) -> Overlay:
    return Overlay(
        policy,
        tuple(map(storable, deterministic or ())),
        notes,
        learn,
        warn_loops,
        single_client,
        yes,
        stop_after,
        no_advice,
    )
