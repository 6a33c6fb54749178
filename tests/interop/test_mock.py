"""Recordings of real servers play to real clients, in either era, with the servers absent."""

import functools
import shutil
import subprocess

import pytest

from recorder.log.reader import Log
from replay.mock import Mock
from tests.interop import peers
from tests.interop.peers import LIST_TOOLS, REPLAY, Step, accept, call, completion, drive, recorded
from tests.support.mocking import Client
from tests.support.spec import needs_spec

CLIENTS = ["py1", "py2-auto", "ts1", "ts2-auto"]
ASKED = {"elicit": [accept(name="Ann", check=True)], "sample": [completion("Hi")]}


def filesystem(folder):
    note = {"path": str(folder / "note.txt")}
    (folder / "note.txt").write_text("old ☃")
    return peers.filesystem(folder), [
        LIST_TOOLS,
        call("read_text_file", note),
        call("write_file", note | {"content": "new"}),
        [call("read_text_file", note), call("list_directory", {"path": str(folder)})],
        call("read_text_file", {"path": str(folder / "missing.txt")}),
    ]


def memory(folder):
    ann = {"name": "Ann", "entityType": "person", "observations": ["likes tea"]}
    return peers.memory(folder / "graph.jsonl"), [
        LIST_TOOLS,
        call("read_graph"),
        call("create_entities", {"entities": [ann]}),
        call("read_graph"),
        call("delete_entities", {"entityNames": ["Ann"]}),
        call("read_graph"),
    ]


def git(folder):
    repository = {"repo_path": str(folder)}
    command = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in ["init", "-q"], ["commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "First"]:
        subprocess.run([*command, *words], check=True)
    (folder / "a.txt").write_text("a")
    return peers.git(folder), [
        LIST_TOOLS,
        call("git_status", repository),
        call("git_add", repository | {"files": ["a.txt"]}),
        call("git_status", repository),
        call("git_show", repository | {"revision": "no-such-revision"}),
    ]


def everything(_folder):
    return peers.everything(), [
        Step("prompts/list"),
        LIST_TOOLS,
        call("get-sum", {"a": 0.1, "b": 2}),
        [call("get-tiny-image"), call("get-structured-content", {"location": "Chicago"})],
        peers.get_prompt("args-prompt", {"city": "Oslo"}),
        Step("resources/list"),
        peers.read_resource("demo://resource/static/document/architecture.md"),
    ]


def everything_in_mid_call(_folder):
    return peers.everything(), [
        Step("prompts/list"),
        call("trigger-long-running-operation", {"duration": 0.2, "steps": 2}, progress=True),
        call("trigger-sampling-request", {"prompt": "Hello?"}),
        call("trigger-elicitation-request"),
    ]


def example_in_rounds(_folder):
    return peers.example(), [
        call("test_tool_with_progress", progress=True),
        call("test_input_required_result_elicitation"),
        call("test_input_required_result_sampling"),
    ]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Records a session once, and deletes the files that its server worked on."""

    @functools.cache
    def record(session, client):
        folder = tmp_path_factory.mktemp("server").resolve()
        log = tmp_path_factory.mktemp("log") / "session.db"
        server, steps = session(folder)
        live = drive(client, recorded(log, server), steps, **ASKED)
        shutil.rmtree(folder)
        return log, steps, live

    return record


def serve(log, misses, *options):
    return [*REPLAY, "serve", str(log), "--misses", str(misses), *options]


def substance(run):
    """What was answered, less what the eras spell differently."""
    envelope = ("_meta", "resultType", "ttlMs", "cacheScope")
    seen = []
    for outcome in run.outcomes:
        assert outcome.error is None
        result = {key: value for key, value in outcome.result.items() if key not in envelope}
        if "tools" in result:
            result["tools"] = [(tool["name"], tool["inputSchema"]) for tool in result["tools"]]
        seen.append(result)
    return seen


PLAIN_SESSIONS = pytest.mark.parametrize(
    ("session", "recorded_by"),
    [(filesystem, "ts1"), (memory, "ts1"), (everything, "ts1"), (git, "ts2-auto")],
)


@needs_spec
@PLAIN_SESSIONS
@pytest.mark.parametrize("modern", [False, True])
def test_every_message_is_valid_for_its_revision(recording, session, recorded_by, modern):
    path, steps, _ = recording(session, recorded_by)
    with Log(path) as log:
        client = Client(Mock(log, log.sessions()), modern=modern)  # it checks what it receives

        client.ask("server/discover" if modern else "ping")
        for batch in steps:
            for step in batch if isinstance(batch, list) else [batch]:
                client.ask(step.method, **step.params)

    assert not client.misses


@pytest.mark.parametrize("client", CLIENTS)
@PLAIN_SESSIONS
def test_any_client_gets_what_the_server_said(recording, tmp_path, session, recorded_by, client):
    log, steps, live = recording(session, recorded_by)

    run = drive(client, serve(log, tmp_path / "misses"), steps)

    assert run.protocol == (peers.MODERN if client.endswith("auto") else peers.LEGACY)
    assert substance(run) == substance(live)
    assert (run.faults, (tmp_path / "misses").read_text()) == ([], "")


def test_a_read_that_was_recorded_only_before_a_write_is_a_miss_after_it(tmp_path):
    log, (a, b) = tmp_path / "session.db", ({"path": str(tmp_path / name)} for name in "ab")
    for name in "ab":
        (tmp_path / name).write_text("old")
    reads = [call("read_text_file", each) for each in (a, b)]
    steps = [LIST_TOOLS, *reads, call("write_file", a | {"content": "new"})]
    drive("ts1", recorded(log, peers.filesystem(tmp_path)), steps)

    *_, written, other = drive("py1", serve(log, tmp_path / "misses"), steps + reads).outcomes

    assert "This client's write_file" in written.error["message"]
    assert other.text == "old"


@pytest.mark.parametrize(
    ("session", "recorded_by", "client"),
    [
        (everything_in_mid_call, "py1", "py2-legacy"),
        (everything_in_mid_call, "py1", "ts1"),
        (example_in_rounds, "py2-auto", "py2-modern"),
        (example_in_rounds, "py2-auto", "ts2-auto"),
    ],
)
def test_progress_sampling_and_elicitation_play(recording, tmp_path, session, recorded_by, client):
    log, steps, live = recording(session, recorded_by)

    run = drive(client, serve(log, tmp_path / "misses"), steps, **ASKED)

    assert substance(run) == substance(live)
    assert [o.progress for o in run.outcomes] == [o.progress for o in live.outcomes]
    assert any(outcome.progress for outcome in run.outcomes)
    assert (len(run.elicitations), len(run.samplings)) == (1, 1)


@pytest.mark.parametrize(
    ("session", "recorded_by", "client"),
    [(everything_in_mid_call, "py1", "ts2-auto"), (example_in_rounds, "py2-auto", "ts1")],
)
def test_across_eras_they_get_a_clear_error(recording, tmp_path, session, recorded_by, client):
    log, steps, _ = recording(session, recorded_by)

    run = drive(client, serve(log, tmp_path / "misses"), steps, **ASKED)

    assert all("needs the client in mid-call" in o.error["message"] for o in run.outcomes[-2:])


FRONTS = ["http://127.0.0.1:{port}/mcp", "http://127.0.0.1:{port}/sse", "ws://127.0.0.1:{port}"]


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize("session", [memory, everything_in_mid_call])
def test_every_front_serves_each_client_from_the_start(recording, tmp_path, session, front):
    log, steps, live = recording(session, "ts1" if session is memory else "py1")

    with peers.listening(serve(log, tmp_path / "misses", "--listen", front)) as port:
        runs = [drive(client, front.format(port=port), steps, **ASKED) for client in ("py1", "ts1")]

    assert [substance(run) for run in runs] == [substance(live)] * 2
    assert (tmp_path / "misses").read_text() == ""


@pytest.mark.parametrize(
    ("client", "asks"),
    [
        ("ts1", call("test_elicitation", {"message": "Name?"})),
        ("ts2-auto", call("test_input_required_result_elicitation")),
    ],
)
def test_an_http_recording_plays_over_http_and_stdio(tmp_path, client, asks):
    log, misses, url = tmp_path / "session.db", tmp_path / "misses", FRONTS[0]
    steps = [call("test_tool_with_progress", progress=True), asks]
    with peers.listening(peers.example("http")) as server:
        proxy = [*peers.RECORDER, "--db", log, "--url", url.format(port=server), "--listen", url]
        with peers.listening(proxy) as port:
            live = drive(client, url.format(port=port), steps, **ASKED)

    with peers.listening(serve(log, misses, "--listen", url)) as port:
        over_http = drive(client, url.format(port=port), steps, **ASKED)
    over_stdio = drive(client, serve(log, misses), steps, **ASKED)

    assert (len(live.outcomes[0].progress), len(live.elicitations)) == (3, 1)
    assert over_http == over_stdio == live
