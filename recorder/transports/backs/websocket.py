"""Carry one client's messages to a server at a WebSocket URL."""

import asyncio
import contextlib
from collections.abc import AsyncIterable, Mapping
from typing import Literal
from urllib.parse import urlsplit

from websockets import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.asyncio import client
from websockets.asyncio.connection import Connection as Socket

from recorder.core.events import Event
from recorder.protocol import wire
from recorder.transports import ServerError
from recorder.transports.backs.posting import why_refused
from recorder.transports.backs.process import GRACE_SECONDS
from recorder.transports.backs.remote import FinishedError, Reporter
from recorder.transports.backs.tls import tls_context
from recorder.transports.framing.exchanges import Reply
from recorder.transports.framing.headers import folded
from recorder.transports.framing.websocket import MCP, OPTIONS, send_text
from recorder.transports.fronts.listening import is_loopback


class _ConnectWithoutRedirects(client.connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        """Follow none: the library would take headers that it does not know as secrets along."""
        return exc


async def connect(
    url: str, headers: Mapping[str, str], outgoing: AsyncIterable[Event], reporter: Reporter
) -> None:
    try:
        peer = await _dial(url, headers)
    except ServerError:
        await anext(aiter(outgoing), None)  # so that the first request is told the cause
        raise
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_read(peer, reporter))
            async for event in outgoing:
                with contextlib.suppress(ConnectionClosed):  # the reader reports it
                    await send_text(peer, event.body)
            raise FinishedError
    finally:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(peer.close(), GRACE_SECONDS)


async def _dial(url: str, headers: Mapping[str, str]) -> Socket:
    host = urlsplit(url).hostname or ""
    proxy: Literal[True] | None = None if is_loopback(host) else True
    options = dict(OPTIONS)
    if url.lower().startswith("wss"):
        options["ssl"] = tls_context()
    try:
        return await _ConnectWithoutRedirects(
            url, subprotocols=[MCP], additional_headers=headers, proxy=proxy, **options
        )
    except InvalidStatus as error:
        response = error.response
        fields = folded(response.headers.raw_items())
        reply = Reply(response.status_code, fields, bytes(response.body))
        raise ServerError(why_refused(reply)) from error
    except (OSError, WebSocketException) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise ServerError(f"Cannot reach the server at {host}: {cause}.") from error


async def _read(peer: Socket, reporter: Reporter) -> None:
    try:
        while True:
            await reporter.message(wire.parse(await peer.recv(decode=False)))
    except ConnectionClosed as closed:
        raise ServerError(f"The connection to the server has closed ({closed}).") from closed
