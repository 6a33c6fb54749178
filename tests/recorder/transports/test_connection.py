"""The HTTP+SSE and WebSocket fronts."""

import json

import pytest
from websockets import ConnectionClosedOK
from websockets.asyncio.client import connect

from tests.support.network import (
    SCRIPTED,
    SSE,
    WEBSOCKET,
    Puppet,
    call,
    frames,
    proxy,
    text,
    until,
)


async def test_a_websocket_client_hears_of_a_crash_and_is_hung_up_on():
    async with proxy(SCRIPTED, WEBSOCKET) as running:
        peer = await connect(running.url, subprotocols=["mcp"], proxy=None)
        await peer.send(json.dumps(call("crash", status=3), indent=1))

        assert peer.subprotocol == "mcp"
        assert "exited with status 3" in await peer.recv()
        with pytest.raises(ConnectionClosedOK):
            await peer.recv()


async def test_broken_text_does_not_end_a_websocket():
    puppet = Puppet()
    async with (
        proxy(lambda: puppet, WEBSOCKET) as running,
        connect(running.url, proxy=None) as peer,
    ):
        await peer.send(json.dumps(call("read")))
        await puppet.hears()

        await puppet.says(b'{"id":1,"result":"caf\xe9"}')

        assert json.loads(await peer.recv())["result"] == "caf\ufffd"


async def test_an_sse_endpoint_lasts_as_long_as_its_stream():
    async with proxy(SCRIPTED, SSE) as running:
        client = running.client()
        response = await client.get()
        stream = frames(response)
        client.url = running.url.removesuffix("/sse") + (await anext(stream)).data.decode()

        assert (await client.post(call("echo", text="hi"))).status == 202
        assert text(json.loads((await anext(stream)).data)) == "hi"

        response.close()
        await until(lambda: running.events("end"))
        assert (await client.post(call("echo"))).status == 404
