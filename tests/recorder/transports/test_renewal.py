"""A server at a URL forgets the session, and a client that is not on HTTP goes on."""

import asyncio
import contextlib
import json
from asyncio import to_thread

import pytest
from aiohttp import web
from msgspec import Raw

from tests.support import commands
from tests.support.network import (
    HTTP,
    WEBSOCKET,
    answer,
    call,
    calling,
    event,
    event_stream,
    http_upstream,
    notification,
    proxy,
    request,
    text,
)
from tests.support.playbook import tool


def error(status, rpc_id, words):
    body = {"jsonrpc": "2.0", "id": rpc_id, "error": {"code": -32000, "message": words}}
    return web.json_response(body, status=status)


class Forgetful:
    """It knows one session. `ran` has each message that it took, with its session."""

    def __init__(self):
        self.session, self.sessions, self.ran = None, 0, []
        self.refusal = lambda rpc_id: web.Response(status=404)
        self.is_down = self.keeps_forgetting = False

    async def handle(self, http, message):
        if not message:
            return web.Response(status=405)
        method, rpc_id, params = message["method"], message.get("id"), message.get("params", {})
        if method == "initialize":
            if self.is_down:
                return web.Response(status=503)
            self.sessions += 1
            self.session = f"s{self.sessions}"
        elif http.headers.get("mcp-session-id") != self.session or self.keeps_forgetting:
            return self.refusal(rpc_id)
        self.ran.append((self.session, method, params))
        if rpc_id is None:
            return web.Response(status=202)
        reply = answer(rpc_id, self.session)
        reply["result"] |= {"protocolVersion": "2025-11-25", "tools": []}
        return web.json_response(reply, headers={"mcp-session-id": self.session})

    def methods(self, session):
        return [method for within, method, _ in self.ran if within == session]


@contextlib.asynccontextmanager
async def connected(handle):
    async with (
        http_upstream(handle) as url,
        proxy(url, WEBSOCKET) as running,
        calling(running.url) as caller,
    ):
        await caller.asks(request("initialize", 0))
        yield caller


async def test_the_session_is_set_up_again_and_the_log_replays(log):
    server = Forgetful()
    secret = {"password": "hunter2-of-mine"}

    def converse(url):
        with commands.Peer(*commands.RECORDER, "--db", log, "--url", url) as client:
            client.ask("initialize", capabilities={"experimental": secret})
            client.write(json.dumps(notification("notifications/initialized")).encode() + b"\n")
            for method, uri in [("subscribe", "a"), ("subscribe", "b"), ("unsubscribe", "a")]:
                client.ask(f"resources/{method}", uri=uri)
            server.session = None
            client.send("tools/call", name="write", arguments=secret)
            client.stdin.close()
            return [json.loads(line) for line in client.stdout], client.wait()

    async with http_upstream(server.handle) as url:
        heard, status = await to_thread(converse, url)

    assert ([text(reply) for reply in heard], status) == (["s2"], 0)
    assert [ran[1:] for ran in server.ran if ran[0] == "s2"] == [
        ("initialize", {"capabilities": {"experimental": secret}}),
        ("notifications/initialized", {}),
        ("resources/subscribe", {"uri": "b"}),
        ("tools/call", {"name": "write", "arguments": secret}),
    ]
    assert b"hunter2" not in log.read_bytes()
    shown = commands.replay(log)
    assert shown.returncode == 0 and "has forgotten the session" in shown.stdout
    with commands.Peer(*commands.REPLAY, "serve", log) as mock:
        assert text(mock.ask("initialize", capabilities={})) == "s1"
        assert mock.text("write", **secret) == "s2"


@pytest.mark.parametrize(
    "refusal",
    [
        lambda rpc_id: web.Response(status=404, text="<p>Not found</p>"),
        lambda rpc_id: error(404, None, "Not found"),
        lambda rpc_id: error(404, "server-error", "Session not found"),
        lambda rpc_id: error(404, rpc_id, "Session expired"),
        lambda rpc_id: error(400, rpc_id, "Bad Request: No valid session ID provided"),
    ],
)
async def test_calls_in_flight_share_one_new_session(refusal):
    server = Forgetful()
    async with connected(server.handle) as caller:
        server.session, server.refusal = None, refusal

        await caller.sends(*(call("write", n) for n in range(1, 21)))
        replies = [await caller.hears() for _ in range(20)]

    assert {reply["id"]: text(reply) for reply in replies} == dict.fromkeys(range(1, 21), "s2")
    assert server.methods("s2") == ["initialize", "notifications/initialized", *["tools/call"] * 20]


@pytest.mark.parametrize("fault", ["is_down", "keeps_forgetting"])
async def test_a_request_is_repeated_once_and_the_next_one_tries_again(fault):
    server, attempts = Forgetful(), []

    async def handle(http, message):
        attempts.append(message and message.get("id"))
        return await server.handle(http, message)

    async with connected(handle) as caller:
        server.session = None
        setattr(server, fault, True)
        failed = await caller.asks(call("write", 1))
        setattr(server, fault, False)

        assert "result" in await caller.asks(call("write", 2))
    assert "HTTP 404" in failed["error"]["message"]
    assert attempts.count(1) == 2


@pytest.mark.parametrize("how", ["answers 404", "forgets in mid-stream", "hangs up"])
async def test_a_request_that_may_have_run_is_not_repeated(how):
    server, calls = Forgetful(), []

    async def handle(http, message):
        if http.method == "GET":
            return web.Response(status=404)
        if not message or message["method"] != "tools/call":
            return await server.handle(http, message)
        calls.append(message)
        if how == "answers 404":
            return error(404, 1, "No such order")
        if how == "hangs up":
            http.transport.close()
            await asyncio.Future()
        return await event_stream(http, b"id: e1\nretry: 1\ndata:\n\n")

    async with connected(handle) as caller:
        assert "error" in await caller.asks(call("write"))

    assert (len(calls), server.sessions) == (1, 1)


@pytest.mark.parametrize("front", [HTTP, WEBSOCKET])
async def test_a_stream_of_the_older_transport_is_opened_again(front):
    streams, ran, ending = [], [], asyncio.Queue()

    async def handle(http, message):
        if http.method == "GET":
            streams.append(await event_stream(http))
            await streams[-1].write(b"event: endpoint\ndata: /in\n\n")
            await ending.get()
            return streams[-1]
        if http.path != "/in":
            return web.Response(status=405)
        ran.append(message["params"].get("name", message["method"]))
        if ran[-1] == "restart":
            ending.put_nowait(None)
        elif "id" in message:
            await streams[-1].write(event(answer(message["id"], "done")))
        return web.Response(status=202)

    async with (
        http_upstream(handle) as url,
        proxy(url, front) as running,
        calling(running.url) as caller,
    ):
        await caller.asks(request("initialize", 0))
        cut_off = await caller.asks(call("restart", 1))
        assert text(await caller.asks(call("write", 2))) == "done"

    assert "stream has ended" in cut_off["error"]["message"]
    assert ran == ["initialize", "restart", "initialize", "notifications/initialized", "write"]


def test_a_request_of_the_proxys_own_is_repeated_too(play):
    proxy = play("confirm.risky = true")
    proxy.initialize()
    held = proxy.call("read")
    listing = proxy.sent[-1]

    *handshake, again = proxy.tell("forgotten", "server", Raw(listing.body), request=listing.seq)
    proxy.server_replies(again.message.id, {"tools": [tool("read", read_only=True)]})

    assert [event.method for event in handshake] == ["initialize", "notifications/initialized"]
    assert again.body == listing.body and held.reached_server
