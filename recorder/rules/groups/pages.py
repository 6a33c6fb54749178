"""Answer a listing in one page, since which tools are shown depends on all of them."""

from recorder.core.flows import Call, Flow, Proceed, rewrite
from recorder.core.rule import Rule
from recorder.protocol.methods import LIST_TOOLS
from recorder.protocol.wire import as_list
from recorder.rules.server import Unanswered, list_tools

NAME = "pages"


def _join_pages(proceed: Proceed, call: Call) -> Flow:
    call.asks_later = True
    answer = yield from proceed(call)
    result = answer.result()
    cursor = result.pop("nextCursor", None)
    if cursor is None:
        return answer
    try:
        rest = yield from list_tools(call, NAME, {"cursor": cursor})
    except Unanswered:
        return answer  # the client can ask for the other pages itself
    result["tools"] = as_list(result.get("tools")) + rest
    return rewrite(answer, {"result": result}, NAME, "joined the pages")


RULE = Rule(
    name=NAME, is_on=lambda policy: policy.tools.mode != "full", steps={LIST_TOOLS: _join_pages}
)
