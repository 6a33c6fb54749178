"""`replay model`: measure what a policy does to a real model."""

import contextlib
import itertools
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from recorder.cli.options import policy_options, with_options
from recorder.errors import UserError
from recorder.log.choice import Choice
from recorder.log.reader import Log
from recorder.overlay import Overlay
from recorder.terminal import printable, shell_line, show, warn
from replay.cli.options import AsJson, LogPath, Texts, Unmatched, choice_options
from replay.output import print_json

if TYPE_CHECKING:
    from replay.model.experiment import Experiment, PassPlan


@with_options(choice=choice_options, overlay=policy_options)
def command(
    log: LogPath,
    *,
    endpoint: Annotated[
        str, typer.Option(metavar="URL", help="An OpenAI-compatible API, as Ollama has.")
    ],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model's name there.")],
    prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The user's message, if the log has none.")
    ] = None,
    system: Annotated[str | None, typer.Option(metavar="TEXT", help="A system prompt.")] = None,
    from_call: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Start with the run's context before this call."),
    ] = None,
    arm: Annotated[
        Texts,
        typer.Option(metavar="NAME=OPTIONS", help="A policy to compare: 'warn=--warn-loops'."),
    ] = None,
    expect: Annotated[
        Texts, typer.Option(metavar="TEXT", help="A solved pass answers with this.")
    ] = None,
    expect_call: Annotated[
        Texts,
        typer.Option(metavar="CALL", help="A solved pass makes this call: 'TOOL [JSON]'."),
    ] = None,
    rounds: Annotated[
        int, typer.Option(metavar="N", min=1, help="The most replies in one pass.")
    ] = 25,
    passes: Annotated[int, typer.Option(metavar="N", min=1, help="Passes in each arm.")] = 5,
    tool_choice: Annotated[
        Literal["auto", "required"] | None,
        typer.Option(help="With required, every reply has to be a tool call."),
    ] = None,
    finish_on: Annotated[
        Texts, typer.Option(metavar="GLOB", help="Calling this tool finishes a pass.")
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
        typer.Option(metavar="TEXT", help="Names the sessions of an arm TEXT/ARM."),
    ] = None,
    choice: Choice,
    ignore: Unmatched = None,
    as_json: AsJson = False,
    overlay: Overlay,
) -> None:
    """Run a model on the recorded tools, under each of several policies.

    Each pass is one conversation, and is recorded. The server is never started. With no --arm,
    passes with notes are compared with passes without, and --notes or --no-notes runs that arm
    alone. The exit status is 1 if the endpoint failed in any pass.

    Example:

        replay model session.db --endpoint http://localhost:11434 --model qwen3 \\
            --prompt 'Which option sets the batch size?' --passes 10

        replay model chat.db --endpoint http://localhost:11434 --model qwen3 --from-call 7
    """
    from replay.model import context
    from replay.model.arms import default_arms, parse_arms
    from replay.model.endpoint import Endpoint
    from replay.model.experiment import Experiment, PassPlan, log_of_passes
    from replay.model.judging import ExpectedCall
    from replay.model.passes import Task

    for option, text in [("--prompt", prompt), *(("--expect", each) for each in expect or ())]:
        if text is not None and not text.strip():
            raise UserError(f"{option} is empty.")
    arms = parse_arms(arm) if arm else default_arms(overlay.notes, from_call is not None)
    sampling = {"temperature": temperature, "max_tokens": max_tokens, "tool_choice": tool_choice}
    chat = Endpoint.at(endpoint, api_key_env, timeout, model=model, **sampling)
    task = Task(
        prompt,
        system,
        rounds,
        finish_on=tuple(finish_on or ()),
        requires_calls=tool_choice == "required",
        expect=tuple(expect or ()),
        expect_calls=tuple(map(ExpectedCall.parse, expect_call or ())),
    )
    plan = PassPlan(chat, task, label or f"{model}@{time.strftime('%Y%m%d-%H%M%S')}", passes, seed)
    with Log(log) as opened:
        if from_call:
            start = context.from_call(opened, choice, from_call)
        else:
            start = context.from_start(opened, choice)
        if start.has_prompt and prompt:
            raise UserError("The run has its own prompts, so leave out --prompt.")
        if not (start.has_prompt or prompt):
            raise UserError("Give --prompt, or use --from-call on a transcript that has prompts.")
        experiment = Experiment(opened, start, arms, overlay, ignore or ())
        experiment.check(task)
        status = _report(experiment, plan, log_of_passes(log, db), as_json)
    raise typer.Exit(status)


def _report(experiment: "Experiment", plan: "PassPlan", db: Path, as_json: bool) -> int:
    """Run the passes and print what they came to, on Ctrl-C too. Returns the exit status."""
    from replay.model.results import Arm, doubts, pass_line, side_by_side

    passes, status = [], 0
    try:
        with contextlib.closing(experiment.run(plan, db)) as running:
            for done in running:
                passes.append(done)
                status |= done.ending == "failed"
                if not as_json:
                    show([pass_line(done, max(map(len, experiment.arms)))])
    except KeyboardInterrupt:
        status = 130
    arms = [Arm.of(arm, plan.name(arm), passes) for arm in experiment.arms]
    if as_json:
        print_json({"log": str(db), "arms": arms})
    elif passes:
        names = zip(["--name", "--against"], (arm.name for arm in arms), strict=False)
        stats = shell_line("replay", "stats", str(db), *itertools.chain(*names))
        show(["", *side_by_side(arms), printable(f"Each pass is recorded: {stats}")])
    for doubt in doubts(passes):
        warn(doubt, "replay")
    return status
