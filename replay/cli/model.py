"""`replay model`: measure what repeat notes do to a real model."""

import contextlib
import itertools
import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from recorder.cli.options import policy_options, with_options
from recorder.errors import UserError
from recorder.log.choice import Choice
from recorder.log.reader import Log
from recorder.overlay import Overlay
from recorder.terminal import printable, show
from replay.cli.options import AsJson, LogPath, choice_options
from replay.output import print_json

if TYPE_CHECKING:
    from replay.model.experiment import Experiment


@with_options(choice=choice_options, overlay=policy_options)
def command(
    log: LogPath,
    *,
    endpoint: Annotated[
        str, typer.Option(metavar="URL", help="An OpenAI-compatible API, as Ollama has.")
    ],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model's name there.")],
    prompt: Annotated[str, typer.Option(metavar="TEXT", help="The user's message.")],
    system: Annotated[str | None, typer.Option(metavar="TEXT", help="A system prompt.")] = None,
    rounds: Annotated[
        int, typer.Option(metavar="N", min=1, help="The most replies in one pass.")
    ] = 25,
    passes: Annotated[
        int, typer.Option(metavar="N", min=1, help="Passes with notes, and as many without.")
    ] = 5,
    tool_choice: Annotated[
        Literal["auto", "required"] | None,
        typer.Option(help="With required, every reply has to be a tool call."),
    ] = None,
    finish_on: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Calling this tool finishes a pass.")
    ] = None,
    temperature: Annotated[
        float | None, typer.Option(metavar="X", min=0, max=10, help="Default: the endpoint's.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The first pass's seed; each next adds one.")
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The most tokens in one reply.")
    ] = None,
    timeout: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, max=86_400, help="The wait for one reply.")
    ] = 300,
    api_key_env: Annotated[
        str | None,
        typer.Option(metavar="VAR", help="The variable with the key. Default: REPLAY_API_KEY."),
    ] = None,
    db: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The log for the passes. Default: LOG's .passes.db."),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Names the sessions TEXT/notes and TEXT/no-notes."),
    ] = None,
    choice: Choice,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="As for `replay serve`.")
    ] = None,
    as_json: AsJson = False,
    overlay: Overlay,
) -> None:
    """Run a model on the recorded tools, with notes and without.

    Each pass is one conversation, recorded as a session. The server is never started. --notes or
    --no-notes runs that arm alone. The exit status is 1 if the endpoint failed in any pass.

    Example:

        replay model session.db --endpoint http://localhost:11434 --model qwen3 \\
            --prompt 'Which option sets the batch size?' --passes 10
    """
    from replay.mock import Mock
    from replay.model.endpoint import Endpoint
    from replay.model.experiment import Experiment, log_of_passes
    from replay.model.passes import Task

    if not prompt.strip():
        raise UserError("--prompt is empty.")
    sampling = {"temperature": temperature, "max_tokens": max_tokens, "tool_choice": tool_choice}
    chat = Endpoint.at(endpoint, api_key_env, timeout, model=model, **sampling)
    task = Task(prompt, system, rounds, tuple(finish_on or ()))
    label = label or f"{model}@{time.strftime('%Y%m%d-%H%M%S')}"
    with Log(log) as opened:
        mock = Mock(opened, opened.sessions_of_one_server(choice), overlay, ignore or ())
        experiment = Experiment(mock, chat, task, label, passes, overlay.notes, seed)
        experiment.check()
        status = _report(experiment, log_of_passes(log, db), as_json)
    raise typer.Exit(status)


def _report(experiment: "Experiment", db: Path, as_json: bool) -> int:
    """Run the passes and print what they came to, on Ctrl-C too. Returns the exit status."""
    from replay.model.results import Arm, pass_line, side_by_side

    passes, status = [], 0
    try:
        with contextlib.closing(experiment.run(db)) as running:
            for done in running:
                passes.append(done)
                status |= done.ending == "failed"
                if not as_json:
                    show([pass_line(done)])
    except KeyboardInterrupt:
        status = 130
    arms = [Arm.of(arm, experiment.name(arm), passes) for arm in experiment.arms]
    if as_json:
        print_json({"log": str(db), "arms": arms})
    elif passes:
        names = zip(["--name", "--against"], (arm.name for arm in arms), strict=False)
        stats = shlex.join(["replay", "stats", str(db), *itertools.chain(*names)])
        show(["", *side_by_side(arms), printable(f"Each pass is a session: {stats}")])
    return status
