"""Repeat a call that an HTTP server refused for want of an `Mcp-Param-*` header.

Only a tool's listing says which headers it wants, and a client that is not on HTTP need not ask
for one. The back learns them from any listing that passes. The server refuses before it runs the
tool, so the specification lets the call be sent again.
"""

from recorder.core.flows import Call, Flow, Proceed
from recorder.core.rule import Rule
from recorder.protocol import wire
from recorder.protocol.methods import CALL_TOOL
from recorder.rules.server import Unanswered, list_tools

NAME = "headers"


def _call(proceed: Proceed, call: Call) -> Flow:
    start = call.state.start
    makes_headers = start.url and start.url.lower().startswith("http") and start.transport != "http"
    if makes_headers and call.message.modern and call.event.tool not in call.state.catalog.tools:
        return _repeat_if_refused(proceed, call)
    return proceed(call)


def _repeat_if_refused(proceed: Proceed, call: Call) -> Flow:
    call.asks_later = True
    answer = yield from proceed(call)
    if not answer.failed or wire.error_code(answer) != wire.HEADER_MISMATCH:
        return answer
    try:
        yield from list_tools(call, NAME)
    except Unanswered:
        return answer
    return (yield from proceed(call))


RULE = Rule(name=NAME, is_on=lambda policy: True, steps={CALL_TOOL: _call})
