"""The requests that rules make of the server on their own account."""

from recorder.core.flows import Ask, Call, Flow, Proceed, Work, rewrite
from recorder.core.state import State
from recorder.policy import ReadTool
from recorder.protocol import wire
from recorder.protocol.wire import CAPABILITIES_KEY, Json, as_list, as_object

TIMEOUT_SECONDS = 30
MAX_PAGES = 1000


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
    return ask(call, "tools/call", {"name": tool, "arguments": arguments}, rule, reason)


def read_file(call: Call, read: ReadTool, path: str, rule: str) -> Work[str]:
    """A file's text, if the read tool gave it in a form that can be written back unharmed."""
    result = yield from call_tool(call, read.tool, {read.path: path}, rule, f"reads {path}")
    texts = wire.texts(result)
    if len(texts) != 1 or len(as_list(result.get("content"))) != 1:
        raise Unanswered(f"{read.tool} did not answer with one text block", result)
    if "\ufffd" in texts[0]:
        raise Unanswered(
            "its text holds U+FFFD, so it may not be UTF-8 and could be damaged", result
        )
    return texts[0]


def _pages(call: Call, cursor: object, rule: str) -> Work[list[object]]:
    """The tools from a cursor on, or from the first page."""
    tools: list[object] = []
    for _ in range(MAX_PAGES):
        params = {} if cursor is None else {"cursor": cursor}
        result = yield from ask(call, "tools/list", params, rule, "lists the server's tools")
        tools += as_list(result.get("tools"))
        if (cursor := result.get("nextCursor")) is None:
            return tools
    raise Unanswered(f"the listing has more than {MAX_PAGES} pages")


def update_catalog(state: State, call: Call, rule: str, tool: str | None) -> Work[None]:
    """Have the state know the server's tools, since a call can come before any listing."""
    if not state.catalog.current or (tool is not None and tool not in state.catalog.tools):
        yield from _pages(call, None, rule)


def join_pages(proceed: Proceed, call: Call) -> Flow:
    """Answer a listing in one page: which tools are shown depends on all of them."""
    answer = yield from proceed(call)
    result = answer.result()
    if (cursor := result.pop("nextCursor", None)) is None:
        return answer
    try:
        result["tools"] = as_list(result.get("tools")) + (yield from _pages(call, cursor, "groups"))
    except Unanswered:
        return answer  # the client can ask for the other pages itself
    return rewrite(answer, {"result": result}, "groups", "joined the pages")
