import pytest

from recorder.errors import UserError
from replay.model.endpoint import ContextFullError, Endpoint, EndpointError
from tests.support.chat import HANG, HANG_UP, Status, says


def ask(url, variable=None, timeout=30):
    return Endpoint.at(url, variable, timeout, model="m", seed=None).ask({"messages": []})


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("", "/v1/chat/completions"),
        ("/v1/", "/v1/chat/completions"),
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/openai?api-version=1", "/openai/chat/completions?api-version=1"),
    ],
)
def test_the_url_may_be_the_server_its_base_or_the_chat_itself(chat, given, path):
    assert ask(chat.url + given).message["content"] == "done"
    assert chat.heads == [(path, None)]
    assert chat.requests == [{"model": "m", "messages": []}]


def test_a_key_for_another_service_is_sent_only_when_it_is_named(chat, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "theirs\n")
    ask(chat.url)
    ask(chat.url, "OPENAI_API_KEY")
    monkeypatch.setenv("REPLAY_API_KEY", "ours")
    ask(chat.url)
    assert [key for _, key in chat.heads] == [None, "Bearer theirs", "Bearer ours"]


def test_a_key_comes_from_the_environment_only(chat):
    with pytest.raises(UserError, match="no user or password"):
        ask(chat.url.replace("//", "//me:secret@"))
    with pytest.raises(UserError, match=r"^The variable that --api-key-env names is not set"):
        ask(chat.url, "sk-typed-in-by-mistake")


def test_an_error_never_shows_the_key(chat, monkeypatch):
    monkeypatch.setenv("REPLAY_API_KEY", "hunter2")
    chat.script = [Status(401, '{"error": {"message": "Wrong key: hunter2."}}')]
    with pytest.raises(EndpointError, match=r"^HTTP 401 Wrong key: \[redacted\]$"):
        ask(chat.url)


def test_a_passing_fault_is_tried_again(chat):
    chat.script = [Status(429), HANG_UP, Status(503), says("at last")]
    assert ask(chat.url).message["content"] == "at last"


@pytest.mark.parametrize(
    ("reply", "cause", "tries"),
    [
        (Status(500, "out of\nmemory"), "HTTP 500 out of memory", 4),
        (Status(404, '{"error": "model not found"}'), "HTTP 404 model not found", 1),
        (Status(401), "Put the key in REPLAY_API_KEY", 1),
        (Status(307, headers=[("Location", "/elsewhere")]), "HTTP 307", 1),
        (Status(200, "<html>"), "no chat completion: <html>", 1),
        ({"choices": []}, "no chat completion", 1),
    ],
)
def test_a_lasting_fault_is_named(chat, reply, cause, tries):
    chat.script = [reply]
    with pytest.raises(EndpointError, match=cause):
        ask(chat.url)
    assert len(chat.requests) == tries


def test_a_reply_that_does_not_come_times_out(chat):
    chat.script = [HANG]
    with pytest.raises(EndpointError, match=r"no reply in 0\.05 s"):
        ask(chat.url, timeout=0.05)


def test_a_full_context_is_told_from_a_fault(chat):
    chat.script = [Status(400, "request (9000 tokens) exceeds the available context size")]
    with pytest.raises(ContextFullError):
        ask(chat.url)


def test_a_reasoning_model_gets_the_token_limit_under_the_name_that_it_takes(chat):
    refusal = (
        "Unsupported parameter: 'max_tokens' is not supported with this model. "
        "Use 'max_completion_tokens' instead."
    )
    chat.script = lambda request: Status(400, refusal) if "max_tokens" in request else says("ok")
    endpoint = Endpoint.at(chat.url, None, 30, max_tokens=50)

    replies = [endpoint.ask({"messages": []}).message["content"] for _ in range(2)]

    assert replies == ["ok", "ok"]
    assert [request.get("max_completion_tokens") for request in chat.requests] == [None, 50, 50]
