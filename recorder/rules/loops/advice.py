"""Which tools a stuck model is pointed at. Never one that may write, or that it was not offered."""

from collections.abc import Container

from recorder.core.flows import Call
from recorder.protocol.tools import Tool
from recorder.rules.loops import wording

MAX_TOOLS = 3


def advised(call: Call, text: str, ignored: int, in_loop: Container[str] = ()) -> str:
    """A note or a warning, followed by what to do next unless the policy has no advice."""
    if not call.policy.repeats.advice:
        return text
    return f"{text} {wording.advice(_other_tools(call, in_loop), ignored)}"


def _other_tools(call: Call, in_loop: Container[str]) -> list[str]:
    state, given = call.state, call.event.message.logged.arguments.keys()

    def is_safe(tool: Tool) -> bool:
        is_other = tool.name != call.event.tool and tool.name not in in_loop
        is_offered = tool.is_for_model and state.catalog.is_offered(tool.name)
        return is_other and is_offered and not state.may_write(tool.name)

    def distance(tool: Tool) -> tuple[int, bool]:
        """A tool that takes what the model already has is the easiest next step."""
        return len(tool.required - given), tool.required.isdisjoint(given)

    nearest = sorted(filter(is_safe, state.catalog.tools.values()), key=distance)
    return [tool.name[: wording.LONGEST_NAME] for tool in nearest[:MAX_TOOLS]]
