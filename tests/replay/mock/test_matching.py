import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recorder.log.key import key
from recorder.overlay import Overlay
from replay.mock.placeholders import filling
from tests.support.playbook import Playbook, policy, text_result, tool

TOKEN, OTHER_TOKEN = "correct-horse-battery", "another-horse-staple"


def recorded(*calls, **setup):
    proxy = Playbook(**setup)
    proxy.initialize()
    for name, arguments, answer in calls:
        proxy.call(name, **arguments).server_answers(answer)
    return proxy


def test_ids_key_order_spelling_and_meta_do_not_matter(serve):
    client = serve(recorded(("add", {"a": 1, "b": 0.5}, "1.5")))()

    (answer,) = client.send_line(
        b'{"params":{"_meta":{"progressToken":7,"traceparent":"x"},"arguments":{"b":0.50,"a":1.0},'
        b'"name":"add"},"method":"tools/call","id":"1","jsonrpc":"2.0"}'
    )

    assert json.loads(answer) == {"jsonrpc": "2.0", "id": "1", "result": text_result("1.5")}


@pytest.mark.parametrize("arguments", [{}, {"arguments": None}, {"arguments": {}}])
def test_no_arguments_are_no_arguments_however_spelled(serve, arguments):
    client = serve(recorded(("now", {}, "noon")))()

    assert client.ask("tools/call", name="now", **arguments) == text_result("noon")


def test_close_numbers_and_booleans_are_different_calls(serve):
    client = serve(recorded(("get", {"n": 2**53}, "even"), ("get", {"n": 1}, "one")))()

    assert "arguments.n" in client.miss("get", n=2**53 + 1)
    assert "arguments.n" in client.miss("get", n=True)


def test_an_answer_keeps_what_strict_parsers_refuse(serve):
    proxy = recorded()
    call = proxy.call("odd", text="\ud83d")
    result = b'{"content":[],"n":NaN,"big":9007199254740993,"half":"\\ud83d"}'
    proxy.receive("server", b'{"jsonrpc":"2.0","id":%d,"result":%b}' % (call.id, result))
    request = {"id": 1, "method": "tools/call", "params": call.as_the_server_got_it}

    (answer,) = serve(proxy)().send_line(json.dumps(request).encode())

    assert result in answer


def test_a_miss_names_the_nearest_call_and_where_it_differs(serve):
    paths = ["/x/y.txt", "/a/c.txt", "/z.txt"]
    client = serve(recorded(*[("read_file", {"path": path}, "text") for path in paths]))()

    assert client.miss("read_file", path="/a/b.txt").splitlines() == [
        'No recorded answer for read_file {"path":"/a/b.txt"}.',
        'Nearest: call 2, which differs at arguments.path ("/a/c.txt").',
        "Record this call, or leave the argument out of matching with --ignore arguments.path.",
    ]


def test_a_miss_of_another_tool_or_method_says_so(serve):
    client = serve(recorded(("read_file", {"path": "a"}, "text")))()

    assert 'differs at name ("read_file")' in client.miss("read_files", path="a")
    assert "has no prompts/get request" in client.ask("prompts/get", name="x")["message"]


def test_an_ignored_argument_is_left_out(serve):
    proxy = recorded(("send", {"text": "hi", "nonce": 1}, "sent"), ("tick", {"nonce": 1}, "tock"))
    client = serve(proxy, ignore=["arguments.nonce"])()

    assert client.text("send", text="hi", nonce=2) == client.text("send", text="hi") == "sent"
    assert client.text("tick") == "tock"
    assert "differs at arguments.text" in client.miss("send", text="bye", nonce=3)


def test_a_recorded_error_is_played_and_is_no_miss(serve):
    proxy = recorded()
    error = {"code": -32602, "message": "Unknown tool", "data": {"name": "nope"}}
    proxy.server_sends(id=proxy.call("nope").id, error=error)
    client = serve(proxy)()

    assert client.call("nope") == error
    assert not client.misses


def test_a_call_that_never_got_its_answer_is_a_miss(serve):
    proxy = recorded()
    proxy.call("slow")

    assert "The recording ends before the answer to call 1." in serve(proxy)().miss("slow")


def test_a_crash_is_played_unless_another_session_got_through(serve):
    crashed, fine = recorded(), recorded(("flaky", {}, "fine"))
    crashed.call("flaky"), crashed.call("fatal")
    crashed.tell("exit", "server", {"status": 3})
    client = serve(crashed, fine)()

    assert client.text("flaky") == "fine"
    assert "exited with status 3" in client.call("fatal")["message"]


def loop(calls=16, **setup):
    proxy = recorded(**setup)
    proxy.lists(tool("doc", deterministic=True))
    for _ in range(calls):
        proxy.call("doc", name="sql").answered("the manual")
    return proxy


def test_the_recorded_policy_gives_its_notes_again(serve):
    client = serve(loop())()
    client.ask("tools/list")

    answers = [client.call("doc", name="sql") for _ in range(17)]

    assert answers[:2] == [text_result("the manual")] * 2
    assert [a["_meta"]["recorder/repeat"]["timesAsked"] for a in answers[2:]] == [*range(3, 18)]


@pytest.mark.parametrize(
    ("recorded_with", "overlay"), [("", Overlay(notes=False)), ("repeats.notes = false", Overlay())]
)
def test_without_notes_the_raw_loop_is_back_and_outlasts_the_recording(
    serve, recorded_with, overlay
):
    client = serve(loop(policy=policy(recorded_with)), overlay=overlay)()
    client.ask("tools/list")

    assert [client.text("doc", name="sql") for _ in range(17)] == ["the manual"] * 17


def test_a_batch_gets_one_array(serve):
    client = serve(recorded(("a", {}, "A"), ("b", {}, "B")), overlay=Overlay(notes=False))()
    batch = [{"id": name, "method": "tools/call", "params": {"name": name}} for name in "ab"]

    (answers,) = client.send_line(json.dumps(batch).encode())

    assert [(a["id"], a["result"]) for a in json.loads(answers)] == [
        ("a", text_result("A")),
        ("b", text_result("B")),
    ]


def test_a_line_that_is_no_message_gets_a_parse_error(serve):
    client = serve(recorded())()

    assert json.loads(*client.send_line(b"{oops"))["error"]["code"] == -32700
    assert client.send_line(b"\r") == []


class TestSecrets:
    def test_with_the_key_only_the_same_secret_matches(self, serve):
        calls = [("login", {"password": TOKEN}, "Ann"), ("login", {"password": OTHER_TOKEN}, "Bob")]
        client = serve(recorded(*calls, key=key()))()

        assert client.text("login", password=OTHER_TOKEN) == "Bob"
        assert client.text("login", password=TOKEN) == "Ann"
        assert "arguments.password" in client.miss("login", password="a-third-secret")

    def test_a_secret_from_the_environment_matches_inside_text(self, serve):
        call = ("run", {"line": f"deploy --as {TOKEN} now"}, "done")
        client = serve(recorded(call, key=key(), secrets={"API_TOKEN": TOKEN}))()

        assert client.text("run", line=f"deploy --as {TOKEN} now") == "done"
        assert client.miss("run", line="deploy --as nobody now")

    @pytest.mark.parametrize("has_another_key", [False, True])
    def test_without_the_key_any_string_matches_there(self, serve, has_another_key):
        if has_another_key:
            key()
        client = serve(recorded(("fetch", {"url": f"https://h/a?api_key={TOKEN}&p=1"}, "one")))()

        assert client.text("fetch", url="https://h/a?api_key=dummy&p=1") == "one"
        assert client.miss("fetch", url="https://h/a?api_key=dummy&p=2")

    def test_real_ambiguity_is_reported(self, serve):
        client = serve(
            recorded(
                ("whoami", {"password": TOKEN}, "Ann"),
                ("whoami", {"password": OTHER_TOKEN}, "Bob"),
                ("version", {"password": TOKEN}, "1.0"),
                ("version", {"password": OTHER_TOKEN}, "1.0"),
                ("login", {"user": "bob", "password": OTHER_TOKEN}, "welcome"),
            )
        )()

        assert client.text("version", password="dummy") == "1.0"
        assert "matches both call 1 and call 2" in client.miss("whoami", password="dummy")
        client.call("login", user="bob", password="dummy")
        assert client.text("whoami", password="dummy") == "Bob"

    def test_a_miss_shows_no_secret(self, serve):
        client = serve(recorded(("login", {"user": "ann", "password": TOKEN}, "welcome")))()

        text = client.miss("login", user="bob", password=OTHER_TOKEN)

        assert "differs at arguments.user" in text
        assert "horse" not in text

    @given(st.lists(st.text("ab", max_size=3), min_size=2, max_size=5), st.data())
    def test_whatever_fills_the_placeholders_matches(self, literals, data):
        holes = [f"[redacted:{number:012}]" for number in range(len(literals) - 1)]
        secrets = [data.draw(st.text("ab", min_size=1, max_size=4)) for _ in holes]

        def text(fillers):
            return "".join(a + b for a, b in zip(literals, [*fillers, ""], strict=True))

        assert text(filling(text(holes), text(secrets)).values()) == text(secrets)
