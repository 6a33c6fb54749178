"""A proxy that is stopped leaves no call without a reply."""

import asyncio
import json

import pytest

from recorder.transports import STOPPED
from tests.support import commands
from tests.support.network import (
    HTTP,
    SSE,
    WEBSOCKET,
    call,
    event_stream,
    http_upstream,
    request,
)

pytestmark = pytest.mark.posix("signals")


@pytest.mark.parametrize(
    ("front", "tool"),
    [(HTTP, "silent"), (HTTP, "streaming"), (SSE, "silent"), (WEBSOCKET, "silent"), ("", "silent")],
)
async def test_a_call_in_flight_gets_an_error(front, tool, tmp_path):
    log, arrived = tmp_path / "log.db", asyncio.Event()

    async def handle(http, message):
        if message["method"] == "initialize":
            return {"id": 0, "result": {}}
        if tool == "streaming":
            await event_stream(http, b"id: 1\ndata:\n\n")
        arrived.set()
        return await asyncio.Future()

    async def start(log, *options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        return await asyncio.create_subprocess_exec(
            *commands.RECORDER, "--db", log, *options, **pipes
        )

    async with http_upstream(handle) as url, asyncio.timeout(60):
        stopped = client = await start(log, "--url", url, *(["--listen", front] if front else []))
        if front:
            address = (await stopped.stderr.readline()).split()[-1]
            client = await start(tmp_path / "client.db", "--url", address)
        for message in request("initialize", 0), call(tool):
            client.stdin.write(json.dumps(message).encode() + b"\n")
        await client.stdout.readline()
        await arrived.wait()

        stopped.terminate()

        reply = json.loads(await client.stdout.readline())
        await client.communicate(b"")
        assert await stopped.wait() == 0
    assert (reply["id"], reply["error"]["message"]) == (1, STOPPED)
    (session,) = commands.replayed(log)
    assert (session["diverged"], session["calls"][0]["outcome"]) == (False, "error")
