"""The one MCP client: `replay verify` asks a live server with it, and `replay model` the mock.

It sends one request at a time, and meanwhile answers the server's own. No wait is without a
deadline.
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


class NoAnswer(Exception):
    """Its text says why, and is safe to print."""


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
        """All that the client hands out has passed `redact`."""
        self.timeout = timeout
        self.reply: Callable[[ServerRequest], Json] = decline
        self.needs_listing = True
        """The tools were never listed, or the server has since said that they changed."""
        self._transport, self._redact = transport, redact
        self._ids = itertools.count(1)

    def initialize(self, name: str = "replay", meta: Json | None = None) -> Json:
        """Open a legacy session, as a client with no capabilities."""
        info = {"name": name, "version": __version__}
        params: Json = {"protocolVersion": LEGACY[-1], "capabilities": {}, "clientInfo": info}
        if meta:
            params["_meta"] = meta
        return self.request(methods.INITIALIZE, params)

    def request(self, method: str, params: Json) -> Json:
        """The whole response. Raises `NoAnswer`, after cancelling a request that timed out."""
        rpc_id = next(self._ids)
        self._transport.send(wire.request(rpc_id, method, params), rpc_id)
        deadline = time.monotonic() + self.timeout
        while message := self._next(deadline):
            if message.kind == "response" and message.id in (rpc_id, None):
                response = self._document(message)
                if method == methods.INITIALIZE and response.get("error") is None:
                    self.notify(methods.INITIALIZED)
                return response
        if method != methods.INITIALIZE:
            self.notify(methods.CANCELLED, {"requestId": rpc_id})
        raise NoAnswer(f"no answer in {self.timeout:g} s; --timeout sets the limit")

    def list_tools(self, params: Json) -> Iterator[Json]:
        """The response for each page. Raises `NoAnswer`."""
        paging = Paging(params)
        try:
            for page_params in paging.requests():
                response = self.request(methods.LIST_TOOLS, page_params)
                if not paging.pages:
                    self.needs_listing = False
                paging.add(as_object(response.get("result")))
                yield response
        except EndlessListing as error:
            raise NoAnswer(str(error)) from None

    def notify(self, method: str, params: Json | None = None) -> None:
        self._transport.send(wire.notification(method, params or {}))

    def idle(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        """Answer the server's requests for a while."""
        deadline = time.monotonic() + seconds
        while not until() and self._next(deadline):
            pass

    def _document(self, message: Message) -> Json:
        try:
            return as_object(wire.load(self._redact(message.raw)))
        except ValueError as error:
            raise NoAnswer(f"the server sent {error}") from error

    def _next(self, deadline: float) -> Message | None:
        """The next message, which has been dealt with unless it is a response."""
        left = deadline - time.monotonic()
        message = self._transport.receive(left) if left > 0 else None
        if message is None:
            return None
        if message.kind == "request":
            params = as_object(self._document(message).get("params"))
            reply = self.reply(ServerRequest(message.method or "", params))
            rpc_id = message.document()["id"]
            self._transport.send(wire.dump({"jsonrpc": "2.0", "id": rpc_id, **reply}))
        self.needs_listing |= message.method == methods.TOOLS_CHANGED
        return message
