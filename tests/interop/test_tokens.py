"""OAuth sign-in, against an authorization server on loopback."""

import asyncio
import base64
import contextlib
import json
import os
import subprocess
import sys
import time
from asyncio import to_thread
from unittest.mock import Mock

import aiohttp
import psutil
import pytest

from recorder.core.events import Head
from recorder.transports import ServerError
from recorder.transports.connect import Upstream, http_server
from recorder.transports.signin import SignIn, account, folder_for
from recorder.transports.signin.authorizer import load_account
from tests.support import commands
from tests.support.authorization import protected
from tests.support.browser import BROWSER
from tests.support.network import (
    HTTP,
    SSE,
    WEBSOCKET,
    Client,
    call,
    calling,
    http_upstream,
    listening,
    modern,
    notification,
    proxy,
    request,
    text,
    until,
)


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setenv("BROWSER", BROWSER)
    for desktop in "DISPLAY", "WAYLAND_DISPLAY":  # no test may open a real browser
        monkeypatch.delenv(desktop, raising=False)
    async with protected() as running:
        yield running


def signing_in(server, **options):
    return calling(Upstream(url=server.url, sign_in=SignIn(opens_browser=True, **options)))


async def outcome(caller, message):
    """The answer's text, or why there is none."""
    heard = await caller.asks(message)
    while "waiting" in heard:
        heard = await caller.hears()
    return heard.get("cause") or text(heard)


async def sign_in(server, **options):
    async with signing_in(server, **options) as caller:
        assert await outcome(caller, call("read")) == "done"


def recorder_at(server, log):
    command = *commands.RECORDER, "--db", log, "--url", server.url
    return commands.Peer(*command, stderr=subprocess.PIPE)


async def test_three_proxies_make_one_sign_in_and_one_refresh(server, log):
    server.may_consent.clear()
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(recorder_at(server, log)) for _ in range(3)]
        for client in clients:
            client.send("initialize")
        notices = [await to_thread(client.read) for client in clients]
        server.may_consent.set()
        greetings = [await to_thread(client.read) for client in clients]
        server.valid.clear()
        answers = await asyncio.gather(*(to_thread(client.text, "read") for client in clients))

    assert all("sign in to 127.0.0.1" in notice["params"]["data"] for notice in notices)
    assert all("result" in greeting for greeting in greetings)
    assert answers == ["done"] * 3 and server.seen["read"] == 3
    steps = "register", "authorize", "authorization_code", "refresh_token"
    assert [server.seen[step] for step in steps] == [1, 1, 1, 1]
    assert commands.replay(log).returncode == 0


async def test_an_expired_token_is_renewed_unseen(server, monkeypatch):
    await sign_in(server)
    server.valid.clear()
    refused, later = server.seen["refused"], time.time() + 2 * server.lifetime
    monkeypatch.setattr(time, "time", lambda: later)

    async with signing_in(server) as caller:
        assert text(await caller.asks(call("read"))) == "done"

    assert (server.seen["refresh_token"], server.seen["authorize"]) == (1, 1)
    assert server.seen["refused"] == refused


async def test_a_token_is_only_in_its_private_store(server, tmp_path, log, private_state):
    def files():
        everything = [*tmp_path.rglob("*"), *private_state.rglob("*")]
        return [path for path in everything if path.is_file() and path.name != "oauth.sqlite3"]

    with recorder_at(server, log) as client:
        client.send("initialize")
        await to_thread(lambda: [client.read(), client.read()])
        await to_thread(client.ask, "tools/list")
        echoed = await to_thread(client.text, "echo")
        server.valid.clear()
        await to_thread(client.text, "echo")
        error = await to_thread(client.ask, "tools/call", name="crash")
        process = psutil.Process(client.pid)
        places = [str([each.cmdline() for each in [process, *process.children(True)]]), str(error)]
        places += [path.read_bytes().decode("latin-1") for path in files()]  # with the journal
        await to_thread(client.finish)
        places.append(client.stderr.read().decode())
    url = "--url", server.url
    for command in [
        ("export", log, "-o", tmp_path / "export.jsonl"),
        ("snapshot", log, "--update", *url),
        ("verify", log, *url),
    ]:
        done = await to_thread(commands.replay, *command, cwd=tmp_path)
        assert done.returncode in (0, 1), done.stderr
        places.append(done.stdout + done.stderr)
    places += [path.read_bytes().decode("latin-1") for path in files()]

    assert echoed == " and ".join(server.issued[:2])
    assert server.seen["echo"] > 4 and server.seen["authorize"] == 1
    assert "[redacted:" in (tmp_path / "export.jsonl").read_text(encoding="utf-8")
    assert [token for token in server.issued if token in "".join(places)] == []
    if sys.platform != "win32":
        store = folder_for(server.url) / "oauth.sqlite3"
        assert [path.stat().st_mode & 0o077 for path in (store, store.parent)] == [0, 0]


async def test_a_token_goes_to_no_other_origin(server):
    reached = []

    async def elsewhere(http, message):
        reached.append(http.headers.get("authorization"))
        return {"id": 1, "result": {"content": [{"text": "other"}]}}

    await sign_in(server)
    async with http_upstream(elsewhere) as server.redirect:
        async with signing_in(server) as caller:
            assert "another origin" in await outcome(caller, call("read"))
        async with calling(server.redirect) as caller:
            assert await outcome(caller, call("read")) == "other"

    assert reached == [None]
    assert server.issued[0] not in "".join(server.at_issuer)


async def test_an_open_port_does_not_lend_out_the_sign_in(server, log, monkeypatch):
    async def ask(*tokens):
        with listening(log, HTTP, "--url", server.url, quiet=False) as (_, url):
            async with aiohttp.ClientSession() as pool:
                sent = [{"authorization": f"Bearer {token}"} if token else {} for token in tokens]
                return [(await Client(pool, url).post(call("read"), one)).status for one in sent]

    await sign_in(server)

    assert await ask(None) == [401]
    monkeypatch.setenv("RECORDER_TOKEN", "for-clients")
    assert await ask(None, "wrong", "for-clients") == [401, 401, 200]
    assert (server.seen["read"], server.seen["authorize"]) == (2, 1)


@pytest.mark.parametrize("front", [SSE, WEBSOCKET])
async def test_nor_does_any_other_front(server, front):
    await sign_in(server)

    async with proxy(server.url, front) as running, calling(running.url) as caller:
        reply = await caller.asks(call("read"))

    assert "RECORDER_TOKEN" in reply["error"]["message"]


@pytest.mark.parametrize(
    ("user", "accepts_tokens", "cause"),
    [
        ("refuses", True, "sign-in was refused"),
        ("leaves", True, "Timed out waiting"),
        ("agrees", False, "new access token was rejected"),
    ],
)
async def test_a_failed_sign_in_opens_no_more_windows(
    server, monkeypatch, user, accepts_tokens, cause
):
    server.user, server.accepts_tokens = user, accepts_tokens
    windows = Mock(wraps=account.open_browser)
    monkeypatch.setattr(account, "open_browser", windows)
    if user == "leaves":
        monkeypatch.setattr(account, "WAIT_SECONDS", 0.01)

    for _ in range(2):
        async with signing_in(server) as caller:
            for _ in range(3):
                said = await outcome(caller, call("read"))
                assert cause in said and "recorder login" in said and "recorder unwrap" in said
    assert windows.call_count == 1

    server.user, server.accepts_tokens = "agrees", True
    monkeypatch.setattr(account, "WAIT_SECONDS", 60)
    monkeypatch.setattr(account, "PAUSE_SECONDS", 0)
    await sign_in(server)


async def test_a_client_that_keeps_restarting_the_proxy_gets_two_windows(server):
    server.user = "leaves"
    for windows in 1, 2:
        async with signing_in(server) as caller:
            await caller.sends(call("read"))
            await until(lambda: server.seen["authorize"] == windows)  # noqa: B023

    async with signing_in(server) as caller:
        assert "left unfinished" in await outcome(caller, call("read"))


async def test_login_ends_the_wait_for_a_window_that_was_closed(server):
    server.user = "leaves"
    async with signing_in(server) as caller:
        asking = asyncio.create_task(outcome(caller, call("read")))
        await until(lambda: server.asked)
        server.user = "agrees"
        done = await to_thread(commands.recorder, "login", server.url)

        assert (done.returncode, await asking) == (0, "done")


async def test_a_stream_that_nobody_waits_for_opens_no_window(server, capsys):
    client = http_server(Upstream(url=server.url, sign_in=SignIn(opens_browser=True)))
    listen = Head({"mcp-protocol-version": "2025-06-18"}, "GET")

    with pytest.raises(ServerError, match="HTTP 401"):
        await client.exchange(listen, b"")
    await client.close()

    assert (server.seen["authorize"], capsys.readouterr().err) == (0, "")


async def test_logout_clears_a_damaged_store(server):
    await sign_in(server)
    (folder_for(server.url) / "oauth.sqlite3").write_bytes(b"damaged" * 100)
    async with signing_in(server) as caller:
        assert "recorder logout" in await outcome(caller, call("read"))

    assert await load_account(server.url, SignIn()).log_out() is False
    await sign_in(server)


async def test_a_sign_in_outlives_the_request_that_began_it(server):
    server.may_consent.clear()

    async with signing_in(server) as caller:
        await caller.sends(modern(call("given_up")))
        await until(lambda: server.seen["authorize"])
        await caller.sends(notification("notifications/cancelled", requestId=1))
        server.may_consent.set()

        assert await outcome(caller, call("read", 2)) == "done"
    assert (server.seen["authorize"], server.seen["given_up"]) == (1, 0)


async def test_a_handshake_that_follows_a_probe_is_told_why_it_waits(server):
    server.may_consent.clear()
    upstream = Upstream(url=server.url, sign_in=SignIn(opens_browser=True))

    async with (
        proxy(upstream, WEBSOCKET, token="sesame") as running,
        calling(running.url, authorization="Bearer sesame") as caller,
    ):
        await caller.sends(modern(request("server/discover", 1)))  # it allows no notification
        await until(lambda: running.events("waiting"))
        notice = await caller.asks(request("initialize", 2))
        server.may_consent.set()
        answered = {(await caller.hears())["id"] for _ in range(2)}

    assert "sign in to 127.0.0.1" in notice["params"]["data"] and answered == {1, 2}


async def test_a_missing_scope_is_asked_for_or_named(server):
    await sign_in(server, scopes=("read",))

    async with calling(server.url) as caller:
        assert 'the scope "write"' in await outcome(caller, call("write"))
    async with signing_in(server) as caller:
        assert await outcome(caller, call("write")) == "done"

    assert (server.asked["scope"], server.seen["write"]) == ("read write", 1)


async def test_the_doctor_opens_no_browser_and_says_how_to_sign_in(server, tmp_path):
    entry = {"command": commands.RECORDER[0], "args": ["-m", "recorder", "--url", server.url]}
    (config := tmp_path / "c.json").write_text(json.dumps({"servers": {"s": entry}}))

    done = await to_thread(commands.recorder, "doctor", config, "--timeout", 100)

    assert done.returncode == 1
    assert "recorder login" in done.stdout


async def test_a_known_client_is_used_and_remembered(server):
    server.registers = False
    async with signing_in(server) as caller:
        assert "--client-id" in await outcome(caller, call("read"))

    await sign_in(server, client_id="known", client_secret="its-secret")
    server.valid.clear()

    async with calling(server.url) as caller:
        assert await outcome(caller, call("read")) == "done"
    assert "refresh_token" in server.at_issuer[-1]
    assert base64.b64encode(b"known:its-secret").decode() in server.at_issuer[-1]


@pytest.mark.parametrize("header", ["authorization", "x-api-key"])
async def test_a_wrong_credential_in_a_header_starts_no_sign_in(server, header):
    upstream = Upstream((), server.url, {header: "wrong"}, sign_in=SignIn(opens_browser=True))

    async with calling(upstream) as caller:
        assert "HTTP 401" in await outcome(caller, call("read"))

    assert server.at_issuer == []


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a browser")
async def test_without_a_browser_login_takes_a_pasted_address(server, monkeypatch):
    monkeypatch.delenv("BROWSER")
    async with signing_in(server) as caller:
        assert "No browser" in await outcome(caller, call("read"))

    with commands.Peer(*commands.RECORDER, "login", server.url, stderr=subprocess.PIPE) as login:
        address = (await to_thread(login.stdout.readline)).decode().strip()
        async with aiohttp.request("GET", address, allow_redirects=False) as page:
            login.write(f"{address}\n".encode())  # a slip, which must not end the sign-in
            await to_thread(next, (line for line in login.stderr if b"not the address" in line))
            login.write(f" '{page.headers['location']}'\r\n".encode())
        assert await to_thread(login.wait, 60) == 0
    await sign_in(server)

    out = await to_thread(commands.recorder, "logout", server.url)

    assert "revoked" in out.stderr and server.seen["revoke"]
    assert await load_account(server.url, SignIn()).log_out() is None
    async with calling(server.url) as caller:
        assert "recorder login" in await outcome(caller, call("read"))


async def test_the_sdk_is_not_imported_unless_a_server_asks(log):
    async def handle(http, message):
        return {"id": 1, "result": {}}

    options = {"input": json.dumps(call("a")), "env": os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}}
    async with http_upstream(handle) as url:
        done = await to_thread(commands.recorder, "--db", log, "--url", url, **options)

    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "result" in done.stdout and "aiohttp" in imported
    assert not imported & {"mcp", "httpx2"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("login ws://127.0.0.1:1", "http://"),
        ("login http://127.0.0.1:1 --client-id a --client-secret-env UNSET", "must be set"),
        ("login http://127.0.0.1:1 --client-metadata-url http://127.0.0.1:1/a", "https://"),
        ("login http://127.0.0.1:1 --redirect-uri http://localhost/callback", "has a port"),
        (f"--url http://127.0.0.1:1 --scope a --listen {HTTP}", "RECORDER_TOKEN"),
    ],
)
def test_bad_options_are_named(arguments, cause):
    assert cause in commands.one_line_error(commands.recorder(*arguments.split()))
