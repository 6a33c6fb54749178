"""Overlapping HTTP calls before a stdio server: who gets what, and whether the log says so."""

import asyncio
import contextlib
import json
import shutil
import sqlite3
import subprocess
import sys

import aiohttp
import pytest

from tests.support.commands import REPLAY, Peer, replay
from tests.support.network import (
    HTTP,
    Client,
    call,
    listening,
    messages,
    modern,
    notification,
    text,
    until,
)

SERVER = """
import json, sys

sys.stdout.reconfigure(newline="\\n")

def note(side, line):
    with open(sys.argv[1], "a") as transcript:
        print(side, line.strip(), file=transcript)

def say(**message):
    line = json.dumps({"jsonrpc": "2.0", **message})
    note("sent", line)
    print(line, flush=True)

held = []
for line in sys.stdin:
    note("read", line)
    request = json.loads(line)
    name = request["params"].get("name")
    if request["method"] == "initialize":
        say(id=request["id"], result={})
    elif name == "unreadable":
        say(error={"code": -32700, "message": "Too deep"})
    elif name in ("first", "second"):
        held.append(request)
    while name == "second" and held:
        request = held.pop()
        params = request["params"]
        progress = {"progressToken": params["_meta"]["progressToken"], "message": params["name"]}
        say(method="notifications/progress", params=progress)
        say(id=request["id"], result={"content": [{"type": "text", "text": params["name"]}]})
"""
VIEW = """
select source, body from events
where kind = 'message' and ? in (source, target) order by session_id, seq
"""


def tracked(tool, is_stateless):
    """Every call has the same id and the same progress token."""
    message, meta = call(tool, 7), {"progressToken": 7}
    if is_stateless:
        return modern(message, meta)
    return message | {"params": message["params"] | {"_meta": meta}}


@pytest.fixture(params=[False, True], ids=["session", "stateless"])
async def recorded(request, tmp_path):
    """Two calls that are answered in reverse, one that is given up, and one that is unreadable."""
    is_stateless = request.param
    log, transcript = tmp_path / "log.db", tmp_path / "transcript"
    transcript.touch()
    received = {}

    async def start(tool):
        posting = asyncio.create_task(client.post(tracked(tool, is_stateless)))
        await until(lambda: f'"{tool}"' in transcript.read_text())
        return posting

    with listening(log, HTTP, "--", sys.executable, "-c", SERVER, transcript) as (_, url):
        async with aiohttp.ClientSession() as pool:
            client = Client(pool, url)
            if not is_stateless:
                await client.initialize()
            for tool, posting in [(tool, await start(tool)) for tool in ("first", "second")]:
                received[tool] = [message async for message in messages(await posting)]
            received["unreadable"] = [await client.ask(tracked("unreadable", is_stateless))]
            abandoned = await start("abandoned")
            if is_stateless:
                abandoned.cancel()
            else:
                await client.post(notification("notifications/cancelled", requestId=7))
                (await abandoned).close()
            await until(lambda: "cancelled" in transcript.read_text().partition("abandoned")[2])
    return log, transcript, received


def view(log, side):
    with contextlib.closing(sqlite3.connect(log)) as db:
        return db.execute(VIEW, [side]).fetchall()


async def test_each_side_gets_its_own_messages_and_the_log_shows_them(recorded):
    log, transcript, received = recorded

    for tool in "first", "second":
        progress, answer = received[tool]
        assert progress["params"] == {"progressToken": 7, "message": tool}
        assert (answer["id"], text(answer)) == (7, tool)
    assert "Too deep" in received["unreadable"][0]["error"]["message"]

    servers = view(log, "server")
    logged = [f"{'sent' if source == 'server' else 'read'} {body}" for source, body in servers]
    assert logged == transcript.read_text().splitlines()
    to_client = [json.loads(body) for source, body in view(log, "client") if source != "client"]
    after_handshake = [message for message in to_client if message.get("id") != 0]
    assert after_handshake == received["second"] + received["first"] + received["unreadable"]


DAMAGE = [
    "set body = json_set(body, '$.id', 8) where action = 'forwarded' and target = 'server'",
    "set exchange = exchange + 1 where source = 'server' and method like '%/progress'",
    "set request = request - 1 where kind = 'failure'",
]


async def test_replay_and_a_what_if_follow_aliases_routes_and_errors_with_no_id(recorded, tmp_path):
    log, _, _ = recorded
    assert replay(log).returncode == 0
    assert "this policy changes no call" in replay(log, "--warn-loops").stdout

    for damage in DAMAGE:
        damaged = shutil.copy(log, tmp_path / "damaged.db")
        with contextlib.closing(sqlite3.connect(damaged)) as db, db:
            db.execute(f"update events {damage}")

        assert replay(damaged).returncode == 1, damage


async def test_the_mock_serves_aliased_calls_as_the_client_got_them(recorded, request):
    log, _, received = recorded
    is_stateless = "stateless" in request.node.name

    with Peer(*REPLAY, "serve", log, "--listen", HTTP, stderr=subprocess.PIPE) as mock:
        async with aiohttp.ClientSession() as pool:
            client = Client(pool, mock.stderr.readline().split()[-1].decode())
            if not is_stateless:
                await client.initialize()
            response = await client.post(tracked("second", is_stateless))
            served = [message async for message in messages(response)]
        mock.terminate()

    assert served == received["second"]
