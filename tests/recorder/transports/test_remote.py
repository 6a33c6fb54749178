"""A client on stdio, or `replay verify`, and a server at a URL."""

import asyncio
import contextlib
import itertools
import json
import os
import shutil
import socket
import sqlite3
import ssl

import pytest
from aiohttp import web
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

from recorder.transports.backs import http as http_back
from recorder.transports.bridge import link
from tests.support import commands
from tests.support.network import (
    HTTP,
    SSE,
    WEBSOCKET,
    InProcess,
    answer,
    call,
    calling,
    event_stream,
    http_upstream,
    modern,
    notification,
    proxy,
    request,
    text,
    until,
)


def greeting(message):
    body = {"id": message["id"], "result": {"protocolVersion": "2025-06-18"}}
    return web.json_response(body, headers={"mcp-session-id": "s1"})


@pytest.mark.parametrize("front", [HTTP, SSE, WEBSOCKET])
async def test_all_that_was_sent_before_the_end_is_answered(front, log):
    calls = [call("echo", n, text=str(n)) for n in range(1, 21)]
    sent = [request("initialize", 0), notification("notifications/initialized"), *calls]
    lines = "".join(f"{json.dumps(message)}\n" for message in sent)

    async with proxy(InProcess, front) as running:
        options = "--db", log, "--url", running.url
        done = await asyncio.to_thread(commands.recorder, *options, input=lines)

    _, *answers = map(json.loads, done.stdout.splitlines())
    assert {reply["id"]: text(reply) for reply in answers} == {n: str(n) for n in range(1, 21)}
    assert done.returncode == 0


async def test_the_last_answer_to_a_client_that_has_left_is_logged(monkeypatch):
    monkeypatch.setattr(link, "GRACE_SECONDS", 60)

    async def handle(http, message):
        await until(lambda: has_left)
        return answer(1, "late")

    has_left = False
    async with http_upstream(handle) as url, proxy(url, WEBSOCKET) as running:
        async with connect(running.url, proxy=None) as peer:
            await peer.send(json.dumps(call("slow")))
        has_left = True
        await until(lambda: running.events("end"))

    assert [event.outcome for event in running.events("message")] == [None, "answered"]


async def test_a_session_carries_its_id_and_revision_and_is_deleted():
    seen = []

    async def handle(http, message):
        seen.append(
            (http.method, *map(http.headers.get, ["mcp-session-id", "mcp-protocol-version"]))
        )
        if http.method == "GET":
            return await event_stream(http, b"retry: 60000\n", notification("notifications/news"))
        return greeting(message) if message and "id" in message else web.Response(status=202)

    async with http_upstream(handle) as url, calling(url) as caller:
        await caller.asks(request("initialize"))
        news = await caller.asks(notification("notifications/initialized"))

    assert news["method"] == "notifications/news"
    assert seen == [
        ("POST", None, None),
        *[(verb, "s1", "2025-06-18") for verb in ("POST", "GET", "DELETE")],
    ]


@pytest.mark.parametrize(
    ("status", "hint"), [(401, "--header"), (403, "the scope files:write"), (500, "")]
)
async def test_an_error_status_in_mid_call_is_reported_and_not_retried(status, hint):
    calls, challenge = [], {"www-authenticate": "Bearer scope=files:write"}

    async def handle(http, message):
        if message and message["method"] == "initialize":
            return greeting(message)
        calls.append(http.method)
        return web.Response(status=status, text="the\nreason", headers=challenge)

    async with http_upstream(handle) as url, calling(url, authorization="Bearer old") as caller:
        await caller.asks(request("initialize", 0))
        failure = await caller.asks(call("write"))

    assert failure["failed"] == 1
    assert f"HTTP {status} (the reason)" in failure["cause"] and hint in failure["cause"]
    assert calls.count("POST") == 1


async def test_an_answer_is_fetched_from_a_resumed_stream():
    async def handle(http, message):
        if message:
            return await event_stream(http, b"id: e1\nretry: 1\ndata:\n\n")
        return await event_stream(
            http,
            b'data: {"id": 1,\ndata: "result": "%b"}\n\n' % http.headers["last-event-id"].encode(),
        )

    async with http_upstream(handle) as url, calling(url) as caller:
        assert await caller.asks(call("slow")) == {"id": 1, "result": "e1"}


async def test_a_modern_cancellation_hangs_up():
    arrived, hung_up = asyncio.Event(), asyncio.Event()

    async def handle(http, message):
        arrived.set()
        try:
            await asyncio.Event().wait()
        finally:
            hung_up.set()

    async with http_upstream(handle) as url, calling(url) as caller:
        await caller.sends(modern(call("slow")))
        await arrived.wait()
        await caller.sends(notification("notifications/cancelled", requestId=1))
        await hung_up.wait()
        await asyncio.to_thread(caller.back.finish)

        assert await caller.hears() == {"exited": 0}


async def test_the_headers_of_a_tool_that_was_never_listed_are_found_out(tmp_path):
    schema = {"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}

    async def handle(http, message):
        if http.headers["mcp-method"] == "tools/list":
            return {
                "id": message["id"],
                "result": {"tools": [{"name": "q", "inputSchema": schema}]},
            }
        if region := http.headers.get("mcp-param-region"):
            return answer(1, region)
        return web.json_response({"id": 1, "error": {"code": -32020}}, status=400)

    log, asked = tmp_path / "log.db", json.dumps(modern(call("q", region="eu"))) + "\n"
    async with http_upstream(handle) as url:
        done = await asyncio.to_thread(commands.recorder, "--db", log, "--url", url, input=asked)

    assert text(json.loads(done.stdout)) == "eu"
    with contextlib.closing(sqlite3.connect(log)) as db:
        sent = db.execute("select method, action from events where target = 'server'").fetchall()
    assert sent == [("tools/call", None), ("tools/list", "requested"), ("tools/call", "forwarded")]
    assert commands.replay(log).returncode == 0


async def test_an_endpoint_at_another_origin_gets_nothing():
    reached = []

    async def elsewhere(http, message):
        reached.append(http)

    async def handle(http, message):
        if message:
            return web.Response(status=405)
        return await event_stream(http, b"event: endpoint\ndata: %b\n\n" % other.encode())

    async with (
        http_upstream(elsewhere) as other,
        http_upstream(handle) as url,
        calling(url) as caller,
    ):
        failure = await caller.asks(request("initialize"))

    assert "another origin" in failure["cause"]
    assert not reached


async def test_a_websocket_redirect_is_not_followed():
    reached = []

    async def elsewhere(http, message):
        reached.append(http)

    async def handle(http, message):
        return web.Response(status=307, headers={"location": other.replace("http", "ws")})

    async with (
        http_upstream(elsewhere) as other,
        http_upstream(handle) as url,
        calling(url.replace("http", "ws"), key="secret") as caller,
    ):
        failure = await caller.asks(request("initialize"))

    assert "HTTP 307" in failure["cause"]
    assert not reached


async def test_a_websocket_that_closes_fails_what_is_pending():
    async def attend(peer):
        await peer.recv()
        await peer.close(1011, peer.request.headers["reason"])

    async with serve(attend, "127.0.0.1", 0) as listening:
        port = listening.sockets[0].getsockname()[1]
        async with calling(f"ws://127.0.0.1:{port}", reason="tired") as caller:
            failure = await caller.asks(call("slow"))

            assert failure["failed"] is None and "tired" in failure["cause"]
            assert await caller.hears() == {"exited": 1}


async def test_a_back_can_be_used_and_stopped_while_it_is_giving_up():
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        for _ in range(50):
            async with calling(f"ws://127.0.0.1:{unlistened.getsockname()[1]}") as caller:
                assert "Cannot reach" in (await caller.asks(call("a")))["cause"]
                await caller.sends(call("b"))


async def test_a_stream_left_open_after_a_notification_holds_nothing_up():
    async def handle(http, message):
        if "id" in message:
            return answer(1, "through")
        await event_stream(http)
        return await asyncio.Future()

    async with http_upstream(handle) as url, calling(url) as caller:
        await caller.sends(notification("notifications/roots/list_changed"))

        assert text(await caller.asks(call("a"))) == "through"


async def test_answers_and_cancellations_pass_the_calls_that_wait_for_a_turn(monkeypatch):
    monkeypatch.setattr(http_back, "MAX_IN_FLIGHT", 1)
    answered, called = asyncio.Event(), []

    async def handle(http, message):
        if "params" in message and "id" in message:
            called.append(message["id"])
            await answered.wait()
            return answer(message["id"], "done")
        if "result" in message:
            answered.set()
        return web.Response(status=202)

    async with http_upstream(handle) as url, calling(url) as caller:
        await caller.sends(call("a", 1), call("a", 2), call("a", 3))
        await until(lambda: called)
        await caller.sends(notification("notifications/cancelled", requestId=2), answer("s", "yes"))

        assert [(await caller.hears())["id"] for _ in range(2)] == called == [1, 3]


@pytest.mark.parametrize("body", ["<p>Not here</p>", '{"id":null,"error":{"message":"Not here"}}'])
async def test_a_reply_that_is_no_answer_is_quoted(body):
    async def handle(http, message):
        return web.Response(text=body)

    async with http_upstream(handle) as url, calling(url) as caller:
        assert "Not here" in (await caller.asks(call("a")))["cause"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
@pytest.mark.parametrize(
    ("scheme", "variable"), [("https", "NODE_EXTRA_CA_CERTS"), ("wss", "SSL_CERT_FILE")]
)
async def test_a_server_behind_tls_is_used_only_if_it_is_trusted(scheme, variable, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    )
    names = "subjectAltName=IP:127.0.0.1"
    commands.run(make.split(), "-addext", names, "-keyout", key, "-out", certificate)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)

    async def handle(http, message):
        if message:
            return answer(1, "trusted")
        peer = web.WebSocketResponse(protocols=["mcp"])
        await peer.prepare(http)
        async for _ in peer:
            await peer.send_json(answer(1, "trusted"))
        return peer

    def ask(url, **env):
        command = *commands.RECORDER, "--db", tmp_path / "log.db", "--url", url
        with commands.Peer(*command, env=os.environ | env) as client:
            return client.ask("tools/call", name="a")

    async with http_upstream(handle, context) as url:
        url = url.replace("http", scheme)
        trusted, unknown = await asyncio.gather(
            asyncio.to_thread(ask, url, **{variable: str(certificate)}),
            asyncio.to_thread(ask, url, CODEX_CA_CERTIFICATE=str(tmp_path / "absent")),
        )

    assert text(trusted) == "trusted"
    assert "certificate verify failed" in unknown["error"]["message"]


async def test_the_stream_of_news_is_opened_again_after_a_passing_fault():
    gets = itertools.count()

    async def handle(http, message):
        if http.method != "GET":
            return web.Response(status=202)
        if (number := next(gets)) == 1:
            return web.Response(status=502)
        return await event_stream(http, b"retry: 1\n\n", notification(f"news/{number}"))

    async with http_upstream(handle) as url, calling(url) as caller:
        await caller.sends(notification("notifications/initialized"))

        assert [(await caller.hears())["method"] for _ in range(2)] == ["news/0", "news/2"]
