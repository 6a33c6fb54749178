"""The network fronts in this process, with scripted servers behind them and a bare client."""

import asyncio
import contextlib
import itertools
import json
import signal
import subprocess
import sys
from collections import defaultdict

import aiohttp
from aiohttp import web

from recorder.core.events import Event
from recorder.policy import Policy
from recorder.protocol import wire
from recorder.protocol.revisions import MODERN
from recorder.session import Setup
from recorder.transports.connect import Upstream, http_server, open_back
from recorder.transports.framing.exchanges import POSTING
from recorder.transports.framing.frames import Frames
from recorder.transports.fronts.listening import Listen
from recorder.transports.fronts.network import serving
from tests.support import server as scripted
from tests.support.commands import RECORDER, SERVER, Peer, replay

HTTP, SSE, WEBSOCKET = "http://127.0.0.1:0/mcp", "http://127.0.0.1:0/sse", "ws://127.0.0.1:0/mcp"
SCRIPTED = Upstream(tuple(SERVER))
ENVELOPE = {wire.VERSION_KEY: MODERN, wire.CAPABILITIES_KEY: {}}


def request(method, rpc_id=1, /, **params):
    return {"jsonrpc": "2.0", "id": rpc_id, "method": method, "params": params}


def call(tool, rpc_id=1, /, **arguments):
    return request("tools/call", rpc_id, name=tool, arguments=arguments)


def notification(method, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


def answer(rpc_id, text):
    return {"jsonrpc": "2.0", "id": rpc_id, "result": {"content": [wire.text_block(text)]}}


def text(message):
    return message["result"]["content"][0]["text"]


def modern(message, meta=None):
    return message | {"params": message["params"] | {"_meta": ENVELOPE | (meta or {})}}


def mirrored(message):
    """The headers that a modern request needs."""
    params = message.get("params", {})
    if wire.VERSION_KEY not in params.get("_meta", {}):
        return {}
    name = {"mcp-name": params["name"]} if "name" in params else {}
    return {"mcp-protocol-version": MODERN, "mcp-method": message["method"], **name}


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.002)


class Client:
    """One MCP client of a Streamable HTTP front. It keeps the session id that it is given."""

    def __init__(self, pool, url):
        self.pool, self.url, self.headers = pool, url, {}

    async def post(self, message, headers=None):
        own = mirrored(message) if isinstance(message, dict) else {}
        body = message if isinstance(message, bytes) else json.dumps(message).encode()
        headers = POSTING | self.headers | own | (headers or {})
        response = await self.pool.post(self.url, data=body, headers=headers)
        if "mcp-session-id" in response.headers:
            self.headers["mcp-session-id"] = response.headers["mcp-session-id"]
        return response

    async def ask(self, message, headers=None):
        """The last message of the reply."""
        response = await self.post(message, headers)
        if response.content_type != "text/event-stream":
            return await response.json()
        return [message async for message in messages(response)][-1]

    async def initialize(self, **capabilities):
        await self.ask(request("initialize", 0, capabilities=capabilities))
        return self

    async def get(self, headers=None):
        accept = {"accept": "text/event-stream"}
        return await self.pool.get(self.url, headers=accept | self.headers | (headers or {}))

    async def delete(self):
        async with self.pool.delete(self.url, headers=self.headers) as response:
            return response.status


async def frames(response):
    reader = Frames()
    async for chunk in response.content.iter_any():
        for frame in reader.feed(chunk):
            yield frame


async def messages(response):
    async for frame in frames(response):
        if frame.is_message:
            yield json.loads(frame.data)


class Proxy:
    def __init__(self):
        self.sessions = defaultdict(list)
        self.url = self.pool = None

    def client(self):
        return Client(self.pool, self.url)

    def events(self, kind=None):
        everything = (event for events in self.sessions.values() for event in events)
        return [event for event in everything if kind in (None, event.kind)]

    def logged(self):
        return b"\n".join(event.body + str(event.reason).encode() for event in self.events())


@contextlib.asynccontextmanager
async def proxy(server, front=HTTP, policy=None, **limits):
    """`server` is an Upstream, a URL, or a function that makes a back."""
    server = Upstream(url=server) if isinstance(server, str) else server
    running, listen = Proxy(), Listen.at(front, **limits)
    server = server if callable(server) else server.behind(listen)
    setup = Setup(
        "test",
        policy or Policy(),
        lambda session, events: running.sessions[session].extend(events),
        key=b"key",
        secrets={} if callable(server) else server.headers,
        issued=None if callable(server) else server.issued,
    )
    backs = (server, None) if callable(server) else (lambda: open_back(server), http_server(server))
    async with _pool() as running.pool, serving(setup, listen, *backs) as running.url:
        yield running


@contextlib.asynccontextmanager
async def _pool():
    """It closes the replies that a test has not read to their end."""
    streams = []

    async def keep(request, send):
        response = await send(request)
        if not response.closed:
            streams.append(response)
        return response

    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, middlewares=[keep]) as pool:
        try:
            yield pool
        finally:
            for response in streams:
                response.close()


@contextlib.contextmanager
def listening(log, front, *options, program=RECORDER, quiet=True):
    """The real command, and its URL. If `quiet`, it must make no complaint."""
    with Peer(
        *program, "--db", log, "--listen", front, *options, stderr=subprocess.PIPE
    ) as running:
        try:
            yield running, running.stderr.readline().split()[-1].decode()
        finally:
            running.terminate()
        complaint = running.stderr.read()
        assert complaint == b"" or not quiet
    if sys.platform == "win32":  # where it was killed, and the next reader takes its journal in
        replay(log)


@contextlib.asynccontextmanager
async def http_upstream(handle, tls=None):
    """Serves `handle(request, message)`, and yields its URL. It may return a message to send."""

    async def handler(request):
        body = await request.content.read()
        response = await handle(request, json.loads(body) if body else None)
        return response if isinstance(response, web.StreamResponse) else web.json_response(response)

    runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=512, ssl_context=tls).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/mcp"
    finally:
        await runner.cleanup()


async def event_stream(request, *parts):
    """Starts a reply with these bytes and messages."""
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for part in parts:
        await response.write(part if isinstance(part, bytes) else event(part))
    return response


def event(message):
    return b"data: %b\n\n" % json.dumps(message).encode()


class InProcess:
    """The scripted server as a back, without the cost of a process."""

    def start(self, listener):
        self.listener = listener

    def send(self, events, end=b"\n"):
        for message in (sent.message for sent in events if sent.message.kind == "request"):
            result = scripted.result(message.method, message.params)
            self.listener.lines([wire.response(message.id, result)])

    def finish(self):
        self.listener.exited(0)


class Puppet:
    """A back that the test plays."""

    def __init__(self):
        self._loop, self._heard = asyncio.get_running_loop(), asyncio.Queue()

    def start(self, listener):
        self.listener = listener

    def send(self, events, end=b"\n"):
        for sent in events:
            self._loop.call_soon_threadsafe(self._heard.put_nowait, sent.body)

    def finish(self):
        self.listener.exited(0)

    async def line(self):
        return await asyncio.wait_for(self._heard.get(), 30)

    async def hears(self):
        return json.loads(await self.line())

    async def says(self, *said):
        lines = [one if isinstance(one, bytes) else json.dumps(one).encode() for one in said]
        await asyncio.to_thread(self.listener.lines, lines)

    async def greets(self, client):
        greeting = asyncio.create_task(client.initialize())
        await self.says({"jsonrpc": "2.0", "id": (await self.hears())["id"], "result": {}})
        return await greeting


class Caller:
    """Uses a blocking back. `hears` gives messages, failures and the exit in their order."""

    def __init__(self, back):
        self.back, self._seqs = back, itertools.count()
        self._loop, self._heard = asyncio.get_running_loop(), asyncio.Queue()

    async def sends(self, *sent):
        bodies = [json.dumps(message).encode() for message in sent]
        events = [Event(next(self._seqs), 0, "message", "client", body) for body in bodies]
        await asyncio.to_thread(self.back.send, events)

    async def hears(self):
        return await asyncio.wait_for(self._heard.get(), 30)

    async def asks(self, message):
        await self.sends(message)
        return await self.hears()

    def lines(self, lines, end=b"\n"):
        for line in lines:
            assert b"\n" not in line
            self._tell(json.loads(line))

    def stderr(self, lines):
        self._tell({"stderr": lines})

    def tell(self, kind, body, request=None):
        self._tell({"failed": request, "cause": body} if kind == "failure" else {kind: request})

    def exited(self, status):
        self._tell({"exited": status})

    def _tell(self, news):
        with contextlib.suppress(RuntimeError):  # the test is over
            self._loop.call_soon_threadsafe(self._heard.put_nowait, news)


@contextlib.asynccontextmanager
async def calling(server, **headers):
    """`server` is a URL or an Upstream."""
    upstream = Upstream(url=server, headers=headers) if isinstance(server, str) else server
    caller = Caller(open_back(upstream))
    await asyncio.to_thread(caller.back.start, caller)
    try:
        yield caller
    finally:
        await asyncio.to_thread(caller.back.stop, signal.SIGTERM)
