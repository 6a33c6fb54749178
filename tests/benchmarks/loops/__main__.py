"""How many real agent runs the proxy warns, beside five other projects' rules.

MIRRORS=FOLDER python -m tests.benchmarks.loops       `runs.py` says what the folder holds

Each run's calls go through a real session under `--warn-loops`, with no annotations. The calls of
one reply are sent one after the other, which is the case with the most warnings.
"""

from statistics import median

from tabulate import tabulate

from tests.benchmarks.loops.peers import PEERS
from tests.benchmarks.loops.runs import SETS
from tests.support.playbook import Playbook, policy

POLICY = policy("repeats.warn_loops = true")


def first_warning(calls):
    """The call, from 1, at which the model is first warned."""
    proxy = Playbook(POLICY)
    for number, call in enumerate(calls, 1):
        request = proxy.request("tools/call", {"name": call["tool"], "arguments": call["args"]})
        if request.server_answers(str(call["out"]), isError=call["err"]).event.action == "warned":
            return number
    return None


def row(name, rule, stuck, successful):
    caught = list(filter(None, map(rule, stuck)))
    alarms = list(filter(None, map(rule, successful)))
    return name, len(caught), len(alarms), median(caught) if caught else None


if __name__ == "__main__":
    runs = [run for read in SETS.values() for run in read() if run["label"] != "failed"]
    stuck = [run["calls"] for run in runs if run["label"] == "stuck"]
    successful = [run["calls"] for run in runs if run["label"] == "success"]
    rules = {"recorder": first_warning, **PEERS}
    head = "Rule", f"Of {len(stuck)} stuck", f"Of {len(successful)} successful", "Median call"
    rows = [row(name, rule, stuck, successful) for name, rule in rules.items()]
    print(tabulate(rows, head, tablefmt="github"))
