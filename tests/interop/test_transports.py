"""Real clients and real servers, over every front and every back."""

import contextlib
import itertools

import pytest

from tests.interop import conformance, peers
from tests.interop.peers import DECLINE, LIST_TOOLS, accept, call, completion, drive
from tests.support.commands import rows

LISTEN = {
    "http": "http://127.0.0.1:{port}/mcp",
    "sse": "http://127.0.0.1:{port}/sse",
    "websocket": "ws://127.0.0.1:{port}/mcp",
}
TRANSPORTS = ["stdio", *LISTEN]
SIMPLE = "test_simple_text"


@pytest.fixture(scope="module")
def backs():
    """The options that name each kind of server."""
    with (
        peers.listening(peers.example("http")) as http,
        peers.listening(peers.example("sse")) as sse,
        peers.listening(peers.websocket_docs()) as websocket,
    ):
        ports = {"http": http, "sse": sse, "websocket": websocket}
        urls = {name: ["--url", LISTEN[name].format(port=port)] for name, port in ports.items()}
        yield urls | {"stdio": ["--", *peers.example()]}


@contextlib.contextmanager
def proxy(front, back, log, *options):
    """What a client connects to: a command or a URL."""
    command = [*peers.RECORDER, "--db", log, *options]
    if front == "stdio":
        yield [*command, *back]
    else:
        with peers.listening([*command, "--listen", LISTEN[front], *back]) as port:
            yield LISTEN[front].format(port=port)


def routes(fronts, backs, clients):
    """Every front with every back. The clients take turns."""
    pairs = itertools.product(fronts, backs)
    return [
        (front, back, clients[(n + n // len(backs)) % len(clients)])
        for n, (front, back) in enumerate(pairs)
    ]


LEGACY_ROUTES = routes(TRANSPORTS, TRANSPORTS, ["py1", "ts1"])
MODERN_ROUTES = routes(["stdio", "http"], ["stdio", "http", "sse"], ["py2-auto", "ts2-auto"])


@pytest.mark.parametrize(("front", "back", "client"), LEGACY_ROUTES + MODERN_ROUTES)
def test_the_loop_gets_its_notes(front, back, client, backs, tmp_path):
    log = tmp_path / "log.db"
    question = call("doc", {"name": "sql"}) if back == "websocket" else call(SIMPLE)

    with proxy(front, backs[back], log, "--deterministic", SIMPLE, "--single-client") as server:
        run = drive(client, server, [LIST_TOOLS, *[question] * 16])

    noted = ["recorder/repeat" in (outcome.result.get("_meta") or {}) for outcome in run.outcomes]
    assert noted[1:] == [False] * 2 + [True] * 14
    assert run.protocol == (peers.MODERN if client.endswith("auto") else peers.LEGACY)
    assert not run.faults
    outcomes = rows(log, "select outcome, count(*) from calls group by 1 order by 1")
    assert outcomes == [("answered", 2), ("noted", 14)]


@pytest.mark.parametrize(
    ("front", "back", "client"), routes(TRANSPORTS, ["stdio", "http", "sse"], ["ts1", "py1"])
)
def test_what_a_server_says_in_mid_call_arrives(front, back, client, backs, tmp_path):
    steps = [
        call("test_tool_with_logging"),
        call("test_tool_with_progress", progress=True),
        [call("test_sampling", {"prompt": "Hi"}), call("test_elicitation", {"message": "Who?"})],
    ]

    with proxy(front, backs[back], tmp_path / "log.db") as server:
        run = drive(
            client, server, steps, sample=[completion("Hello")], elicit=[accept(response="I")]
        )

    _, progressed, sampled, elicited = run.outcomes
    assert [heard["method"] for heard in run.notifications] == ["notifications/message"] * 3
    assert [update["progress"] for update in progressed.progress] == [0, 50, 100]
    assert "Hello" in sampled.text
    assert "accept" in elicited.text
    assert not run.faults


@pytest.mark.parametrize("front", ["stdio", "http"])
@pytest.mark.parametrize("client", ["py2-auto", "ts2-auto"])
def test_a_client_that_probes_falls_back_on_a_legacy_server(front, client, backs, tmp_path):
    with proxy(front, backs["websocket"], tmp_path / "log.db") as server:
        run = drive(client, server, [call("doc", {"name": "sql"})])

    assert run.protocol == peers.LEGACY
    assert run.outcomes[0].text.startswith("The manual of sql.")


@pytest.mark.parametrize("front", ["stdio", "http"])
def test_an_answer_arrives_on_a_resumed_stream(front, backs, tmp_path):
    log = tmp_path / "log.db"

    with proxy(front, backs["http"], log) as server:
        run = drive("ts1", server, [call("test_reconnection")])

    assert "Reconnection test completed" in run.outcomes[0].text
    assert rows(log, "select outcome from calls") == [("answered",)]


@pytest.mark.parametrize(
    ("front", "back", "client"),
    [
        ("http", "http", "py1"),
        ("http", "stdio", "ts2-legacy"),
        ("http", "http", "ts2-auto"),
        ("http", "stdio", "py2-auto"),
        ("sse", "http", "ts1"),
        ("websocket", "stdio", "py1"),
        ("stdio", "http", "py2-auto"),
    ],
)
def test_a_policy_works_over_the_network(front, back, client, backs, tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text(f'[tools]\nhide = ["test_image_*"]\n[confirm]\ntools = ["{SIMPLE}"]\n')
    steps = [call(SIMPLE), call(SIMPLE), LIST_TOOLS]

    with proxy(front, backs[back], tmp_path / "log.db", "--policy", policy) as server:
        run = drive(client, server, steps, elicit=[accept(approve=True), DECLINE])

    allowed, declined, listing = run.outcomes
    assert "simple text response" in allowed.text
    assert declined.result["isError"]
    assert "test_image_content" not in [tool["name"] for tool in listing.result["tools"]]
    assert len(run.elicitations) == 2
    assert not run.faults


def test_a_stdio_server_passes_the_stateless_conformance_checks_over_http(tmp_path):
    revision = peers.MODERN
    direct = conformance.direct(revision, tmp_path)
    command = [*peers.RECORDER, "--db", tmp_path / "log.db", "--listen", LISTEN["http"]]

    with peers.listening([*command, "--", *peers.example()]) as port:
        bridged = conformance.run(port, revision, tmp_path / "bridged")

    assert conformance.lost(direct, bridged) == {}
