"""Runs the demo's client and server around the real proxy, then the real `replay`.

Both commands run as subprocesses, as they do for users; `recorder` never imports `replay`.
"""

import asyncio
import json
import os
import shlex
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path

from mcp import MCPError

from recorder.demo.client import ARGUMENTS, CALLS, TOOL, ask_again_and_again
from recorder.errors import UserError
from recorder.log.reader import Log
from recorder.terminal import printable

# -P: a replay.py or recorder.py in the user's folder must not stand in for ours.
PYTHON = [sys.executable, "-P", "-m"]


def show(db: Path | None) -> int:
    """Tell the whole story on stdout, and return the exit status of its `replay`."""
    if db and db.exists():
        with Log(db):  # refuse a foreign file now: the proxy would carry on without it
            pass
    with tempfile.TemporaryDirectory(prefix="recorder-demo-") as scratch:
        log = (db or Path(scratch, "demo.db")).absolute()
        print(f"A stuck client asks {TOOL} {json.dumps(ARGUMENTS)} {CALLS} times.", flush=True)
        # With a temporary log, the redaction key is temporary too: nothing is left behind.
        answers = _record(log, {} if db else {"RECORDER_HOME": scratch})
        print(f"Through the recorder, it gets:\n\n{_lengths(answers)}\n")
        print(f"The last answer reads:\n\n  {printable(answers[-1])}\n")
        print("With the client and the server gone, `replay` runs the log again:\n", flush=True)
        status = subprocess.call([*PYTHON, "replay", os.fspath(log)])
    if status == 0:
        print(f"\nTry next:\n\n{_next_steps(db)}")
    return status


def _record(log: Path, environment: dict[str, str]) -> list[str]:
    options = ["--db", os.fspath(log), "--name", "catalog"]
    proxy = [*PYTHON, "recorder", *options, "--", *PYTHON, "recorder.demo.server"]
    try:
        return asyncio.run(ask_again_and_again(proxy, environment))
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
        log = printable(shlex.quote(os.fspath(db)))
        steps = {
            f"replay {log} --json": "the same, for scripts",
            f"replay export {log}": "every event, as JSON lines",
        }
    else:
        steps = {"recorder demo --db demo.db": "keep the log, to look into it"}
    steps["recorder -- COMMAND..."] = "record your own server; `replay` then shows the session"
    width = max(map(len, steps))
    return "\n".join(f"  {command:<{width}}  # {purpose}" for command, purpose in steps.items())
