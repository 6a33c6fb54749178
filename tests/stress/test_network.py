"""Clients that come and go by the thousand, each with a real process. Set STRESS=1."""

import asyncio
import json
import os

import aiohttp
import psutil
import pytest

from recorder.log.writer import BURST_SECONDS
from tests.support.commands import SERVER, replayed
from tests.support.network import (
    HTTP,
    SSE,
    WEBSOCKET,
    Client,
    call,
    frames,
    listening,
    text,
    until,
)

pytestmark = pytest.mark.skipif(not os.environ.get("STRESS"), reason="set STRESS=1")
AT_ONCE = 10


async def by_http(pool, url, message):
    client = await Client(pool, url).initialize()
    (await client.get()).close()
    reply = await client.ask(message)
    await client.delete()
    return reply


async def by_sse(pool, url, message):
    async with pool.get(url) as response:
        stream = frames(response)
        endpoint = (await anext(stream)).data.decode()
        (await pool.post(url.removesuffix("/sse") + endpoint, json=message)).release()
        return json.loads((await anext(stream)).data)


async def by_websocket(pool, url, message):
    async with pool.ws_connect(url) as peer:
        await peer.send_json(message)
        return await peer.receive_json()


@pytest.mark.parametrize(
    ("front", "visit"), [(HTTP, by_http), (SSE, by_sse), (WEBSOCKET, by_websocket)]
)
async def test_a_thousand_visits_leave_nothing_behind(front, visit, tmp_path):
    async def crowd(visits):
        async with aiohttp.ClientSession() as pool:
            for first in range(0, visits, AT_ONCE):
                names = [str(first + n) for n in range(AT_ONCE)]
                visiting = (visit(pool, url, call("echo", text=name)) for name in names)
                assert list(map(text, await asyncio.gather(*visiting))) == names
        await until(lambda: not process.children())

    with listening(tmp_path / "log.db", front, "--", *SERVER) as (running, url):
        process = psutil.Process(running.pid)
        await crowd(200)
        await asyncio.sleep(BURST_SECONDS + 1)  # the writer opens the log in a lull
        files, threads, memory = process.num_fds(), process.num_threads(), process.memory_info().rss

        await crowd(1000)

        await until(lambda: process.num_fds() <= files and process.num_threads() <= threads)
        assert process.memory_info().rss - memory < 10 * 2**20
    sessions = replayed(tmp_path / "log.db")
    assert [session["diverged"] for session in sessions] == [False] * 1200
