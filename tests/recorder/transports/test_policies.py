"""What the rules send, on the Streamable HTTP front: their own requests, and their questions."""

import asyncio
import contextlib
import json
import uuid

import aiohttp
import pytest
from aiohttp import web

from recorder.overlay import Overlay
from recorder.protocol import wire
from tests.support import server
from tests.support.network import (
    HTTP,
    SCRIPTED,
    Client,
    answer,
    call,
    event,
    event_stream,
    http_upstream,
    listening,
    messages,
    modern,
    notification,
    proxy,
    request,
    text,
    until,
)

POLICY = """
[tools]
hide = ["crash"]

[confirm]
tools = ["write"]
timeout_seconds = {timeout}

[edit]
read = {{ tool = "read" }}
write = {{ tool = "write" }}
trust_reads = true
"""
APPROVAL = {"action": "accept", "content": {"approve": True}}
CAN_ASK = {wire.CAPABILITIES_KEY: {"elicitation": {}}}


@pytest.fixture(params=["stdio", "http"])
def guarded(request, tmp_path):
    """The HTTP server is a proxy with no policy, which checks session ids and `Mcp-*` headers."""

    @contextlib.asynccontextmanager
    async def start(timeout=60):
        (tmp_path / "policy.toml").write_text(POLICY.format(timeout=timeout))
        policy = Overlay(tmp_path / "policy.toml").over()
        async with contextlib.AsyncExitStack() as stack:
            back = SCRIPTED
            if request.param == "http":
                back = (await stack.enter_async_context(proxy(SCRIPTED))).url
            yield await stack.enter_async_context(proxy(back, policy=policy))

    return start


async def confirmed(client, message):
    """A legacy call, whose question comes on its own stream."""
    stream = messages(await client.post(message))
    question = await anext(stream)
    assert question["method"] == "elicitation/create"
    reply = await client.post({"jsonrpc": "2.0", "id": question["id"], "result": APPROVAL})
    assert reply.status == 202
    (last,) = [message async for message in stream]
    return last


async def confirmed_in_rounds(client, message):
    message = modern(message, CAN_ASK)
    asked = (await client.ask(message))["result"]
    responses = dict.fromkeys(asked["inputRequests"], APPROVAL)
    again = {"inputResponses": responses, "requestState": asked["requestState"]}
    return await client.ask(message | {"params": message["params"] | again})


async def test_a_legacy_edit_reads_asks_and_writes(guarded):
    async with guarded() as running:
        client = await running.client().initialize(elicitation={})
        await confirmed(client, call("write", path="a.txt", content="one two"))

        edited = await confirmed(
            client, call("edit_snippet", path="a.txt", find="two", replace="2")
        )

        assert not edited["result"].get("isError")
        assert text(await client.ask(call("read", path="a.txt"))) == "one 2"


async def test_a_modern_edit_reads_asks_and_writes(guarded):
    async with guarded() as running:
        client = running.client()
        await confirmed_in_rounds(client, call("write", path="a.txt", content="one two"))

        edit = call("edit_snippet", path="a.txt", find="two", replace="2")
        edited = await confirmed_in_rounds(client, edit)

        assert not edited["result"].get("isError")
        assert text(await client.ask(modern(call("read", path="a.txt")))) == "one 2"


async def test_a_question_that_gets_no_answer_times_out(guarded):
    async with guarded(timeout=0.05) as running:
        client = await running.client().initialize(elicitation={})

        reply = await client.ask(call("write", path="a", content="x"))

        assert reply["result"]["isError"]
        assert text(await client.ask(call("read", path="a"))) == ""


async def test_cancelling_a_held_call_ends_its_stream(guarded):
    async with guarded() as running:
        client = await running.client().initialize(elicitation={})
        stream = messages(await client.post(call("write", 7, path="a", content="x")))
        await anext(stream)

        await client.post(notification("notifications/cancelled", requestId=7))

        assert [message["method"] async for message in stream] == ["notifications/cancelled"]


async def test_a_batch_with_a_hidden_tool_is_answered_as_one_array(guarded):
    async with guarded() as running:
        client = await running.client().initialize()

        replies = await client.ask([call("crash", 1, status=1), call("echo", 2, text="fine")])

        refused, echoed = sorted(replies, key=lambda reply: reply["id"])
        assert "error" in refused or refused["result"]["isError"]
        assert text(echoed) == "fine"
        assert not running.events("exit")


async def test_a_body_that_the_guards_cannot_read_is_refused(guarded):
    async with guarded() as running:
        client = await running.client().initialize()

        response = await client.post(json.dumps(call("crash", status=1)).encode("utf-16"))

        assert response.status == 400
        assert "cannot check" in (await response.json())["error"]["message"]


async def test_the_proxys_own_request_has_the_clients_credentials_and_may_fail(tmp_path):
    seen = []

    async def handle(http, message):
        if message["method"] == "tools/list":
            return {"id": message["id"], "result": {"tools": server.LISTING}}
        seen.append((http.headers["authorization"], http.headers["mcp-name"]))
        return web.Response(status=500, text="out of order")

    (tmp_path / "policy.toml").write_text(POLICY.format(timeout=60))
    policy = Overlay(tmp_path / "policy.toml").over()
    edit = modern(call("edit_snippet", path="a.txt", find="two", replace="2"))
    async with http_upstream(handle) as url, proxy(url, policy=policy) as running:
        reply = await running.client().ask(edit, {"authorization": "Bearer mine"})

    assert seen == [("Bearer mine", "read")]
    assert "out of order" in text(reply)


async def test_edits_of_one_file_from_several_sessions_all_land(tmp_path):
    path = tmp_path / "file.txt"
    path.write_text("a0 a1 a2 a3")
    (tmp_path / "policy.toml").write_text(POLICY.format(timeout=60).replace('["write"]', "[]"))

    async def handle(http, message):
        if message["method"] == "tools/list":
            return {"id": message["id"], "result": {"tools": server.LISTING}}
        arguments = message["params"].get("arguments", {})
        if "content" in arguments:
            path.write_text(arguments["content"])
        session = {"mcp-session-id": http.headers.get("mcp-session-id", uuid.uuid4().hex)}
        return web.json_response(answer(message["id"], path.read_text()), headers=session)

    async def edit(address, n):
        client = await Client(pool, address).initialize()
        await client.ask(call("edit_snippet", path=str(path), find=f"a{n}", replace=f"b{n}"))

    async with http_upstream(handle) as url, aiohttp.ClientSession() as pool:
        options = "--policy", tmp_path / "policy.toml", "--url", url
        with listening(tmp_path / "log.db", HTTP, *options) as (_, address):
            await asyncio.gather(*(edit(address, n) for n in range(4)))

    assert path.read_text() == "b0 b1 b2 b3"


async def test_the_proxys_request_for_a_resumed_call_has_that_callers_credentials(tmp_path):
    (tmp_path / "policy.toml").write_text(
        '[tools]\nmode = "core"\ncore = ["start"]\n'
        '[[tools.groups]]\nname = "g"\ntools = ["x"]\nwhen = { tool = "status", path = "up" }'
    )
    probes, bob_came = [], asyncio.Event()

    async def handle(http, message):
        if message is None:
            response = await event_stream(http)
            await bob_came.wait()
            await response.write(event(answer(1, "started")))
            return response
        if message["params"].get("name") == "start":
            return await event_stream(http, b"id: 1\ndata:\n\n")
        if message["params"].get("name") == "status":
            probes.append(http.headers["authorization"])
        return {"id": message["id"], "result": {"tools": [{"name": "start"}, {"name": "status"}]}}

    policy = Overlay(tmp_path / "policy.toml").over()
    async with http_upstream(handle) as url, proxy(url, policy=policy) as running:
        ann = {"authorization": "Ann"}
        await (await running.client().post(call("start"), ann)).read()
        resumed = await running.client().get(ann | {"last-event-id": "1"})
        await running.client().ask(request("ping", 2), {"authorization": "Bob"})
        bob_came.set()
        await until(lambda: probes)
        resumed.close()

    assert probes == ["Ann"]
