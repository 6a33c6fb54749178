"""Put an `HttpServer` on the network. Nothing is read from a client that is not let in."""

import asyncio
import contextlib
import functools
import logging
import socket
from collections.abc import AsyncIterator

from aiohttp import web
from aiohttp.http import HttpProcessingError

from recorder.core.events import Head
from recorder.protocol import wire
from recorder.transports.backs.client import MAX_HEADER_BYTES
from recorder.transports.framing.exchanges import SESSION_ID, HttpServer, Reply, refusal
from recorder.transports.framing.headers import VERSION, Headers, folded
from recorder.transports.framing.lines import too_long
from recorder.transports.fronts.listening import BACKLOG, Listen

_IDLE_CONNECTION_SECONDS = 600.0
_GOODBYE_SECONDS = 0.25


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A client's malformed request gets a 400, and is worth no traceback."""
    error = record.exc_info and record.exc_info[1]
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError | ConnectionError)


_LOGGER = logging.getLogger(__name__)
_LOGGER.addFilter(_is_our_fault)


@contextlib.asynccontextmanager
async def front(sock: socket.socket, listen: Listen, server: HttpServer) -> AsyncIterator[None]:
    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        headers = folded(request.headers.items())
        path = request.path
        if listen.transport == "sse" and request.method == "POST":
            mount, _, session_id = path.rpartition("/")
            if mount == listen.path:
                path, headers[SESSION_ID] = mount, session_id
        objection = listen.objection(path, headers)
        is_foreign = objection and objection[0] in (403, 421)
        cors = _cors(headers) if "origin" in headers and not is_foreign else {}
        if "access-control-allow-methods" in cors and request.method == "OPTIONS":
            return _whole(Reply(204), cors)  # a preflight never has the token
        if objection:
            return _whole(refusal(*objection), cors)
        if listen.token:
            del headers["authorization"]  # it was for us, not for the server
        try:
            body = await _read(request)
        except web.HTTPRequestEntityTooLarge:
            return _whole(refusal(413, too_long("client")), cors)
        except web.RequestPayloadError:
            response = _whole(refusal(400, "The body is not encoded as its headers say."), cors)
            response.force_close()  # aiohttp hangs up anyway, and the client must not send more
            return response
        with await server.exchange(Head(headers, request.method), body) as reply:
            return await _write(request, reply, cors)

    loop = asyncio.get_running_loop()
    web_server = web.Server(
        handle,
        request_factory=functools.partial(
            web.BaseRequest, loop=loop, client_max_size=wire.MAX_MESSAGE_BYTES
        ),
        handler_cancellation=True,
        access_log=None,
        logger=_LOGGER,
        keepalive_timeout=_IDLE_CONNECTION_SECONDS,
        max_field_size=MAX_HEADER_BYTES,
    )
    listening = await loop.create_server(web_server, sock=sock, backlog=BACKLOG)
    try:
        yield
    finally:
        listening.close()
        web_server.pre_shutdown()
        await web_server.shutdown(_GOODBYE_SECONDS)


async def _read(request: web.BaseRequest) -> bytes:
    if (length := request.content_length or 0) > wire.MAX_MESSAGE_BYTES:
        raise web.HTTPRequestEntityTooLarge(wire.MAX_MESSAGE_BYTES, length)
    if request.content.is_eof():  # it came with its head, as nearly all do
        return request.content.read_nowait()
    if request.headers.get("expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    return await request.read()


def _cors(headers: Headers) -> Headers:
    """What lets a page of an allowed origin, such as the Inspector, use the proxy."""
    cors = {
        "access-control-allow-origin": headers["origin"],
        "access-control-expose-headers": f"{SESSION_ID}, {VERSION}",
        "vary": "origin",
    }
    if "access-control-request-method" in headers:
        cors["access-control-allow-methods"] = "GET, POST, DELETE"
        cors["access-control-allow-headers"] = headers.get("access-control-request-headers", "")
    return cors


def _fields(reply: Reply, cors: Headers) -> list[tuple[str, str]]:
    """Cookies were folded into one value, a line each."""
    headers = reply.headers | cors
    return [(name, line) for name, value in headers.items() for line in value.split("\n")]


def _whole(reply: Reply, cors: Headers) -> web.Response:
    return web.Response(body=reply.body, status=reply.status, headers=_fields(reply, cors))


async def _write(request: web.BaseRequest, reply: Reply, cors: Headers) -> web.StreamResponse:
    if reply.stream:
        response = web.StreamResponse(status=reply.status, headers=_fields(reply, cors))
    else:
        response = _whole(reply, cors)
    with contextlib.suppress(ConnectionError):
        await response.prepare(request)
        if reply.stream:
            async for frame in reply.stream:
                await response.write(frame.encode())
        await response.write_eof()
    return response
