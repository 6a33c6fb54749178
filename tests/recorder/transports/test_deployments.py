"""What real deployments have around a server: load balancers, web pages, odd encoders, macOS."""

import asyncio
import codecs
import itertools
import json
import select
import ssl
import sys
import types
from asyncio import to_thread
from unittest.mock import Mock

import pytest
from aiohttp import web

from recorder.transports.backs import tls
from recorder.transports.fronts import stdio
from tests.support import commands
from tests.support.network import (
    HTTP,
    SSE,
    WEBSOCKET,
    Puppet,
    answer,
    call,
    calling,
    event_stream,
    http_upstream,
    messages,
    modern,
    notification,
    proxy,
    request,
    text,
)


def balancer(gives_ids=True):
    """It gives each new client a cookie for its own host name, and echoes the one it gets."""
    numbers = itertools.count()

    async def handle(http, message):
        if not message or message["method"] != "initialize":
            return answer(1, http.cookies.get("route", "none"))
        number = next(numbers)
        cookie = f"route=machine-number-{number}-of-many; Domain=docs.example; Secure"
        session = {"mcp-session-id": f"s{number}"} if gives_ids else {}
        return web.json_response(answer(0, ""), headers={"set-cookie": cookie} | session)

    return http_upstream(handle)


@pytest.mark.parametrize("front", [HTTP, SSE, WEBSOCKET])
async def test_each_client_sends_its_own_cookie_back_and_none_is_logged(front):
    async with (
        balancer() as url,
        proxy(url, front) as running,
        calling(running.url) as first,
        calling(running.url) as second,
    ):
        for caller in first, second:
            await caller.asks(request("initialize", 0))
        routes = [text(await caller.asks(call("route"))) for caller in (first, second)]

    assert routes == ["machine-number-0-of-many", "machine-number-1-of-many"]
    assert b"machine-number" not in running.logged()


@pytest.mark.parametrize("gives_ids", [True, False])
async def test_a_cookie_stays_with_its_session_and_stateless_clients_share_none(gives_ids):
    async with balancer(gives_ids) as url, proxy(url) as running:
        first = await running.client().initialize()

        own, other = [text(await each.ask(call("route"))) for each in (first, running.client())]

    assert (own, other) == ("machine-number-0-of-many" if gives_ids else "none", "none")


async def test_a_cookie_can_be_replaced_and_deleted_beside_a_configured_one():
    async def handle(http, message):
        cookie = message["params"]["arguments"]["cookie"]
        return web.json_response(answer(1, http.headers["cookie"]), headers={"set-cookie": cookie})

    async with http_upstream(handle) as url, calling(url, cookie="mine=1") as caller:
        cookies = "a=1", "a=2; Path=/", "a=; Max-Age=0", "b=1"
        sent = [text(await caller.asks(call("set", cookie=cookie))) for cookie in cookies]

    assert sent == ["mine=1", "mine=1; a=1", "mine=1; a=2", "mine=1"]


@pytest.mark.parametrize(
    ("origin", "is_allowed"), [("http://localhost:6274", True), ("http://page.example", False)]
)
async def test_only_a_page_of_an_allowed_origin_passes_cors(origin, is_allowed):
    asking = {
        "origin": origin,
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization, mcp-param-region",
    }
    async with balancer() as url, proxy(url, token="sesame") as running:
        preflight = await running.pool.options(running.url, headers=asking)
        assert running.events() == []
        sent = {"origin": origin, "authorization": "Bearer sesame"}
        reply = await running.client().post(request("initialize"), sent)

    allowed = [each.headers.get("access-control-allow-origin") for each in (preflight, reply)]
    assert allowed == [origin if is_allowed else None] * 2
    assert (preflight.status, reply.status) == ((204, 200) if is_allowed else (403, 403))
    if is_allowed:
        assert "mcp-param-region" in preflight.headers["access-control-allow-headers"]
        assert "mcp-session-id" in reply.headers["access-control-expose-headers"]


@pytest.mark.parametrize("back", ["stdio", "http"])
async def test_an_answer_that_starts_with_a_byte_order_mark_is_an_answer(back, log):
    marked = codecs.BOM_UTF8 + json.dumps(answer(1, "marked")).encode()
    script = f"import sys; input(); sys.stdout.buffer.write({marked!r} + b'\\n')"

    async def handle(http, message):
        return web.Response(body=marked, content_type="application/json")

    async with http_upstream(handle) as url:
        server = ("--url", url) if back == "http" else ("--", sys.executable, "-c", script)
        asked = json.dumps(call("read")).encode() + b"\n"
        done = await to_thread(commands.recorder, "--db", log, *server, input=asked, text=False)

    assert done.stdout == (marked if back == "stdio" else marked[3:]) + b"\n"
    assert commands.rows(log, "select outcome from events where outcome not null") == [
        ("answered",)
    ]
    assert commands.replay(log).returncode == 0
    with commands.Peer(*commands.REPLAY, "serve", log) as mock:
        assert await to_thread(mock.text, "read") == "marked"


async def test_a_subscription_that_a_stdio_server_cancels_ends_its_stream():
    server = Puppet()
    async with proxy(lambda: server) as running:
        posting = asyncio.create_task(
            running.client().post(modern(request("subscriptions/listen", 7)))
        )
        alias = (await server.hears())["id"]
        await server.says(notification("notifications/cancelled", requestId=alias))

        heard = [message async for message in messages(await posting)]

    assert heard == [notification("notifications/cancelled", requestId=7)]


@pytest.mark.parametrize("hangs_up", [True, False])
async def test_a_subscription_that_an_http_server_cancels_is_closed_with_no_error(hangs_up):
    closed, cancellation = asyncio.Event(), notification("notifications/cancelled", requestId=7)

    async def handle(http, message):
        if message["method"] == "tools/list":
            return answer(8, "next")
        try:
            stream = await event_stream(http, cancellation)
            return stream if hangs_up else await asyncio.Future()
        finally:
            closed.set()

    async with (
        http_upstream(handle) as url,
        proxy(url, WEBSOCKET) as running,
        calling(running.url) as caller,
    ):
        assert await caller.asks(modern(request("subscriptions/listen", 7))) == cancellation
        await closed.wait()
        assert text(await caller.asks(modern(request("tools/list", 8)))) == "next"
    assert running.events("failure") == []


@pytest.mark.parametrize("scheme", ["https", "wss"])
async def test_on_macos_the_keychain_decides_whom_to_trust(scheme, monkeypatch):
    truststore = pytest.importorskip("truststore")
    keychain = Mock(side_effect=ssl.SSLError(1, "The Keychain was asked"))
    connection = Mock(do_handshake=keychain)
    monkeypatch.setattr(truststore.SSLContext, "wrap_bio", Mock(return_value=connection))
    monkeypatch.setattr(tls, "sys", types.SimpleNamespace(platform="darwin"))
    tls.tls_context.cache_clear()

    async with http_upstream(None) as url, calling(url.replace("http", scheme)) as caller:
        failure = await caller.asks(call("read"))
    tls.tls_context.cache_clear()

    assert "The Keychain was asked" in failure["cause"]


@pytest.mark.posix("poll")
def test_on_macos_a_dead_client_is_noticed(monkeypatch):
    class DarwinPoll:
        """As XNU's: it watches a descriptor only for what is asked, and sees a hang-up there."""

        def register(self, fd, events):
            assert events & select.POLLOUT, "this would wait for ever"
            self._states = iter([select.POLLOUT, select.POLLOUT, select.POLLHUP])

        def poll(self):
            return [(1, next(self._states))]

    monkeypatch.setattr(stdio, "sys", types.SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(stdio, "_WATCH_SECONDS", 0)
    monkeypatch.setattr(select, "poll", DarwinPoll)
    front = Mock()

    stdio.StdioFront._watch_client(front)

    front._stop_after_grace.assert_called_once()


def test_two_open_calls_with_one_id_are_shown_as_doubtful(play, log):
    proxy = play()
    first, second = proxy.call("read", _id=1, path="a"), proxy.call("read", _id=1, path="b")
    second.server_answers("b")
    first.server_answers("a")
    proxy.call("read", _id=1, path="c").server_answers("c")

    marks = [[each.action for each in row.actions] for row in proxy.timeline().calls]

    assert marks == [["doubtful"], ["doubtful"], []]
    proxy.save(log)
    for view in (), ("--call", 1):
        assert "may be another's answer" in commands.replay(log, *view).stdout
