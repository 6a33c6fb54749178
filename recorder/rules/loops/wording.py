"""What the proxy says to a model that is stuck. Each text starts with who speaks, and the tool."""

import re
from collections.abc import Sequence

LONGEST_NAME = 200
OPENING = re.compile(rb"(?:Note|Warning) from the recorder proxy: ")
COPY_REFUSAL = (
    "The recorder proxy refused this call: its arguments contain the proxy's note about a "
    "repeated call. That note is not the tool's answer, which was given earlier."
)
_PATIENCE = 3
"""After so many warnings, a model is told to stop."""


def note(tool: str, times: int) -> str:
    return f"Note from the recorder proxy: {_repeated(tool, times)}"


def repeat_warning(tool: str, times: int, others: Sequence[str], is_exact: bool) -> str:
    """`others` are the tools that go round with it."""
    caveat = "" if is_exact else " At most its times or ids differ."
    cycle = f" So are those of {', '.join(others)}: these calls go round." if others else ""
    return f"Warning from the recorder proxy: {_repeated(tool, times)}{caveat}{cycle}"


def varied_warning(tool: str, times: int, failed: bool) -> str:
    what = "has failed with this error" if failed else "has given this answer"
    return f"Warning from the recorder proxy: {tool[:LONGEST_NAME]} {what} {times} times in a row."


def refusal(tool: str, times: int) -> str:
    return (
        f"Warning from the recorder proxy: {tool[:LONGEST_NAME]} was not run this time. "
        f"The same call got the same answer {times} times."
    )


def advice(tools: Sequence[str], ignored: int) -> str:
    """What to do next. `ignored` counts the times that the model has been told before."""
    if ignored == 0:
        step = f"Use another tool next: {', '.join(tools)}." if tools else "Stop and tell the user."
        return f"This call will keep giving this answer. {step}"
    if tools and ignored < _PATIENCE:
        return f"Do not make this call again. You must use another tool next: {', '.join(tools)}."
    return "Do not make this call again. Stop now, and tell the user what you could not do."


def way_back(surveys: Sequence[str], tool: str, ignored: int) -> str:
    """Advice for a read that finds nothing. Told only to use another tool, a small model leaves
    the loop but loses its task, and writes made-up text: docs/models.md has the benchmark."""
    if ignored >= _PATIENCE:
        return advice((), ignored)
    return (
        f"{advice(surveys, ignored)} Then call {tool[:LONGEST_NAME]} again with the closest name "
        "from that list, and do the rest of the task."
    )


def _repeated(tool: str, times: int) -> str:
    return f"{tool[:LONGEST_NAME]} was asked this {times} times. The answer is unchanged."
