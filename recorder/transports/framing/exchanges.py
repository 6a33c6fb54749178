"""Streamable HTTP without the network: a request's head and body in, a reply out.

A server at a URL, a bridge to any other back, the mock and the proxy itself all have this form.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct

from recorder.core.events import Head
from recorder.protocol import wire
from recorder.transports.framing.frames import Frame

JSON = {"content-type": "application/json"}
EVENT_STREAM = {"content-type": "text/event-stream", "cache-control": "no-cache, no-transform"}
POSTING = JSON | {"accept": "application/json, text/event-stream"}
SESSION_ID = "mcp-session-id"
CHALLENGE = "www-authenticate"


class Reply(Struct, gc=False):
    status: int
    headers: dict[str, str] = {}
    """Names are lower case."""
    body: bytes = b""
    stream: AsyncIterator[Frame] | None = None
    """In place of a body, for `text/event-stream`."""


Send = Callable[[dict[str, str]], Awaitable[Reply]]
"""Makes a request, with these headers."""


class HttpServer(Protocol):
    def exchange(self, head: Head, body: bytes) -> AbstractAsyncContextManager[Reply]:
        """One request. Leaving the block hangs up. It and the stream may raise ServerError."""


class OlderTransportError(Exception):
    """The server speaks HTTP+SSE. Whoever catches this owns the stream that showed it."""

    def __init__(
        self, endpoint: str, stream: AsyncIterator[Frame], close: Callable[[], None]
    ) -> None:
        self.endpoint, self.stream, self.close = endpoint, stream, close


def refusal(
    status: int, text: str, rpc_id: object = None, code: int = wire.INVALID_REQUEST
) -> Reply:
    return Reply(status, JSON, wire.error(rpc_id, code, text))
