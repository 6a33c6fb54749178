"""The `recorder` command between a client and a server, over real pipes."""

import ctypes
import json
import os
import random
import subprocess
import sys

import pytest

from recorder.transports.framing.lines import Lines
from tests.support.commands import (
    RECORDER,
    SERVER,
    is_private,
    one_line_error,
    proxy,
    recorder,
    replay,
    replayed,
    rows,
    run,
)
from tests.support.server import MANUAL

NOT_FOUND = ctypes.FormatError(2).rstrip(".") if sys.platform == "win32" else "No such file"
CAT = [sys.executable, "-c", "import os\nwhile data := os.read(0, 9999): os.write(1, data)"]
ODD_TRAFFIC = [
    b"A banner, which is not JSON \xff\xfe\x1b[31m",
    b"",
    '{"jsonrpc": "2.0", "method": "x/y", "params": {"_meta": {"a": "é😀"}}, "more": 1}\r'.encode(),
    b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":null}',
    b'{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"absent"}}',
    b'{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"null","arguments":null}}',
    b'{"id":4,"method":"tools/call","params":{"name":"nan","arguments":{"a":NaN,"b":"\\ud83d"}}}',
    b'{"id":5,"method":"tools/call","params":{"name":"big","arguments":{"n":9007199254740993}}}',
    b'{"method":"notifications/progress","params":{"progressToken":1,"progress":1.0e0}}',
    b'{"id":"s","method":"sampling/createMessage","params":{"maxTokens":100}}',
    *(b'{"id":%b,"result":{"text":"\\ud83d"}}' % i for i in (b"1", b"2", b"3", b"4", b"5", b'"s"')),
]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / "session.db"


def test_a_stuck_client_gets_notes_and_the_session_replays(log):
    with proxy(log, "--single-client") as client:
        client.ask("tools/list")
        texts = [client.text("doc", name="sql") for _ in range(16)]
        at_the_server = client.text("doc_calls")
        assert client.finish() == 0

    assert texts[:2] == [MANUAL] * 2 and len(MANUAL) == 17_073
    assert all(len(text) < 400 for text in texts[2:])
    assert at_the_server == "16"
    assert [path.name for path in log.parent.iterdir()] == ["session.db"]
    assert is_private(log)
    (session,) = replayed(log)
    assert (session["diverged"], session["complete"]) == (False, True)
    assert rows(log, "select outcome, count(*) from calls where tool = 'doc' group by 1") == [
        ("answered", 2),
        ("noted", 14),
    ]


def test_another_connection_is_answered_in_full(log):
    for _ in range(2):
        with proxy(log, "--deterministic", "doc", "--single-client") as client:
            assert [client.text("doc") == MANUAL for _ in range(3)] == [True, True, False]


def test_odd_traffic_is_relayed_byte_for_byte_however_it_is_split_and_in_any_locale(log):
    stream = b"\n".join([*ODD_TRAFFIC, b"cut off"])
    rng, env = random.Random(0), os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    with proxy(log, server=CAT, env=env) as client:
        sent = 0
        while sent < len(stream):
            client.write(stream[sent : (sent := sent + rng.randint(1, 9))])
        client.stdin.close()
        assert client.stdout.read() == stream

    recorded = "select coalesce(raw, cast(body as blob)) from events where target = ? order by seq"
    for side in "client", "server":
        assert [line for (line,) in rows(log, recorded, side)] == stream.split(b"\n")
    assert rows(log, "select count(*) from events where not json_valid(body)") == [(0,)]
    assert rows(log, "select tool, arguments from calls") == [
        (None, "{}"),
        ("absent", "{}"),
        ("null", "{}"),
        ("nan", '{"a":"NaN","b":"\ufffd"}'),
        ("big", '{"n":9007199254740993}'),
    ]
    assert replayed(log)[0]["calls"][4]["arguments"] == {"n": 9007199254740993}
    assert replay(log, env=env).returncode == 0


@pytest.mark.parametrize("size", [65 * 1024, 50_000_000])
def test_a_long_line_is_relayed_and_recorded_whole(log, size):
    with proxy(log) as client:
        assert client.text("big", size=size) == "y" * size

    assert rows(log, "select length(json_extract(result, '$.content[0].text')) from calls") == [
        (size,)
    ]


def test_a_line_past_the_limit_is_dropped_once_and_the_next_one_is_read():
    dropped = []
    lines = Lines(lambda: dropped.append(True), limit=10)

    read = [lines.feed(chunk) for chunk in (b"a\n123456", b"789012", b"345", b"6\nb\n")]

    assert (read, dropped) == ([[b"a"], [], [], [b"b"]], [True])


def test_a_flood_of_stderr_is_passed_on_and_recorded(log, tmp_path):
    with (tmp_path / "stderr").open("wb") as errors, proxy(log, stderr=errors) as client:
        assert client.text("shout", size=256 * 1024) == "done"

    assert (tmp_path / "stderr").stat().st_size == 256 * 1024
    assert rows(log, "select count(*) from events where kind = 'stderr'") == [(256,)]


def test_the_server_has_the_folder_and_environment_of_the_proxy(log, tmp_path):
    with proxy(log, cwd=tmp_path, env=os.environ | {"COLOUR": "green"}) as client:
        assert json.loads(client.text("surroundings", name="COLOUR")) == [str(tmp_path), "green"]


def test_when_the_server_dies_each_call_gets_an_error_and_its_status_is_ours(log):
    with proxy(log) as client:
        client.send("tools/call", name="hang")
        client.send("tools/call", name="crash", arguments={"status": 3})
        errors = [client.read(), client.read()]
        assert client.wait(30) == 3

    assert [error["id"] for error in errors] == [1, 2]
    assert all("exited with status 3" in error["error"]["message"] for error in errors)


def test_requests_piped_in_are_answered_even_if_a_rule_must_ask_first(log, tmp_path):
    (tmp_path / "policy.toml").write_text("tools.hide = ['write']")
    call = {
        "id": 1,
        "method": "tools/call",
        "params": {"name": "echo", "arguments": {"text": "hi"}},
    }

    with proxy(log, "--policy", tmp_path / "policy.toml") as client:
        out, _ = client.communicate(json.dumps(call).encode() + b"\n")

    assert json.loads(out)["result"]["content"][0]["text"] == "hi"


def test_no_secret_reaches_any_file_and_live_traffic_keeps_them(log, private_state):
    names = ["argv", "url", "env", "argument", "header", "stderr"]
    secret = {name: f"Zq8{name}Secret41x" for name in names} | {"result": "ghp_" + "aB3" * 12}
    url = f"postgres://me:{secret['url']}@db/app"
    server = [*SERVER, "--token", secret["argv"], url]
    env = os.environ | {"SERVICE_API_KEY": secret["env"], "AUTH_ENABLED": "true"}
    text = f"It is true: {secret['result']}, {secret['env']}, {secret['argv']}, {secret['url']}."

    def files():
        return b"".join(path.read_bytes() for path in log.parent.iterdir())

    with proxy(log, server=server, env=env, stderr=subprocess.PIPE) as client:
        headers = {"Authorization": f"Bearer {secret['header']}"}
        assert client.text("echo", text=text, password=secret["argument"], headers=headers) == text
        client.text("complain", text=f"connecting to https://x/?token={secret['stderr']}")
        assert secret["stderr"].encode() in client.stderr.readline()
        while_running = files()

    for content in while_running, files():
        assert b"It is true: [redacted:" in content
        assert [name for name in secret if secret[name].encode() in content] == []
    assert replayed(log)[0]["diverged"] is False
    assert is_private(private_state / "redaction.key")


def test_no_redact_keeps_secrets(log):
    with proxy(log, "--no-redact") as client:
        client.call("echo", password="correct-horse")

    assert rows(log, "select arguments from calls") == [('{"password":"correct-horse"}',)]


def test_the_default_log_is_in_the_state_folder_or_where_the_environment_says(private_state, log):
    recorder("--", *CAT)
    recorder("--name", "chosen", "--", *CAT, env=os.environ | {"RECORDER_DB": str(log)})

    assert (private_state / "session.db").exists()
    assert "Replayed" in replay().stdout
    assert rows(log, "select name from sessions") == [("chosen",)]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "command after --"),
        (["--", "no-such-server"], f"no-such-server: {NOT_FOUND}"),
        (["--policy", "absent.toml", "--", "cat"], "absent.toml: No such file"),
        (["--db", ".", "--", "cat"], "is a folder"),
        (["--determinstic", "x", "--", "cat"], "--determinstic"),
    ],
)
def test_bad_usage_gets_one_line(args, cause):
    done = run(RECORDER, *args)

    assert cause in one_line_error(done)
    assert done.stdout == ""


@pytest.mark.posix("sh")
def test_a_server_that_dies_in_mid_line_does_not_take_the_error_with_it(log):
    with proxy(log, server=["sh", "-c", 'read _; printf \'{"id":1,"res\'']) as client:
        client.send("ping")

        assert client.stdout.readline() == b'{"id":1,"res\n'
        assert "exited" in client.read()["error"]["message"]


def test_a_client_that_writes_thousands_of_refused_calls_before_it_reads_is_not_stalled(log):
    with proxy(log, "--stop-after", "2") as client:
        client.text("doc"), client.text("doc")
        ids = [client.send("tools/call", name="doc") for _ in range(3000)]

        assert [client.read()["id"] for _ in ids] == ids


@pytest.mark.posix("non-blocking pipes")
def test_non_blocking_pipes_lose_nothing(log):
    def unblock():
        os.set_blocking(0, False)
        os.set_blocking(1, False)

    with proxy(log, preexec_fn=unblock) as client:
        assert [len(client.text("big", size=300_000)) for _ in range(2)] == [300_000] * 2


def test_a_listing_piped_in_has_the_groups_that_a_probe_finds(log, tmp_path):
    group = "{ name = 'g', tools = ['write'], when = { tool = 'doc' } }"
    (tmp_path / "policy.toml").write_text(f"tools = {{ mode = 'core', groups = [{group}] }}")

    with proxy(log, "--policy", tmp_path / "policy.toml") as client:
        out, _ = client.communicate(b'{"id":1,"method":"tools/list"}\n')

    assert [tool["name"] for tool in json.loads(out)["result"]["tools"]] == ["write"]
