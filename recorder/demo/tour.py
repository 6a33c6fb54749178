"""Runs the demo's client and server around the real proxy, then the real `replay`.

Both commands run as subprocesses, as they do for users; `recorder` never imports `replay`.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import textwrap
from itertools import groupby
from pathlib import Path

from mcp import MCPError

from recorder.demo import client
from recorder.errors import UserError
from recorder.log.reader import Log
from recorder.terminal import printable, shell_line

# -P: a replay.py or recorder.py in the user's folder must not stand in for ours.
PYTHON = [sys.executable, "-P", "-m"]


def show(db: Path | None) -> int:
    """Tell the whole story on stdout, and return the exit status of its `replay`."""
    if db and db.exists():
        with Log(db):  # refuse a foreign file now: the proxy would carry on without it
            pass
    with tempfile.TemporaryDirectory(prefix="recorder-demo-") as scratch:
        log = (db or Path(scratch, "demo.db")).absolute()
        # With a temporary log, the redaction key is temporary too: nothing is left behind.
        environment = {} if db else {"RECORDER_HOME": scratch}
        _show_a_loop_ending(log, environment)
        _show_short_notes(log, environment)
        print("With the client and the server gone, `replay` runs the log again:\n", flush=True)
        status = subprocess.call([*PYTHON, "replay", os.fspath(log)])
    if status == 0:
        print(f"\nTry next:\n\n{_next_steps(db)}")
    return status


def _show_a_loop_ending(log: Path, environment: dict[str, str]) -> None:
    print("A scripted agent repeats its call until the answer changes. With the settings of")
    print("`recorder wrap`, it goes like this:\n", flush=True)
    for call, text in _record(client.look_for_a_page, log, environment, "--warn-loops"):
        first, *rest = map(printable, text.splitlines())
        print(f"  {call:<34}{first}")
        for line in (line for line in rest if "recorder proxy" in line):
            print(textwrap.fill(line, 96, initial_indent=" " * 6, subsequent_indent=" " * 6))


def _show_short_notes(log: Path, environment: dict[str, str]) -> None:
    print(
        f"\nAnother asks for one page {client.CALLS} times, whatever it is told. The server marks"
    )
    print("that tool deterministic, so with --single-client it gets:\n", flush=True)
    options = "--single-client", "--no-advice"
    answers = [text for _, text in _record(client.ask_again_and_again, log, environment, *options)]
    print(f"{_lengths(answers)}\n\nThe last answer reads:\n\n  {printable(answers[-1])}\n")


def _record(
    agent: client.Agent, log: Path, environment: dict[str, str], *options: str
) -> list[tuple[str, str]]:
    options = "--db", os.fspath(log), "--name", "catalog", *options
    proxy = [*PYTHON, "recorder", *options, "--", *PYTHON, "recorder.demo.server"]
    run = {"RECORDER_RUN": f"demo-{os.urandom(3).hex()}"}
    try:
        return asyncio.run(client.run(agent, proxy, environment | run))
    except* MCPError as failure:
        raise UserError("The demo's proxy stopped; its reason is above.") from failure


def _lengths(answers: list[str]) -> str:
    """A line for each run of answers of one kind: the server's first answer, or something else."""
    lines = []
    numbered = enumerate(answers, 1)
    for is_full, run in groupby(numbered, key=lambda call: call[1] == answers[0]):
        numbers, texts = zip(*run, strict=True)
        calls = f"calls {numbers[0]} to {numbers[-1]}"
        kind = "the full answer" if is_full else "a note"
        lines.append(f"  {calls:<15}{kind}, {len(texts[-1]):,} characters")
    return "\n".join(lines)


def _next_steps(db: Path | None) -> str:
    if db:
        log = printable(shell_line(os.fspath(db)))
        steps = {
            f"replay {log} --json": "the same, for scripts",
            f"replay export {log}": "every event, as JSON lines",
        }
    else:
        steps = {"recorder demo --db demo.db": "keep the log, to look into it"}
    steps["recorder -- COMMAND..."] = "record your own server; `replay` then shows the session"
    width = max(map(len, steps))
    return "\n".join(f"  {command:<{width}}  # {purpose}" for command, purpose in steps.items())
