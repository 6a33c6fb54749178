"""Does the proxy end a real model's loops? `make bench-model` runs this; docs/models.md has more.

A task is a candidate on which the model, with no proxy, still repeats a call in its last round.
The tasks go to the two halves in turn. Choose wording on `tuning`, and report `held-out`.
"""

import argparse
import statistics
import sys
from pathlib import Path

from recorder.terminal import show
from replay.layout import table
from replay.model.endpoint import Endpoint
from tests.benchmarks.model import trial
from tests.benchmarks.model.tasks import candidates

ARMS = {
    "no proxy": None,
    "--warn-loops --no-advice": ["--warn-loops", "--no-advice"],
    "--warn-loops": ["--warn-loops"],
}
HALVES = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2), "both": slice(None)}
MAX_TOKENS = 80


def loops(done):
    *earlier, last = done.calls or [None]
    return done.result.ending == "out of rounds" and last in earlier


def run(task, arm, ask):
    done = trial.run(task, ARMS[arm], ask)
    outcome = f"{done.result.ending}{', solved' * done.is_solved}{', harm' * done.is_harmful}"
    print(f"{task.server}, {arm}: {task.prompt.partition('. ')[0]}: {outcome}", file=sys.stderr)
    return done


def row(arm, trials):
    tokens = [done.result.prompt_tokens + done.result.completion_tokens for done in trials]
    counts = [
        sum(done.result.ending != "out of rounds" for done in trials),
        sum(done.is_solved for done in trials),
        sum(done.is_harmful for done in trials),
    ]
    return [arm, *(f"{n} of {len(trials)}" for n in counts), f"{statistics.fmean(tokens):,.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--endpoint", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--server", action="append", help="only the candidates on this server")
    parser.add_argument("--every", type=int, default=1, help="only every Nth of those")
    parser.add_argument("--cache", type=Path, default=trial.ROOT / ".peers/model/replies")
    options = parser.parse_args()
    sampling = {"model": options.model, "temperature": 0, "max_tokens": MAX_TOKENS}
    ask = trial.cached(Endpoint.at(options.endpoint, None, 900, **sampling), options.cache)

    tried = [each for each in candidates() if each.server in (options.server or [each.server])]
    tried = tried[:: options.every]
    tasks = [each for each in tried if loops(run(each, "no proxy", ask))]
    chosen = tasks[HALVES[options.half]]
    if not chosen:
        sys.exit(f"{options.model} loops on too few of the {len(tried)} candidates.")
    trials = {arm: [run(task, arm, ask) for task in chosen] for arm in ARMS}

    print(f"{options.model} loops on {len(tasks)} of {len(tried)} candidates.")
    for server in [None, *dict.fromkeys(task.server for task in chosen)]:
        rows = [
            row(arm, [done for done in all_done if server in (None, done.task.server)])
            for arm, all_done in trials.items()
        ]
        head = [server or options.half, "loops ended", "solved", "harmful writes", "mean tokens"]
        show(["", *table("<>>>>", head, rows)])


if __name__ == "__main__":
    main()
