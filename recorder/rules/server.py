"""The requests that rules make of the server on their own account."""

import re
from typing import Any

from recorder.core.flows import Ask, Call, Work
from recorder.policy import ReadTool
from recorder.protocol import wire
from recorder.protocol.methods import CALL_TOOL, LIST_TOOLS
from recorder.protocol.paging import EndlessListing, Paging
from recorder.protocol.wire import CAPABILITIES_KEY, Json, as_list, as_object

TIMEOUT_SECONDS = 30


class Unanswered(Exception):
    """The server gave no usable answer. The text says why."""

    def __init__(self, why: str, result: Json | None = None) -> None:
        super().__init__(why)
        self.result = result


def ask(call: Call, method: str, params: Json, rule: str, reason: str) -> Work[Json]:
    """The result of a request made in the revision, and with the `_meta`, of the client's call."""
    meta = {key: value for key, value in call.message.meta.items() if key != "progressToken"}
    if call.message.modern:
        meta[CAPABILITIES_KEY] = {}  # the proxy can give the server no input
    params = params | {"_meta": meta} if meta else params
    answer = yield Ask("server", method, params, rule, reason, TIMEOUT_SECONDS)
    if answer is None:
        raise Unanswered(f"the server did not answer within {TIMEOUT_SECONDS} s")
    if not answer.final:
        raise Unanswered("the server asked for more input")
    result: Json = answer.result()
    if answer.failed:
        error = as_object(answer.document().get("error")).get("message")
        raise Unanswered(" ".join(wire.texts(result)) or str(error or "the server gave an error"))
    return result


def call_tool(call: Call, tool: str, arguments: Json, rule: str, reason: str) -> Work[Json]:
    return ask(call, CALL_TOOL, {"name": tool, "arguments": arguments}, rule, reason)


def read_file(call: Call, read: ReadTool, path: str, rule: str) -> Work[tuple[str, Json]]:
    """A file's text and the result that it came in, if the text can be written back unharmed."""
    result = yield from call_tool(call, read.tool, {read.path: path}, rule, f"reads {path}")
    texts = wire.texts(result)
    if len(texts) != 1 or len(as_list(result.get("content"))) != 1:
        raise Unanswered(f"{read.tool} did not answer with one text block", result)
    if found := re.search("[\0\ud800-\udfff\ufffd]", texts[0]):
        why = f"its text holds U+{ord(found[0]):04X}, so it may not be UTF-8 and could be damaged"
        raise Unanswered(why, result)
    return texts[0], result


def list_tools(call: Call, rule: str, start: Json | None = None) -> Work[list[Any]]:
    """The tools from the cursor in `start` on, or from the first page."""
    paging = Paging(start)
    try:
        for params in paging.requests():
            paging.add((yield from ask(call, LIST_TOOLS, params, rule, "lists the server's tools")))
    except EndlessListing as error:
        raise Unanswered(str(error)) from error
    return paging.tools


def update_catalog(call: Call, rule: str, tool: str | None) -> Work[None]:
    """Have the state know the server's tools, since a call can come before any listing."""
    catalog = call.state.catalog
    if not catalog.current or (tool is not None and tool not in catalog.tools):
        yield from list_tools(call, rule)
