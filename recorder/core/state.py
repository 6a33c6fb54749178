"""The state of a session, and the fold that builds it.

`apply` is the only thing that changes the state, and it sees only stored events. So the state
holds no secret, and folding a log gives the state that the live proxy had.
"""

from collections.abc import Iterable
from typing import TypeVar

from msgspec import Struct, field

from recorder.core.catalog import Catalog
from recorder.core.events import Event, Exit, Head, Side, Start
from recorder.core.pairing import Pending, Request
from recorder.core.recent import remember
from recorder.core.routes import Routes
from recorder.policy import matches
from recorder.protocol import methods, wire
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json, Message, as_object

MAX_CANCELLED = 1024
"""How many cancelled requests wait for a late answer."""
SETTING_UP = frozenset(
    (methods.INITIALIZE, methods.SET_LOG_LEVEL, methods.SUBSCRIBE, methods.UNSUBSCRIBE)
)

OTHER: dict[str, Side] = {"client": "server", "server": "client"}


class Memory(Struct):
    """A rule's part of the state."""

    def apply(self, state: "State", event: Event, request: Request | None) -> None:
        """Take in an event that the rest of the state has just taken in.

        `request` is the one that the event opened or is about, though it may be closed by now.
        """


M = TypeVar("M", bound=Memory)


class State(Struct):
    start: Start
    memories: dict[type[Memory], Memory]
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
    renewed: int = 0
    """The `seq` of the proxy's last handshake, in place of a session that the server forgot."""
    routes: Routes | None = None
    """Set once all exchanges share one connection to the server."""
    setup: dict[tuple[str | None, bytes], Request] = {}
    """The client's requests that last as long as the session, by method and URI."""
    gone: str | None = None
    """Why the server can answer nothing more."""
    unread: tuple[Event, Request | None] | None = None
    """The last event, until the memories have taken it in. Its message need not wait for that."""

    @classmethod
    def initial(cls, start: Start, memories: Iterable[type[Memory]] = ()) -> "State":
        catalog = Catalog(offered=set() if start.policy.filters else None)
        return cls(start, {kind: kind() for kind in memories}, catalog=catalog)

    def memory(self, kind: type[M]) -> M:
        if self.unread:
            self.catch_up()
        return self.memories[kind]  # type: ignore[return-value]

    def catch_up(self) -> None:
        if self.unread:
            (event, request), self.unread = self.unread, None
            for memory in self.memories.values():
                memory.apply(self, event, request)

    def tool(self, name: str) -> Tool:
        """An unlisted tool is assumed to be destructive."""
        return self.catalog.tools.get(name) or Tool(name)

    def is_claimed(self, tool: Tool) -> bool:
        """Whether the server, the user or earlier sessions call the tool deterministic."""
        if tool.marked or (tool.name in self.start.learned and tool.read_only):
            return True
        globs = self.start.policy.repeats.deterministic
        return bool(globs) and matches(tool.name, globs)

    def is_deterministic(self, tool: Tool) -> bool:
        return self.is_claimed(tool) and tool.name not in self.catalog.revoked

    def may_write(self, name: str) -> bool:
        return self.tool(name).may_write(revoked=name in self.catalog.revoked)

    def is_stateless(self, call: Event) -> bool:
        """Whether a request could be any client's, as those of stateless HTTP can."""
        headers = self.headers.get(call.exchange)
        shared = self.start.shared or (headers is not None and "mcp-session-id" not in headers)
        return shared and not self.start.policy.repeats.single_client


def apply(state: State, event: Event) -> None:
    state.catch_up()
    state.seq = event.seq + 1
    request = None if event.request is None else state.pending.by_seq.get(event.request)
    if event.kind != "message":
        _other(state, event)
    elif (message := event.message).kind == "response":
        if request:
            _response(state, event, message, request)
    elif message.kind == "request":
        if request is None or event.action != "forwarded":
            request = _open(state, event, message)
        if event.target:
            request.sent = True
    else:
        _notification(state, event, message, request)
    if state.routes:
        state.routes.apply(state.pending, event)
    state.unread = event, request


def is_sure(state: State, request: Request, answer: Message, exchange: int | None) -> bool:
    """Whether this is a whole, good answer that certainly belongs to the request."""
    return answer.final and not answer.failed and not state.pending.is_ambiguous(request, exchange)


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


def _open(state: State, event: Event, message: Message) -> Request:
    answerer = event.target or OTHER[event.source]
    request = Request(
        event,
        event.seq,
        event.source,
        answerer,
        message.id,
        event.method,
        event.exchange,
        event.tool,
    )
    state.pending.add(request)
    if request.doubtful:  # the id is in use again, so its cancelled owner gets no more answers
        for other in list(state.cancelled.values()):
            if (other.answerer, other.id, other.exchange) == (answerer, request.id, event.exchange):
                _close(state, other)
    if event.method in SETTING_UP and event.source == "client":
        _set_up(state, request)
    elif event.method == methods.INITIALIZE and event.source == "proxy":
        state.renewed, state.catalog.current = event.seq, False  # it may have other tools now
    return request


def _set_up(state: State, request: Request) -> None:
    if request.method == methods.INITIALIZE:
        state.capabilities = as_object(request.params.get("capabilities"))
        state.catalog.changes += 1
        state.setup.clear()
    uri = wire.canonical(request.params.get("uri"))
    if request.method == methods.UNSUBSCRIBE:
        state.setup.pop((methods.SUBSCRIBE, uri), None)
    else:
        state.setup[request.method, uri] = request


def _response(state: State, event: Event, answer: Message, request: Request) -> None:
    if event.source != "proxy":
        request.sent, request.answer = False, event
        if request.exchange != event.exchange:
            state.pending.doubt_same_id(request)
    if event.source == "server" and request.tool is None and not answer.failed:
        if request.method == methods.LIST_TOOLS:
            cursor = wire.typed_id(request.params.get("cursor"))
            state.catalog.changes += state.catalog.read_page(answer.result(), cursor)
        elif request.method == methods.INITIALIZE:
            state.revision = str(answer.result().get("protocolVersion"))
    if event.outcome == "answered" and request.method == methods.LIST_TOOLS:
        state.catalog.read_offer(answer, request.params.get("cursor"))
    if event.target or request.source == "proxy" or request.cancelled:
        _close(state, request)


def _notification(state: State, event: Event, message: Message, request: Request | None) -> None:
    if message.method == methods.CANCELLED and event.source != "proxy" and request:
        _cancel(state, request)
    elif message.method == methods.TOOLS_CHANGED:
        state.catalog.current &= event.source != "server"
        state.catalog.changes += 1


def _other(state: State, event: Event) -> None:
    if event.kind == "http" and event.source == "client":
        state.headers[event.exchange] = Head.of(event).headers
    elif event.kind == "multiplexed":
        state.routes = Routes()
    elif event.kind == "closed":
        state.headers.pop(event.exchange, None)
        for request in abandoned(state, event.exchange):
            _cancel(state, request)
    elif event.kind in ("timeout", "failure", "exit"):
        for request in failed(state, event):
            _cancel(state, request)
        if event.kind == "exit":
            state.gone = exit_reason(event)
    elif event.action == "revoke" and event.tool:
        state.catalog.revoked.add(event.tool)


def _cancel(state: State, request: Request) -> None:
    request.cancelled = True
    if oldest := remember(state.cancelled, request.seq, request, MAX_CANCELLED):
        _close(state, oldest)


def _close(state: State, request: Request) -> None:
    state.pending.remove(request)
    if state.cancelled:
        state.cancelled.pop(request.seq, None)
