"""An HTTP recording keeps its statuses, streams and resumption."""

import asyncio
import contextlib
import json

import pytest

from recorder.core.events import Head
from recorder.log.reader import Log
from recorder.policy import Policy
from recorder.protocol.revisions import MODERN
from recorder.protocol.wire import CAPABILITIES_KEY, VERSION_KEY
from recorder.transports.framing.headers import logged
from replay.mock.http import RecordedHttpServer
from replay.mock.recording import Recording
from tests.support.playbook import LEGACY, Playbook, text_result

JSON, STREAM = {"content-type": "application/json"}, {"content-type": "text/event-stream"}
HELLO = {"protocolVersion": LEGACY, "capabilities": {}}
META = {"_meta": {VERSION_KEY: MODERN, CAPABILITIES_KEY: {}}}
SESSION = "mcp-session-id"


@contextlib.contextmanager
def exchange(proxy, method, params, sent, status=200, received=JSON):
    """Logs an exchange as the HTTP front does. Within it, the server has its say."""
    number = proxy.session.state.seq
    body = json.dumps({"id": 0, "method": method, "params": params}).encode()
    proxy.tell("http", "client", Head(logged(sent, body), "POST"), number)
    request = proxy.request(method, params, exchange=number)
    proxy.tell("http", "server", Head(received, status=status), number)
    yield request
    proxy.tell("closed", "server", exchange=number)


def with_session():
    proxy = Playbook()
    with exchange(proxy, "initialize", HELLO, {}, received=JSON | {SESSION: "s"}) as request:
        request.server_returns(HELLO)
    return proxy


@pytest.fixture
def send(tmp_path):
    """`send(proxy)` gives a function that makes one exchange with that recording's mock."""
    with contextlib.ExitStack() as stack:

        def mock(proxy):
            log = stack.enter_context(Log(proxy.save(tmp_path / "session.db")))
            server = RecordedHttpServer(Recording(log, log.sessions(), Policy()), pytest.fail)

            async def send(verb, headers, method, params):
                body = json.dumps({"id": 5, "method": method, "params": params}) if method else ""
                with await server.exchange(Head(headers, verb), body.encode()) as reply:
                    return reply, reply.stream and [frame async for frame in reply.stream]

            return lambda verb, headers, method=None, params=None: asyncio.run(
                send(verb, headers, method, params)
            )

        yield mock


def join(send):
    reply, _ = send("POST", {}, "initialize", HELLO)
    return {SESSION: reply.headers[SESSION]}


def test_each_client_gets_a_session_which_delete_ends(send):
    send = send(with_session())
    first, second = join(send), join(send)

    assert send("DELETE", first)[0].status == 200

    assert [send("POST", each, "ping", {})[0].status for each in (first, second)] == [404, 200]


def test_a_stream_that_the_server_cut_is_cut_and_can_be_resumed(send):
    proxy, call = with_session(), {"name": "slow"}
    with exchange(proxy, "tools/call", call, {SESSION: "s"}, received=STREAM) as request:
        proxy.tell("sse", "server", {"id": "7", "retry": 100, "empty": True}, request.exchange)
        proxy.tell("http", "client", Head({SESSION: "s", "last-event-id": "7"}, "GET"), 99)
        proxy.server_replies(request.id, text_result("done"), exchange=99)
    send = send(proxy)
    session = join(send)

    _, (priming,) = send("POST", session, "tools/call", call)
    _, (answer,) = send("GET", session | {"last-event-id": priming.id})

    assert (priming.data, priming.retry) == (b"", 100)
    assert json.loads(answer.data) == {"jsonrpc": "2.0", "id": 5, "result": text_result("done")}


def test_a_refusal_is_played_only_to_a_request_with_the_same_headers(send):
    proxy, call = Playbook(modern=True, shared=True), {"name": "doc"}
    with exchange(proxy, "tools/call", call, {"mcp-name": "other"}, 400) as request:
        proxy.server_sends(request.exchange, id=None, error={"code": -32020, "message": "Mismatch"})
    with exchange(proxy, "tools/call", call, {"mcp-name": "doc"}) as request:
        request.server_answers("the manual")
    send = send(proxy)

    def status(**headers):
        reply, frames = send("POST", headers, "tools/call", call | META)
        assert (json.loads(reply.body)["id"], frames) == (5, None)  # JSON stays JSON
        return reply.status

    assert status(**{"mcp-name": "doc"}) == status(**{"mcp-name": "doc", "accept": "*/*"}) == 200
    assert status(**{"mcp-name": "other"}) == 400


def test_a_null_error_beside_the_result_still_opens_a_session(send):
    proxy = Playbook()
    with exchange(proxy, "initialize", HELLO, {}, received=JSON | {SESSION: "s"}) as request:
        proxy.server_sends(request.exchange, id=request.id, result=HELLO, error=None)

    reply, _ = send(proxy)("POST", {}, "initialize", HELLO)

    assert SESSION in reply.headers
