"""The state of a session, and the fold that builds it.

`apply` is the only thing that changes the state, and it sees only stored events. So the state
holds no secret, and folding a log gives the state that the live proxy had.
"""

from typing import Any

from msgspec import Struct, field

from recorder.core.catalog import Catalog
from recorder.core.counts import MAX_SCOPES, Counts
from recorder.core.events import Event, Exit, Head, Side, Start
from recorder.core.loops import Step, Trail
from recorder.core.pairing import Pending, Request
from recorder.core.recent import remember
from recorder.policy import matches
from recorder.protocol import wire
from recorder.protocol.keys import CallKey, call_key, is_plain_call, key_of
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json, Message, as_object

MAX_CANCELLED = 1024

OTHER: dict[str, Side] = {"client": "server", "server": "client"}


class State(Struct):
    start: Start
    counts: Counts
    seq: int = 0
    """The number of the next event."""
    pending: Pending = field(default_factory=Pending)
    cancelled: dict[int, Request] = {}
    catalog: Catalog = field(default_factory=Catalog)
    headers: dict[int | None, dict[str, str]] = {}
    """The request headers of each open HTTP exchange."""
    revision: str | None = None
    capabilities: Json = {}
    """The revision and the client's capabilities, where a handshake has settled them."""
    listeners: dict[int, Any] = {}
    """The id of each open `subscriptions/listen` request that wants tool changes, by `seq`."""
    trails: dict[str | None, Trail] = {}
    """Each conversation's last calls, kept only for `--warn-loops`."""
    gone: str | None = None
    """Why the server can answer nothing more."""

    @classmethod
    def initial(cls, start: Start) -> "State":
        return cls(start, Counts(start.policy.repeats))

    def tool(self, name: str) -> Tool:
        """What is known of a tool: nothing good, if it is not listed."""
        return self.catalog.tools.get(name) or Tool(name)

    def is_trusted(self, tool: Tool) -> bool:
        """Whether the server or the user calls the tool deterministic."""
        globs = self.start.policy.repeats.deterministic
        return tool.marked or (bool(globs) and matches(tool.name, globs))

    def is_claimed(self, tool: Tool) -> bool:
        """Whether the server, the user or earlier sessions do."""
        return self.is_trusted(tool) or (tool.read_only and tool.name in self.start.learned)

    def is_deterministic(self, tool: Tool) -> bool:
        return self.is_claimed(tool) and tool.name not in self.counts.revoked

    def may_write(self, name: str) -> bool:
        return self.tool(name).may_write(revoked=name in self.counts.revoked)

    def question(self, name: str, call: Message) -> CallKey | None:
        """What a call asks, if it counts. One to an unlisted tool does: the mark may yet come."""
        listed = self.catalog.tools.get(name)
        if (listed and not self.is_claimed(listed)) or name in self.counts.revoked:
            return None
        policy = self.start.policy
        if not (policy.repeats.notes and is_plain_call(call)) or name in policy.own_tools:
            return None
        return key_of(call, name, self.tool(name).required)

    def is_anonymous(self, call: Event) -> bool:
        """Whether a call could be anyone's: stateless HTTP, with no conversation id."""
        return self.is_stateless(call) and not call.conversation_id

    def is_stateless(self, call: Event) -> bool:
        headers = self.headers.get(call.exchange)
        shared = self.start.shared or (headers is not None and "mcp-session-id" not in headers)
        return shared and not self.start.policy.repeats.single_client

    def step(self, request: Request, answer: Message, noted: bool = False) -> tuple[Trail, Step]:
        """An answered call as the next step of its conversation's trail, not yet added."""
        trail = self.trails.get(request.conversation) or Trail()
        name, arguments = request.tool or "", request.arguments
        asks = call_key(name, arguments, self.tool(name).required).loose
        may_write = self.may_write(name)
        return trail, trail.step(request.seq, name, asks, arguments, answer, may_write, noted)


def apply(state: State, event: Event) -> None:
    state.seq = event.seq + 1
    kind = event.kind
    if kind == "message":
        message = event.message
        if message.kind == "response":
            _response(state, event, message)
        elif message.kind == "request":
            _request(state, event, message)
        else:
            _notification(state, event, message)
    elif kind == "http" and event.source == "client":
        state.headers[event.exchange] = Head.of(event).headers
    elif kind == "closed":
        state.headers.pop(event.exchange, None)
        for request in abandoned(state, event.exchange):
            _cancel(state, request)
    elif kind == "decision" and event.tool and event.action == "revoke":
        state.counts.revoked.add(event.tool)
    elif kind == "noise" and event.target == "server" and event.body.strip():
        state.counts.writes += 1  # the server may be able to read what we cannot
    elif kind in ("timeout", "failure", "exit"):
        for request in failed(state, event):
            _cancel(state, request)
        if kind == "exit":
            state.gone = exit_reason(event)


def abandoned(state: State, exchange: int | None) -> list[Request]:
    """The client's requests that lose their way back when an exchange closes."""
    pending = state.pending.by_seq.values()
    return [r for r in pending if r.exchange == exchange and r.source == "client"]


def failed(state: State, event: Event) -> list[Request]:
    """The requests that a timeout, a failure or the server's exit leaves without an answer."""
    if event.request is not None:
        request = state.pending.by_seq.get(event.request)
        return [request] if request else []
    owed = (r for r in state.pending.by_seq.values() if r.answerer == "server")
    return [r for r in owed if r.sent or event.kind == "exit"]


def exit_reason(event: Event) -> str:
    return f"The server exited with status {Exit.of(event).status} before it answered."


def _request(state: State, event: Event, message: Message) -> None:
    request = None if event.request is None else state.pending.by_seq.get(event.request)
    if request is None or request.id != message.id:  # else a rule passes on a client's request
        request = _open(state, event, message)
    if event.target:
        request.sent = True
        if request.tool is not None:
            state.counts.sent(request, state.may_write(request.tool))


def _open(state: State, event: Event, message: Message) -> Request:
    answerer = event.target or OTHER[event.source]
    method, tool = event.method, event.tool
    request = Request(
        event.seq,
        event.source,
        answerer,
        message.id,
        method,
        event.exchange,
        tool,
        event.conversation_id,
    )
    state.pending.add(request)
    if request.doubtful:  # the id is in use again, so its cancelled owner gets no more answers
        for other in list(state.cancelled.values()):
            if (other.answerer, other.id, other.exchange) == (answerer, request.id, event.exchange):
                _close(state, other)
    if method == "tools/list":
        request.cursor = wire.typed_id(message.params.get("cursor"))
    elif event.source != "client":
        pass
    elif tool is not None:
        request.question = state.question(tool, message)
        state.counts.asked(request)
        if state.start.policy.repeats.warn_loops:
            request.arguments = message.arguments
    elif method == "initialize":
        state.capabilities = as_object(message.params.get("capabilities"))
        state.counts.restart()
    elif method == "subscriptions/listen":
        wanted = as_object(message.params.get("notifications"))
        if wanted.get("toolsListChanged"):
            state.listeners[event.seq] = message.id
    return request


def _response(state: State, event: Event, message: Message) -> None:
    request = None if event.request is None else state.pending.by_seq.get(event.request)
    if request is None:
        return
    if event.source != "proxy":
        request.sent = False
        if request.exchange != event.exchange:
            state.pending.doubt_namesakes(request)
        if event.source == "server":
            _server_answered(state, event, request, message)
        elif request.method == "roots/list":
            state.counts.writes += 1  # the server may now look elsewhere
    if request.arguments is not None and message.final:
        trail, step = state.step(request, message, event.outcome == "noted")
        trail.add(step)
        remember(state.trails, request.conversation, trail, MAX_SCOPES)
        request.arguments = None  # a rule's version of the server's answer is no second step
    if event.target == "client" and request.question:
        state.counts.received(request, request.question, event.outcome == "noted", event.at)
    if event.target or request.source == "proxy" or request.cancelled:
        _close(state, request)


def _server_answered(state: State, event: Event, request: Request, answer: Message) -> None:
    if request.tool is not None:
        if state.counts.writing:
            is_task = not answer.final and answer.result().get("resultType") != "input_required"
            state.counts.finished(request, is_task)
        if request.question and is_sure(state, request, answer, event.exchange):
            state.counts.answered(request, request.question, answer)
            if "structuredContent" in as_object(answer.read().get("result")):
                state.counts.structured.add(request.tool)
    elif answer.failed:
        pass
    elif request.method == "tools/list":
        if state.catalog.read_page(answer.result(), request.cursor):
            state.counts.restart()
    elif request.method == "initialize":
        state.revision = str(answer.result().get("protocolVersion"))


def is_sure(state: State, request: Request, answer: Message, exchange: int | None) -> bool:
    """Whether this is a whole, good answer that certainly belongs to the request."""
    return answer.final and not answer.failed and not state.pending.is_ambiguous(request, exchange)


def _notification(state: State, event: Event, message: Message) -> None:
    if message.method == "notifications/cancelled" and event.source != "proxy":
        if event.request is not None and event.request in state.pending.by_seq:
            _cancel(state, state.pending.by_seq[event.request])
        elif event.source == "client":
            state.counts.cancelled_late(wire.typed_id(message.params.get("requestId")))
    elif message.method == "notifications/tools/list_changed":
        state.catalog.current &= event.source != "server"
        state.counts.restart()
    elif message.method in ("tools/call", "notifications/roots/list_changed"):
        state.counts.writes += 1  # some servers run a call with no id; new roots change answers


def _cancel(state: State, request: Request) -> None:
    request.cancelled = True
    state.listeners.pop(request.seq, None)
    if oldest := remember(state.cancelled, request.seq, request, MAX_CANCELLED):
        _close(state, oldest)


def _close(state: State, request: Request) -> None:
    state.pending.remove(request)
    if state.cancelled or state.listeners or state.counts.writing:
        state.cancelled.pop(request.seq, None)
        state.listeners.pop(request.seq, None)
        state.counts.finished(request)
