"""Streamable HTTP without the network: a request's head and body in, a reply out.

A server at a URL, a bridge to any other back, the mock and the proxy itself all have this form.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Protocol, Self

from msgspec import Struct

from recorder.core.events import Head
from recorder.protocol import wire
from recorder.transports.framing.frames import Frame

JSON = {"content-type": "application/json"}
EVENT_STREAM = {"content-type": "text/event-stream", "cache-control": "no-cache, no-transform"}
POSTING = JSON | {"accept": "application/json, text/event-stream"}
SESSION_ID = "mcp-session-id"
CHALLENGE = "www-authenticate"


class Reply(Struct):
    """Use it in a `with` block. Leaving that hangs up."""

    status: int
    headers: dict[str, str] = {}
    """Names are lower case."""
    body: bytes = b""
    stream: AsyncIterator[Frame] | None = None
    """In place of a body, for `text/event-stream`."""
    hang_up: Callable[[], object] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.hang_up:
            self.hang_up()


Send = Callable[[dict[str, str]], Awaitable[Reply]]
"""Makes a request, with these headers."""


class HttpServer(Protocol):
    async def exchange(self, head: Head, body: bytes) -> Reply:
        """One request. Cancelling it hangs up. It and the stream may raise ServerError."""


class OlderTransportError(Exception):
    """The server speaks HTTP+SSE. Whoever catches this owns the stream that showed it."""

    def __init__(
        self, endpoint: str, stream: AsyncIterator[Frame], close: Callable[[], None]
    ) -> None:
        self.endpoint, self.stream, self.close = endpoint, stream, close


def refusal(status: int, text: str, rpc_id: object = None) -> Reply:
    return Reply(status, JSON, wire.error(rpc_id, wire.INVALID_REQUEST, text))
