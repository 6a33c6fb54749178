"""Which recorded requests may run again without `--allow`."""

from collections.abc import Callable
from typing import Any

from recorder.protocol.revisions import TASK_WRITES
from recorder.protocol.tools import Tool
from replay.compare.steps import READS, Step
from replay.verify.baseline import Baseline


def why_unsafe(
    step: Step, live_tools: dict[str, Tool], baseline: Baseline, is_minted: Callable[[Any], bool]
) -> str | None:
    """Why it may write. The live server must vouch for a tool, and the recording not object."""
    name = step.subject
    if step.method != "tools/call":
        is_ours = step.method in TASK_WRITES and is_minted({"taskId": step.params.get("taskId")})
        return None if is_ours or step.method in READS else "it may write"
    live = live_tools.get(name) or Tool(name)
    if live.may_write():
        if live.marked:
            return "the server marks it deterministic, but also says that it writes"
        return "the server does not mark it read-only or deterministic"
    if name in baseline.tools and baseline.tool(name).may_write():
        return "the server did not mark it read-only when it was recorded"
    if live.may_write(revoked=name in baseline.revoked):
        return "its deterministic mark was revoked, as its recorded answers varied"
    return None
