"""Whom the fronts let in, and the options that set them up."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from urllib.parse import urlsplit

import pytest

from recorder.cli.endpoints import upstream_options
from recorder.errors import UserError
from recorder.protocol import wire
from recorder.transports.framing.exchanges import POSTING
from recorder.transports.fronts.listening import Listen
from tests.support import commands
from tests.support.network import (
    HTTP,
    SCRIPTED,
    SSE,
    WEBSOCKET,
    InProcess,
    answer,
    call,
    http_upstream,
    listening,
    proxy,
    request,
    text,
)

FRONTS = pytest.mark.parametrize("front", [HTTP, SSE, WEBSOCKET])
UPGRADE = {
    "connection": "upgrade",
    "upgrade": "websocket",
    "sec-websocket-version": "13",
    "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


async def knock(running, headers=None):
    """Open a session in the front's own way."""
    if running.url.startswith("ws"):
        return await running.pool.get(running.url, headers=UPGRADE | (headers or {}))
    if running.url.endswith("/sse"):
        return await running.client().get(headers)
    return await running.client().post(request("initialize"), headers)


@FRONTS
async def test_a_foreign_host_or_origin_is_turned_away(front):
    strangers = [
        {"host": "site.example"},
        {"host": "localhost.site.example"},
        {"origin": "http://site.example"},
        {"origin": "null"},
    ]
    async with proxy(SCRIPTED, front) as running:
        statuses = [(await knock(running, headers)).status for headers in strangers]
        assert (statuses, running.events()) == ([421, 421, 403, 403], [])

        async with await knock(
            running, {"host": "localhost", "origin": "http://[::1]:6274"}
        ) as let_in:
            assert let_in.status in (101, 200)


@FRONTS
async def test_a_token_is_required_once_it_is_set(front):
    async with proxy(SCRIPTED, front, token="sesame") as running:
        for wrong in {}, {"authorization": "Bearer sesam"}, {"authorization": "Basic sesame"}:
            assert (await knock(running, wrong)).status == 401
        async with await knock(running, {"authorization": "bearer sesame"}) as let_in:
            assert let_in.status in (101, 200)


@FRONTS
async def test_one_session_too_many_is_refused(front):
    async with proxy(SCRIPTED, front, max_sessions=1) as running, await knock(running):
        refused = await knock(running)

        assert (refused.status, "--max-sessions" in await refused.text()) == (503, True)


async def test_the_token_goes_no_further():
    async def handle(http, message):
        return answer(1, http.headers.get("authorization", "none"))

    async with http_upstream(handle) as url, proxy(url, token="sesame") as running:
        reply = await running.client().ask(call("echo"), {"authorization": "Bearer sesame"})

    assert text(reply) == "none"


async def test_a_message_over_the_limit_is_refused_before_it_is_sent():
    async with proxy(SCRIPTED) as running:
        reader, writer = await asyncio.open_connection("127.0.0.1", Listen.at(running.url).port)
        head = b"POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n"
        writer.write(head % (wire.MAX_MESSAGE_BYTES + 1))

        reply = await reader.readuntil(b"}}")
        writer.close()

    assert reply.startswith(b"HTTP/1.1 413") and b"over 128 MiB" in reply


def test_off_loopback_needs_a_token_and_then_takes_any_host():
    with pytest.raises(UserError, match="RECORDER_TOKEN"):
        Listen.at("http://0.0.0.0:8000/mcp")
    listen = Listen.at("http://0.0.0.0:8000/mcp", token="sesame")
    headers = {"host": "box.example:8000", "authorization": "Bearer sesame"}

    assert listen.objection("/mcp", headers) is None
    assert listen.objection("/mcp", headers | {"origin": "http://site.example"})[0] == 403


@pytest.mark.parametrize(
    "url", ["8000", "https://localhost/", "http://localhost:port", "http://[/"]
)
def test_a_bad_address_is_named(url):
    with pytest.raises(UserError, match="--listen takes a URL"):
        Listen.at(url)


def test_headers_come_from_the_command_line_or_the_environment(monkeypatch):
    monkeypatch.setenv("KEY", "Bearer abc\n")

    upstream = upstream_options(url=HTTP, header=["X-Team:  a:b"], header_env=["Authorization=KEY"])

    assert upstream.headers == {"x-team": "a:b", "authorization": "Bearer abc"}


@pytest.mark.parametrize(
    ("header", "from_env"),
    [(["Bearer secret"], []), (["A: secret\r\nB: c"], []), ([], ["A=secret"])],
)
def test_a_bad_header_is_refused_without_being_shown(header, from_env):
    with pytest.raises(UserError) as refusal:
        upstream_options(url=HTTP, header=header, header_env=from_env)

    assert "secret" not in str(refusal.value)


def test_a_port_in_use_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        url = f"http://127.0.0.1:{taken.getsockname()[1]}/mcp"
        done = commands.recorder(
            "--db", tmp_path / "log.db", "--listen", url, "--", *commands.SERVER
        )

    assert f"Cannot listen on {url}" in commands.one_line_error(done)


@pytest.mark.posix("signals")
def test_a_signal_ends_the_servers_and_completes_the_log(tmp_path):
    log = tmp_path / "log.db"
    with commands.proxy(log, "--listen", HTTP, stderr=subprocess.PIPE) as running:
        url = running.stderr.readline().split()[-1].decode()
        body = json.dumps(request("initialize")).encode()
        urllib.request.urlopen(urllib.request.Request(url, body, POSTING)).close()

        running.send_signal(signal.SIGTERM)

        assert (running.stderr.read(), running.wait()) == (b"", 0)
    assert commands.rows(log, "select kind from events order by seq")[-2:] == [("exit",), ("end",)]
    assert os.listdir(tmp_path) == ["log.db"]


def test_stdio_to_stdio_loads_nothing_of_the_network(tmp_path):
    timed = [sys.executable, "-X", "importtime", "-m", "recorder"]

    done = commands.run(timed, "--db", tmp_path / "log.db", "--", *commands.SERVER)

    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "recorder.transports.fronts.stdio" in loaded
    assert not loaded & {"aiohttp", "anyio", "asyncio", "websockets", "yarl"}


async def test_a_stdio_server_does_not_inherit_the_token(monkeypatch):
    monkeypatch.setenv("RECORDER_TOKEN", "for-the-clients")
    async with proxy(SCRIPTED) as running:
        client = await running.client().initialize()
        reply = await client.ask(call("surroundings", name="RECORDER_TOKEN"))

    assert json.loads(text(reply)) == [os.getcwd(), None]


@pytest.mark.parametrize(
    ("header", "status"),
    [
        (b"Mcp-Name: \xff", b"200"),
        (b"X-Api-Key: abcdefgh\xff", b"200"),
        (b"Content-Encoding: gzip", b"400"),
    ],
)
async def test_an_odd_header_is_no_fault_of_the_proxy(header, status):
    head = await head_of_reply(InProcess, header)

    assert head.split()[1] == status
    assert (b"Connection: close" in head) is (status == b"400")


async def test_the_bytes_of_a_header_pass_both_ways_in_any_encoding():
    header = b'x-file: name="caf\xe9.txt"; other="caf\xc3\xa9.txt"'

    async def echo(request, message):
        value = dict(request.raw_headers)[b"x-file"]
        request.transport.write(
            b"HTTP/1.1 202 OK\r\nx-file: %b\r\nContent-Length: 0\r\n\r\n" % value
        )
        request.transport.close()

    async with http_upstream(echo) as url:
        assert header in await head_of_reply(url, header)


async def head_of_reply(server, header):
    body = json.dumps(request("initialize")).encode()
    head = b"POST /mcp HTTP/1.1\r\nHost: localhost\r\n%b\r\nContent-Length: %d\r\n\r\n"
    async with proxy(server) as running:
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(running.url).port)
        writer.write(head % (header, len(body)) + body)
        reply = await reader.readuntil(b"\r\n\r\n")
        writer.close()
    return reply


@pytest.mark.posix("ulimit")
def test_a_low_limit_on_open_files_is_raised(tmp_path):
    limited = "sh", "-c", 'ulimit -Sn 32; exec "$@"', "sh", *commands.RECORDER
    body = json.dumps(request("initialize")).encode()
    with listening(tmp_path / "log.db", HTTP, "--", *commands.SERVER, program=limited) as (_, url):
        for _ in range(8):
            with urllib.request.urlopen(urllib.request.Request(url, body, POSTING)) as response:
                assert "result" in json.load(response)
