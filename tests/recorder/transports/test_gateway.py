"""Streamable HTTP in front of Streamable HTTP."""

import asyncio
import contextlib
import itertools
import json
import socket

import pytest
from aiohttp import web

from recorder.core.events import Head, Start
from recorder.log import store
from recorder.log.reader import Log
from recorder.policy import Policy
from recorder.transports.connect import Upstream
from recorder.transports.framing.exchanges import POSTING
from replay.mock.http import RecordedHttpServer
from replay.mock.recording import Recording
from tests.support import playbook, server
from tests.support.commands import replayed
from tests.support.network import (
    answer,
    call,
    event,
    event_stream,
    frames,
    http_upstream,
    messages,
    modern,
    notification,
    proxy,
    request,
    text,
    until,
)


def scripted(sessions=True):
    numbers = itertools.count(1)

    async def handle(http, message):
        if message is None or "id" not in message:
            return web.Response(status=202 if message else 200)
        result = server.result(message["method"], message["params"])
        is_new = sessions and message["method"] == "initialize"
        headers = {"mcp-session-id": f"s{next(numbers)}"} if is_new else {}
        return web.json_response({"id": message["id"], "result": result}, headers=headers)

    return http_upstream(handle)


async def test_a_reply_keeps_its_status_headers_and_bytes():
    body = b'{ "id":1,\n "error": {"code":1.50} }'

    async def handle(http, message):
        headers = [("content-type", "application/json"), ("retry-after", "3")]
        cookies = [("set-cookie", "a=1"), ("set-cookie", "b=2")]
        return web.Response(body=body, status=429, headers=headers + cookies)

    async with http_upstream(handle) as url, proxy(url) as running:
        response = await running.client().post(call("echo"))

        assert (response.status, await response.read()) == (429, body)
        assert response.headers["retry-after"] == "3"
        assert response.headers.getall("set-cookie") == ["a=1", "b=2"]


@pytest.mark.parametrize("policy", ["", "[tools]\nhide = ['crash']"], ids=["plain", "guarded"])
@pytest.mark.parametrize(
    ("status", "body"),
    [(503, b"Try later"), (429, b""), (400, b'{"id":null,"error":{"code":1,"message":"No"}}')],
)
async def test_a_refusal_passes_as_it_came_and_is_an_error_in_the_log(
    status, body, policy, tmp_path
):
    async def handle(http, message):
        if message["method"] == "tools/list":
            return {"id": message["id"], "result": {"tools": server.LISTING}}
        return web.Response(status=status, body=body, headers={"retry-after": "3"})

    async with http_upstream(handle) as url, proxy(url, policy=playbook.policy(policy)) as running:
        response = await running.client().post(call("echo"))

        assert (response.status, await response.read()) == (status, body)
        assert response.headers["retry-after"] == "3"

    log = tmp_path / "session.db"
    with contextlib.closing(store.connect(log, create=True)) as db, store.transaction(db):
        store.append(db, running.sessions.items())
    (session,) = replayed(log)
    assert (session["diverged"], session["calls"][0]["outcome"]) == (False, "error")
    with Log(log) as opened:
        mock = RecordedHttpServer(Recording(opened, opened.sessions(), Policy()), pytest.fail)
        asked = json.dumps(call("echo")).encode()
        with await mock.exchange(Head(POSTING, "POST"), asked) as reply:
            assert reply.status == status


async def test_the_log_holds_each_part_of_an_exchange():
    async def handle(http, message):
        return await event_stream(http, b"id: 1\nretry: 5\ndata:\n\nid: 2\n", answer(1, "hi"))

    async with http_upstream(handle) as url, proxy(url) as running:
        await running.client().ask(call("echo"), {"x-tool-call-id": "c7", "user-agent": "test"})

    _, asked, message, head, priming, numbered, _, closed, _ = events = running.events()
    assert [e.kind for e in events if e.exchange == 1] == [
        "http",
        "message",
        "http",
        "sse",
        "sse",
        "message",
        "closed",
    ]
    assert set(Head.of(asked).headers) == {"host", "accept", "content-type", "x-tool-call-id"}
    assert message.call_id == "c7"
    assert Head.of(head) == Head({"content-type": "text/event-stream"}, status=200)
    assert (json.loads(priming.body), json.loads(numbered.body)) == (
        {"id": "1", "retry": 5, "empty": True},
        {"id": "2"},
    )
    assert closed.source == "server"


async def test_a_comment_passes_at_once_and_so_does_hanging_up():
    hung_up = asyncio.Event()

    async def handle(http, message):
        await event_stream(http, b": still here\n")
        try:
            await asyncio.Event().wait()
        finally:
            hung_up.set()

    async with http_upstream(handle) as url, proxy(url) as running:
        response = await running.client().post(modern(call("slow")))
        assert await response.content.readline() == b": still here\n"

        response.close()

        await hung_up.wait()
        assert running.events("closed")[0].source == "client"


async def test_a_stream_that_the_server_closes_can_be_resumed():
    async def handle(http, message):
        if message:
            return await event_stream(http, b"id: 1\ndata:\n\n")
        return await event_stream(http, answer(1, f"after {http.headers['last-event-id']}"))

    async with http_upstream(handle) as url, proxy(url) as running:
        client = running.client()
        first = [frame async for frame in frames(await client.post(call("slow")))]
        resumed = await anext(messages(await client.get({"last-event-id": first[0].id})))

    assert len(first) == 1
    assert text(resumed) == "after 1"
    assert running.events("message")[-1].outcome == "answered"
    assert sorted(event.exchange for event in running.events("closed")) == [1, 2]


async def test_a_changed_answer_keeps_its_event_id():
    async def handle(http, message):
        return await event_stream(http, b"id: 9\n", {"id": 1, "result": {"tools": server.LISTING}})

    async with http_upstream(handle) as url, proxy(url) as running:
        frame = await anext(frames(await running.client().post(request("tools/list"))))

    assert b"recorder/deterministic" in frame.data
    assert frame.id == "9"


async def test_a_stream_that_ends_for_good_leaves_no_request_waiting():
    async def handle(http, message):
        return await event_stream(http, notification("notifications/progress"))

    async with http_upstream(handle) as url, proxy(url) as running:
        reply = await running.client().ask(call("slow", 5))

    assert reply["id"] == 5
    assert "ended its reply before it answered" in reply["error"]["message"]


async def test_a_server_that_is_down_is_named_without_its_path():
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        port = unlistened.getsockname()[1]
        async with proxy(f"http://127.0.0.1:{port}/hidden") as running:
            reply = await running.client().ask(call("echo"))
            other = await running.client().get()

    assert reply["error"]["message"].startswith(f"Cannot reach the server at 127.0.0.1:{port}: ")
    assert "hidden" not in reply["error"]["message"]
    assert other.status == 502


async def test_a_401_says_what_to_do_instead_of_starting_a_sign_in():
    async def handle(http, message):
        challenge = {"www-authenticate": f'Bearer resource_metadata="{http.url}"'}
        return web.Response(status=401, text="token expired", headers=challenge)

    async with http_upstream(handle) as url, proxy(url) as running:
        response = await running.client().post(call("echo"))
        said = (await response.json())["error"]["message"]

    assert response.status == 401
    assert "www-authenticate" not in response.headers
    assert all(part in said for part in ("token expired", "OAuth", "--header", "RECORDER_TOKEN"))


async def test_credentials_reach_the_server_and_not_the_log():
    async def handle(http, message):
        return answer(1, f"{http.headers['x-api-key']} and {http.headers['authorization'][7:]}")

    configured = {"x-api-key": "configured-value"}
    async with http_upstream(handle) as url, proxy(Upstream((), url, configured)) as running:
        sent = {"authorization": "Bearer the-clients-own", "x-api-key": "overridden"}
        reply = await running.client().ask(call("echo"), sent)

    assert text(reply) == "configured-value and the-clients-own"
    assert b"configured-value" not in running.logged()
    assert b"the-clients-own" not in running.logged()


async def test_a_redirect_is_followed_within_the_origin_only():
    reached = []

    async def elsewhere(http, message):
        reached.append(http)

    async def handle(http, message):
        if http.path == "/mcp/":
            return answer(1, "moved")
        location = {"near": "/mcp/", "far": other}[message["params"]["name"]]
        return web.Response(status=307, headers={"location": location})

    async with (
        http_upstream(elsewhere) as other,
        http_upstream(handle) as url,
        proxy(url) as running,
    ):
        near, far = [await running.client().ask(call(name)) for name in ("near", "far")]

    assert text(near) == "moved"
    assert "another origin" in far["error"]["message"]
    assert not reached


async def test_each_session_counts_alone_and_ends_when_it_is_deleted():
    async with scripted() as url, proxy(url) as running:
        one, two = [await running.client().initialize() for _ in range(2)]
        for client in one, two:
            await client.ask(request("tools/list"))
        answers = [await client.ask(call("doc")) for client in (one, one, two, one)]
        await one.delete()
        await until(lambda: running.events("end"))

        assert ["recorder proxy" in str(answer) for answer in answers] == [False] * 3 + [True]
        assert [events[-1].kind for events in running.sessions.values()] == ["end", "closed"]


async def test_a_server_that_gives_no_session_id_could_be_serving_anyone():
    async with scripted(sessions=False) as url, proxy(url) as running:
        client = await running.client().initialize()
        await client.ask(request("tools/list"))
        *_, third = [await client.ask(call("doc")) for _ in range(3)]
        await running.client().initialize()

    full, note = third["result"]["content"]
    assert (full["text"], "3 times" in note["text"]) == (server.MANUAL, True)
    assert len(running.sessions) == 1


async def test_a_failed_handshake_does_not_make_the_server_stateless():
    async def handle(http, message):
        if message["id"] == 1:
            return {"id": 1, "error": {"code": -32603, "message": "starting"}}
        return web.json_response({"id": 0, "result": {}}, headers={"mcp-session-id": "s"})

    async with http_upstream(handle) as url, proxy(url) as running:
        await running.client().ask(request("initialize", 1))
        client = await running.client().initialize()
        await client.ask(request("ping", 0))

    asked = [
        [e.method for e in events if e.target == "server"] for events in running.sessions.values()
    ]
    assert asked == [["initialize"], ["initialize", "ping"]]


async def test_a_session_outlives_the_proxy_and_its_limit():
    async with scripted() as url, proxy(url, max_sessions=1) as running:
        clients = [await running.client().initialize() for _ in range(2)]
        await until(lambda: running.events("end"))

        assert text(await clients[0].ask(call("echo", text="still here"))) == "still here"
        assert [Start.of(start).shared for start in running.events("start")] == [False] * 3


async def test_a_server_of_the_older_transport_is_detected():
    streams = []

    async def handle(http, message):
        if http.method == "GET":
            streams.append(await event_stream(http, b"event: endpoint\ndata: /post?to=%2F\n\n"))
            await asyncio.Event().wait()
        if http.path != "/post":
            return web.Response(status=405)
        await streams[-1].write(event(answer(message["id"], json.dumps(dict(http.query)))))
        return web.Response(status=202)

    async with http_upstream(handle) as url, proxy(url) as running:
        client = await running.client().initialize()

        assert text(await client.ask(call("echo"))) == '{"to": "/"}'
