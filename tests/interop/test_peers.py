"""The harness reports what real clients get, with no proxy in the way."""

import pytest

from tests.interop import peers
from tests.interop.peers import LIST_TOOLS, accept, call, completion, drive


@pytest.fixture(scope="module")
def urls():
    with (
        peers.listening(peers.example("http")) as http,
        peers.listening(peers.example("sse")) as sse,
    ):
        yield {"http": f"http://127.0.0.1:{http}/mcp", "sse": f"http://127.0.0.1:{sse}/sse"}


@pytest.mark.parametrize("transport", ["http", "sse"])
@pytest.mark.parametrize("client", ["py1", "py2-legacy", "ts1", "ts2-legacy"])
def test_a_legacy_client_reports_all_that_it_got(client, transport, urls):
    steps = [
        call("test_tool_with_logging"),
        call("test_tool_with_progress", progress=True),
        [call("test_sampling", {"prompt": "Hi"}), call("test_elicitation", {"message": "Who?"})],
        peers.read_resource("test://missing"),
    ]

    run = drive(
        client, urls[transport], steps, sample=[completion("Hello")], elicit=[accept(response="I")]
    )

    _, progressed, sampled, elicited, missing = run.outcomes
    assert run.protocol == peers.LEGACY
    assert [heard["method"] for heard in run.notifications] == ["notifications/message"] * 3
    assert [update["progress"] for update in progressed.progress] == [0, 50, 100]
    assert "Hello" in sampled.text
    assert "accept" in elicited.text
    assert [asked["message"] for asked in run.elicitations] == ["Who?"]
    assert "test://missing" in missing.error["message"]
    assert not run.faults


@pytest.mark.parametrize("client", ["py2-auto", "py2-modern", "ts2-auto"])
def test_a_modern_client_answers_input_required_rounds(client, urls):
    steps = [LIST_TOOLS, call("test_input_required_result_elicitation")]

    run = drive(client, urls["http"], steps, elicit=[accept(name="Ada")])

    assert run.protocol == peers.MODERN
    assert "Ada" in run.outcomes[1].text


@pytest.mark.parametrize("client", peers.WEBSOCKET_CLIENTS)
def test_a_later_step_can_use_an_earlier_answer(client):
    steps = [LIST_TOOLS, lambda got: call(got[0].result["tools"][0]["name"], {"name": "sql"})]

    with peers.listening(peers.websocket_docs()) as port:
        run = drive(client, f"ws://127.0.0.1:{port}/", steps)

    assert run.outcomes[1].text.startswith("The manual of sql.")


@pytest.mark.parametrize("client", ["py2-legacy", "ts1"])
def test_a_server_that_dies_at_once_fails_the_client(client):
    with pytest.raises(peers.ClientFailedError):
        drive(client, ["false"], [LIST_TOOLS])
