"""A server at an HTTP URL. Requests, and so credentials, go to that URL's origin and no other."""

import asyncio
import contextlib
import urllib.request
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from typing import Any

import aiohttp
from aiohttp import http_writer
from yarl import URL

from recorder.core.events import Head
from recorder.protocol import wire
from recorder.transports import ServerError
from recorder.transports.backs.tls import tls_context
from recorder.transports.framing.exchanges import OlderTransportError, Reply
from recorder.transports.framing.frames import Frame, Frames
from recorder.transports.framing.headers import Headers, folded, passed_on
from recorder.transports.framing.lines import too_long
from recorder.transports.fronts.listening import is_loopback
from recorder.transports.signin.authorizer import Authorizer

CONNECT_SECONDS = 30.0
MAX_HEADER_BYTES = 64 * 1024
_REUSE_SECONDS = 4.0  # Node and uvicorn hang up after five, and a POST is never sent twice
_ENDPOINT_SECONDS = 5.0
_MAX_REDIRECTS = 5
_BROKEN = (aiohttp.ClientError, OSError, ValueError)


def _with_every_byte(serialize: Callable[[str, Any], bytes], line: str, headers: Any) -> bytes:
    """aiohttp reads a header's bytes that are not UTF-8 as surrogates, and writes these as
    nothing. It has no setting for that, so its writer gets each byte as a Latin-1 letter."""
    if all(map(str.isascii, headers.values())):
        return serialize(line, headers)

    def spelt(text: str) -> str:
        return text.encode(errors="surrogateescape").decode("latin-1")

    letters = type(headers)((spelt(name), spelt(value)) for name, value in headers.items())
    return serialize(spelt(line), letters).decode().encode("latin-1")


if _serialize := getattr(http_writer, "_serialize_headers", None):  # the front's writer too
    vars(http_writer)["_serialize_headers"] = partial(_with_every_byte, _serialize)


class HttpClient:
    """An `HttpServer`. Use it from one event loop, and `close` it there."""

    def __init__(self, url: str, headers: Mapping[str, str], authorizer: Authorizer) -> None:
        self._url, self.authorizer = URL(url), authorizer
        self._headers = {"accept-encoding": "identity", **headers}
        self._proxy = web_proxy(self._url)
        self._pool: aiohttp.ClientSession | None = None
        self._has_served = False

    async def exchange(self, head: Head, body: bytes, endpoint: str = "") -> Reply:
        """Raises OlderTransportError if the first POST shows that the server speaks HTTP+SSE."""
        url, verb = URL(endpoint, encoded=True) if endpoint else self._url, head.verb or "POST"
        send = partial(self._send, verb, url, body)
        reply = await self.authorizer.send(send, verb, self._with_ours(head.headers))
        if not (self._has_served or endpoint) and head.verb == "POST":
            self._has_served = reply.status < 300
            if reply.status in (400, 404, 405) and wire.parse(reply.body).kind == "noise":
                await self._try_older_transport(head.headers)
        return reply

    async def close(self) -> None:
        if self._pool:
            await self._pool.close()

    def _with_ours(self, given: Headers) -> Headers:
        headers = passed_on(given) | self._headers
        if "cookie" in given and "cookie" in self._headers:
            headers["cookie"] += f"; {given['cookie']}"
        return headers

    async def _send(self, verb: str, url: URL, body: bytes, headers: Headers) -> Reply:
        if url.user is not None and "authorization" in headers:
            url = url.with_user(None)
        pool = self._pool = self._pool or _new_pool(url.scheme == "https")
        for _ in range(_MAX_REDIRECTS):
            try:
                response = await pool.request(
                    verb,
                    url,
                    headers=headers,
                    data=body or None,
                    allow_redirects=False,
                    proxy=self._proxy,
                )
            except _BROKEN as error:
                raise self._broken(error) from error
            if response.status not in (301, 302, 307, 308) or "location" not in response.headers:
                return await self._reply(response)
            response.release()
            url = self._within_origin(url, response.headers["location"])
        raise ServerError("The server redirects in a circle.")

    def _within_origin(self, base: URL, link: str) -> URL:
        try:
            url = base.join(URL(link))
        except ValueError:
            raise ServerError("The server points to something that is no URL.") from None
        if (url.scheme, url.host, url.port) != (base.scheme, base.host, base.port):
            raise ServerError(
                f"The server points to another origin, {url.scheme}://{url.host}:{url.port}, and "
                "the proxy takes no request or credential there. If you trust it, give it as --url."
            )
        return url.with_user(base.user).with_password(base.password)

    async def _reply(self, response: aiohttp.ClientResponse) -> Reply:
        headers = passed_on(folded(response.headers.items()))
        is_stream = headers.get("content-type", "").lower().startswith("text/event-stream")
        if is_stream and response.status == 200:
            # `release` closes the connection of a reply that is not over.
            return Reply(200, headers, stream=self._frames(response), hang_up=response.release)
        chunks, size = [], 0
        try:
            while not response.content.at_eof() and (chunk := await self._read(response)):
                chunks.append(chunk)
                size += len(chunk)
                if size > wire.MAX_MESSAGE_BYTES:
                    raise ServerError(too_long("server"))
        except BaseException:
            response.release()
            raise
        return Reply(response.status, headers, b"".join(chunks))

    async def _frames(self, response: aiohttp.ClientResponse) -> AsyncIterator[Frame]:
        frames = Frames()
        while chunk := await self._read(response):
            for frame in frames.feed(chunk):
                yield frame

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        try:
            return await response.content.readany()
        except _BROKEN as error:
            raise self._broken(error) from error

    async def _try_older_transport(self, given: Headers) -> None:
        """An HTTP+SSE server answers a GET with a stream whose first event names its endpoint."""
        headers = {name: given[name] for name in given if not name.startswith(("mcp-", "content-"))}
        headers["accept"] = "text/event-stream"

        async def get(headers: Headers) -> Reply:
            async with asyncio.timeout(_ENDPOINT_SECONDS):  # not around a sign-in
                return await self._send("GET", self._url, b"", headers)

        with contextlib.ExitStack() as held, contextlib.suppress(TimeoutError):
            reply = await self.authorizer.send(get, "GET", self._with_ours(headers))
            if not (stream := held.enter_context(reply).stream):
                return
            async with asyncio.timeout(_ENDPOINT_SECONDS):
                first = await anext((frame async for frame in stream if frame.data), None)
            if first and first.name == "endpoint":
                endpoint = self._within_origin(self._url, first.data.decode(errors="replace"))
                raise OlderTransportError(str(endpoint), stream, held.pop_all().close)

    def _broken(self, error: Exception) -> ServerError:
        """The cause, without the URL, whose path or query may be a secret."""
        server = f"the server at {self._url.host}:{self._url.port}"
        if isinstance(error, aiohttp.ClientConnectorError):
            return ServerError(
                f"Cannot reach {server}: {error.os_error.strerror or error.os_error}."
            )
        if isinstance(error, TimeoutError):
            return ServerError(f"Cannot reach {server} in {CONNECT_SECONDS:.0f} seconds.")
        return ServerError(f"The connection to {server} broke off ({type(error).__name__}).")


def _new_pool(is_tls: bool) -> aiohttp.ClientSession:
    tls = tls_context() if is_tls else True
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_REUSE_SECONDS, ssl=tls),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),  # a stream may be silent
        cookie_jar=aiohttp.DummyCookieJar(),  # clients share the pool: see `cookies`
        skip_auto_headers=("accept", "content-type"),
        max_field_size=MAX_HEADER_BYTES,
    )


def web_proxy(url: URL) -> str | None:
    """The system's web proxy for a URL. aiohttp would look it up for every request."""
    host = url.host or ""
    if is_loopback(host) or urllib.request.proxy_bypass(f"{host}:{url.port}"):
        return None
    return urllib.request.getproxies().get(url.scheme)
