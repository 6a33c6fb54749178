"""MCP over WebSocket: one message a frame, subprotocol `mcp`."""

import logging
from typing import Any

from websockets import Subprotocol
from websockets.asyncio.connection import Connection as Socket

from recorder.protocol import wire

MCP = Subprotocol("mcp")
_QUIET = logging.Logger("websocket", logging.CRITICAL)  # a client's bad handshake is not our error
OPTIONS: dict[str, Any] = {
    "max_size": wire.MAX_MESSAGE_BYTES,
    "max_queue": 1,
    "compression": None,
    "ping_timeout": None,  # a peer that is being slowed down cannot answer in time
    "close_timeout": 1.0,
    "logger": _QUIET,
}


async def send_text(peer: Socket, body: bytes) -> None:
    """A text frame that is not UTF-8 would end the connection."""
    await peer.send(body if body.isascii() else body.decode(errors="replace"), text=True)
