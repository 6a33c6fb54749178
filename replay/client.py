"""The one MCP client: `replay verify` asks a live server with it, and `replay model` the mock.

While it waits for an answer, it answers the server's own requests. No wait is without a deadline.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Protocol

from msgspec import Struct

from recorder import __version__
from recorder.protocol import methods, wire
from recorder.protocol.paging import EndlessListing, Paging
from recorder.protocol.revisions import LEGACY
from recorder.protocol.wire import Json, Message, as_object

Clean = Callable[[Json], bool]
"""Whether a response is known to hold no secret, so that it need not be searched."""


class NoAnswer(Exception):
    """Its text says why, and is safe to print."""

    def __init__(self, why: str, request_id: int | None = None) -> None:
        """Without a `request_id`, it is true of every request that is open."""
        super().__init__(why)
        self.request_id = request_id


class ClientTransport(Protocol):
    def send(self, body: bytes, request_id: int = 0) -> None:
        """`request_id` is 0 for a message that is no request."""

    def receive(self, seconds: float) -> Message | None:
        """The server's next message, or None if none comes in time. May raise `NoAnswer`."""


class ServerRequest(Struct):
    """A request that the server made of the client."""

    method: str
    params: Json
    reply: Json | None = None
    """In a recording, the client's `result` or `error`."""


class SentRequest(Struct):
    id: int
    method: str
    sent_at: float
    outcome: Message | NoAnswer | None = None
    ended_at: float = 0


def decline(request: ServerRequest) -> Json:
    """The reply of a client that has nothing to offer. A ping is still answered."""
    if request.method == methods.PING:
        return {"result": {}}
    text = f"The recording has no reply to this {request.method}."
    return {"error": {"code": wire.METHOD_NOT_FOUND, "message": text}}


class Client:
    def __init__(
        self,
        transport: ClientTransport,
        timeout: float = math.inf,
        redact: Callable[[bytes], bytes] = bytes,
    ) -> None:
        """All that the client hands out has passed `redact`, unless it was found `Clean`."""
        self.timeout = timeout
        self.reply: Callable[[ServerRequest], Json] = decline
        self.needs_listing = True
        """The tools were never listed, or the server has since said that they changed."""
        self._transport, self._redact = transport, redact
        self._ids = itertools.count(1)
        self._open: dict[int, SentRequest] = {}

    def initialize(self, name: str = "replay", meta: Json | None = None) -> Json:
        """Open a legacy session, as a client with no capabilities."""
        info = {"name": name, "version": __version__}
        params: Json = {"protocolVersion": LEGACY[-1], "capabilities": {}, "clientInfo": info}
        if meta:
            params["_meta"] = meta
        return self.request(methods.INITIALIZE, params)

    def request(self, method: str, params: Json) -> Json:
        return self.response(self.send(method, params))

    def send(self, method: str, params: Json) -> SentRequest:
        request = SentRequest(next(self._ids), method, time.time())
        self._open[request.id] = request
        self._transport.send(wire.request(request.id, method, params), request.id)
        return request

    def response(self, request: SentRequest, is_clean: Clean | None = None) -> Json:
        """The whole response. Raises `NoAnswer`, after cancelling a request that timed out."""
        self.idle(self.timeout, until=lambda: request.outcome)
        if request.outcome is None:
            del self._open[request.id]
            if request.method != methods.INITIALIZE:
                self.notify(methods.CANCELLED, {"requestId": request.id})
            raise NoAnswer(f"no answer in {self.timeout:g} s; --timeout sets the limit")
        if isinstance(request.outcome, NoAnswer):
            raise request.outcome
        if is_clean and is_clean(request.outcome.read()):
            response = request.outcome.read()
        else:
            response = self._document(request.outcome)
        if request.method == methods.INITIALIZE and response.get("error") is None:
            self.notify(methods.INITIALIZED)
        return response

    def list_tools(self, params: Json, is_clean: Clean | None = None) -> Iterator[Json]:
        """The response for each page. Raises `NoAnswer`."""
        paging = Paging(params)
        try:
            for page_params in paging.requests():
                response = self.response(self.send(methods.LIST_TOOLS, page_params), is_clean)
                if not paging.pages:
                    self.needs_listing = False
                paging.add(as_object(response.get("result")))
                yield response
        except EndlessListing as error:
            raise NoAnswer(str(error)) from None

    def notify(self, method: str, params: Json | None = None) -> None:
        self._transport.send(wire.notification(method, params or {}))

    def idle(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """Take the server's messages for a while. Raises `NoAnswer` if that ends no request."""
        deadline = time.monotonic() + seconds
        while not until() and (left := deadline - time.monotonic()) > 0:
            try:
                if (message := self._transport.receive(left)) is None:
                    return
                self._take(message)
            except NoAnswer as error:
                if not (error.request_id or self._open):
                    raise
                for request_id in [error.request_id] if error.request_id else [*self._open]:
                    self._end(request_id, error)

    def _document(self, message: Message) -> Json:
        try:
            return as_object(wire.load(self._redact(message.raw)))
        except ValueError as error:
            raise NoAnswer(f"the server sent {error}") from error

    def _take(self, message: Message) -> None:
        if message.kind == "response":  # one with no id is for a request that could not be read
            self._end(max(self._open, default=0) if message.id is None else message.id, message)
        elif message.kind == "request":
            params = as_object(self._document(message).get("params"))
            reply = self.reply(ServerRequest(message.method or "", params))
            rpc_id = message.document()["id"]
            self._transport.send(wire.dump({"jsonrpc": "2.0", "id": rpc_id, **reply}))
        elif message.method == methods.TOOLS_CHANGED:
            self.needs_listing = True

    def _end(self, request_id: int, outcome: Message | NoAnswer) -> None:
        if request := self._open.pop(request_id, None):
            request.outcome, request.ended_at = outcome, time.time()
