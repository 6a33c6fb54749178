"""Which tools a stuck model is pointed at. Never one that may write, or that it was not offered."""

import re
from collections.abc import Container

from recorder.core.flows import Call
from recorder.protocol.answers import Nature
from recorder.protocol.tools import Tool
from recorder.rules.loops import wording

MAX_TOOLS = 3
MAX_SURVEYS = 2
_SURVEYS = re.compile(r"(?<![a-z])(?:list|search|find)(?![a-z])|(?:List|Search|Find)(?![a-z])")
"""Tools that show what there is. This only chooses among those that are safe."""


def advised(
    call: Call, text: str, ignored: int, in_loop: Container[str] = (), nature: Nature = "data"
) -> str:
    """A note or a warning, followed by what to do next unless the policy has no advice."""
    if not call.policy.repeats.advice:
        return text
    tools, own = _other_tools(call, in_loop), call.event.tool or ""
    has_missed = nature in ("failure", "nothing") and bool(call.event.message.logged.arguments)
    surveys = [name for name in tools if _SURVEYS.search(name)]
    if has_missed and surveys and not call.state.may_write(own):
        return f"{text} {wording.way_back(surveys[:MAX_SURVEYS], own, ignored)}"
    return f"{text} {wording.advice(tools, ignored)}"


def _other_tools(call: Call, in_loop: Container[str]) -> list[str]:
    state, given = call.state, call.event.message.logged.arguments.keys()

    def is_safe(tool: Tool) -> bool:
        is_other = tool.name != call.event.tool and tool.name not in in_loop
        is_offered = tool.is_for_model and state.catalog.is_offered(tool.name)
        return is_other and is_offered and not state.may_write(tool.name)

    def distance(tool: Tool) -> tuple[bool, int, bool]:
        """A stuck model mostly lacks the right name for something, which another way to read
        it would not give. Then the easiest comes first: no new argument, or none at all."""
        is_survey = bool(_SURVEYS.search(tool.name))
        return not is_survey, len(tool.required - given), bool(tool.required)

    nearest = sorted(filter(is_safe, state.catalog.tools.values()), key=distance)
    return [tool.name[: wording.LONGEST_NAME] for tool in nearest[:MAX_TOOLS]]
