"""Which recorded requests may run again."""

from recorder.protocol.revisions import HANDSHAKES, SUBSCRIBING, TASK_WRITES
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json
from replay.compare.steps import Normalised

_READS = frozenset(
    {
        *(*HANDSHAKES, *SUBSCRIBING, "logging/setLevel", "completion/complete"),
        *("tools/list", "prompts/list", "prompts/get", "tasks/list", "tasks/get", "tasks/result"),
        *("resources/list", "resources/templates/list", "resources/read"),
    }
)


def is_marked_safe(entry: Json | None) -> bool:
    """Whether a server's listing calls this tool read-only or deterministic."""
    return entry is not None and ((tool := Tool.of(entry)).read_only or tool.marked)


def is_harmless(recorded: Normalised) -> bool:
    """For requests other than tool calls. A task may be changed only if this run started it."""
    method, task = recorded.step.method, recorded.step.params.get("taskId")
    return method in _READS or (method in TASK_WRITES and recorded.request.get("taskId") != task)
