"""Many clients, slow clients and fleeting clients."""

import asyncio
import contextlib
import gc
import json
import sys
import threading

import psutil
import pytest
from websockets.asyncio.client import connect

from recorder.session import Session
from recorder.transports.connect import Upstream
from recorder.transports.framing import mailbox
from tests.support.network import (
    HTTP,
    SCRIPTED,
    SSE,
    WEBSOCKET,
    InProcess,
    Puppet,
    answer,
    call,
    event,
    event_stream,
    http_upstream,
    messages,
    modern,
    notification,
    proxy,
    request,
    text,
    until,
)

MEGABYTE = notification("notifications/progress", progressToken=1, message="x" * 2**20)


@contextlib.asynccontextmanager
async def two_proxies():
    """One in front of a URL, and behind it one that gives each session a server."""
    async with proxy(InProcess) as inner, proxy(inner.url) as outer:
        yield outer


async def test_nothing_crosses_between_200_sessions():
    async def visit(client, name):
        await client.initialize()
        await client.ask(request("tools/list"))
        echo = text(await client.ask(call("echo", text=name)))
        answers = [str(await client.ask(call("doc"))) for _ in range(3)]
        return echo, ["recorder proxy" not in answer for answer in answers]

    async with two_proxies() as running:
        visits = await asyncio.gather(*(visit(running.client(), str(n)) for n in range(200)))

    assert visits == [(str(n), [True, True, False]) for n in range(200)]
    assert len(running.sessions) == 200


async def test_nothing_crosses_between_200_stateless_clients_of_one_process():
    async with proxy(SCRIPTED) as running:
        calls = (running.client().ask(modern(call("echo", text=str(n)))) for n in range(200))
        replies = await asyncio.gather(*calls)

    assert [(reply["id"], text(reply)) for reply in replies] == [(1, str(n)) for n in range(200)]
    asked = {event.seq: event.message.arguments.get("text") for event in running.events("message")}
    answers = [event for event in running.events("message") if event.outcome]
    assert [asked[e.request] for e in answers] == [text(e.message.document()) for e in answers]


async def test_a_client_that_stops_reading_slows_only_its_own_stream():
    stalled, sent = asyncio.Event(), 0

    async def handle(http, message):
        nonlocal sent
        if message["params"]["name"] == "quick":
            return answer(1, "quick")
        response = await event_stream(http)
        while not stalled.is_set() and sent < 100:
            writing, sent = asyncio.create_task(response.write(event(MEGABYTE))), sent + 1
            if (await asyncio.wait([writing], timeout=0.2))[1]:
                stalled.set()
            await writing
        await response.write(event(answer(1, "at last")))
        return response

    async with http_upstream(handle) as url, proxy(url) as running:
        response = await running.client().post(call("flood"))
        await asyncio.wait_for(stalled.wait(), 30)

        assert text(await running.client().ask(call("quick"))) == "quick"
        *flood, last = [message async for message in messages(response)]
        assert (flood, text(last)) == ([MEGABYTE] * sent, "at last")


async def test_a_stateless_client_that_stops_reading_is_cut_off(monkeypatch):
    monkeypatch.setattr(mailbox, "LAGGING_BYTES", 2**21)
    puppet = Puppet()
    async with proxy(lambda: puppet) as running:
        post = asyncio.create_task(running.client().post(modern(call("a"), {"progressToken": 1})))
        alias = (await puppet.hears())["id"]
        progress = MEGABYTE | {"params": MEGABYTE["params"] | {"progressToken": alias}}

        for _ in range(30):
            await puppet.says(progress)

        *_, last = [message async for message in messages(await post)]
    assert "MiB behind the server" in last["error"]["message"]


def belongings():
    gc.collect()
    process = psutil.Process()
    return {
        "processes": len(process.children()),
        "descriptors": process.num_handles() if psutil.WINDOWS else process.num_fds(),
        "threads": threading.active_count(),
        "sessions": sum(type(thing) is Session for thing in gc.get_objects()),
    }


async def come_and_go(running):
    if running.url.startswith("ws"):
        async with connect(running.url, proxy=None) as peer:
            await peer.send(json.dumps(request("ping")))
            await peer.recv()  # until then it may be waiting for a place
        return
    client = running.client()
    if running.url.endswith("/mcp"):
        await client.initialize()
    (await client.get()).close()
    if running.url.endswith("/mcp"):
        await client.delete()


@pytest.mark.parametrize(
    ("front", "back", "visits"),
    [(HTTP, InProcess, 1000), (HTTP, SCRIPTED, 10), (SSE, SCRIPTED, 10), (WEBSOCKET, SCRIPTED, 10)],
)
async def test_clients_that_come_and_go_leave_nothing_behind(front, back, visits):
    async with proxy(back, front) as running:
        before = belongings()
        for _ in range(visits // 10):
            await asyncio.gather(*(come_and_go(running) for _ in range(10)))
        await running.pool.close()

        await until(lambda: len(running.events("end")) == visits)
        await until(lambda: all(count <= before[name] for name, count in belongings().items()))


@pytest.mark.parametrize("front", [HTTP, SSE, WEBSOCKET])
async def test_a_server_that_is_slow_to_end_keeps_its_place_under_the_limit(front):
    alive, most = set(), 0

    class Slow(InProcess):
        def __init__(self):
            nonlocal most
            alive.add(self)
            most = max(most, len(alive))

        def finish(self):
            threading.Timer(0.05, self.end).start()

        def end(self):
            alive.remove(self)
            super().finish()

    async with proxy(Slow, front, max_sessions=2) as running:
        for _ in range(6):
            await come_and_go(running)

    assert 0 < most <= 2


async def test_a_process_that_floods_and_exits_is_heard_to_the_end_and_in_order():
    flood = (
        "input()\n"
        "for n in range(3000):\n"
        """    print('{"method":"n","params":{"n":%d,"pad":"%s"}}' % (n, 'x' * n), flush=True)"""
    )
    server = Upstream((sys.executable, "-c", flood))
    async with proxy(server, WEBSOCKET) as running, connect(running.url, proxy=None) as peer:
        await peer.send(json.dumps(notification("go")))
        heard = [json.loads(message)["params"]["n"] async for message in peer]

    assert heard == list(range(3000))
