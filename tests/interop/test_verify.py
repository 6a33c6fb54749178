"""Real clients' sessions with real servers verify from the same starting state, and only so."""

import shutil
import subprocess
import sys

import pytest

from replay.api import diff, snapshot, verify
from tests.interop import peers
from tests.interop.peers import LIST_TOOLS, Step, accept, call, completion, drive, recorded


def assert_all_same(report):
    assert report.ok and {check.status for check in report.checks} == {"same"}, str(report)


def assert_only_unsure(report):
    """What reads a skipped write's work fails, and nothing is blamed on the server."""
    assert {check.status for check in report.checks if not check.ok} == {"unsure"}, str(report)


def tampered(server, old, new):
    """The server, with one piece of text replaced in all that it says."""
    script = (
        "import subprocess, sys\n"
        "for line in subprocess.Popen(sys.argv[3:], stdout=subprocess.PIPE, text=True).stdout:\n"
        "    print(line.replace(*sys.argv[1:3]), end='', flush=True)"
    )
    return [sys.executable, "-c", script, old, new, *server]


@pytest.mark.parametrize("client", ["py2-auto", "ts1"])
def test_everything(client, tmp_path):
    log, again = tmp_path / "everything.db", tmp_path / "again.db"
    steps = [
        LIST_TOOLS,
        call("echo", {"message": "hello"}),
        call("get-sum", {"a": 2, "b": 3}),
        call("get-tiny-image"),
        call("get-structured-content", {"location": "Chicago"}),
        call("get-resource-reference", {"resourceType": "Text", "resourceId": 1}),
        call("get-resource-reference", {"resourceType": "Blob", "resourceId": 2}),
        call("trigger-long-running-operation", {"duration": 0.1, "steps": 2}, progress=True),
        call("trigger-sampling-request", {"prompt": "Hi"}),
        call("trigger-elicitation-request"),
        Step("resources/list"),
        peers.read_resource("demo://resource/dynamic/text/1"),
        peers.get_prompt("simple-prompt"),
    ]
    replies = {"sample": [completion("Hello")], "elicit": [accept(name="Ada")]}
    for file in log, again:
        drive(client, recorded(file, peers.everything()), steps, **replies)
    options = {"allow": ["trigger-*"], "folder": tmp_path / "snapshots"}

    assert_all_same(verify(log, peers.everything(), allow=["trigger-*"]))
    assert_all_same(diff(log, again))
    assert snapshot(log, update=True, **options).ok
    assert_all_same(snapshot(log, peers.everything(), **options))


class TestFilesystem:
    @pytest.fixture
    def start(self, tmp_path):
        def start():
            shutil.rmtree(folder := tmp_path / "files", ignore_errors=True)
            folder.mkdir()
            (folder / "a.txt").write_text("rows=3\n")
            return folder

        return start

    @pytest.fixture
    def log(self, tmp_path, start):
        folder = start()
        a, b = ({"path": str(folder / name)} for name in ("a.txt", "b.txt"))
        steps = [
            LIST_TOOLS,
            call("list_allowed_directories"),
            call("read_text_file", a),
            call("write_file", b | {"content": "new"}),
            call("get_file_info", b),  # the age of a.txt depends on how soon the client starts
            call("read_text_file", b),
            call("list_directory", {"path": str(folder)}),
            call("directory_tree", {"path": str(folder)}),
            call("search_files", {"path": str(folder), "pattern": "*.txt"}),
        ]
        drive("ts2-auto", recorded(tmp_path / "files.db", peers.filesystem(folder)), steps)
        return tmp_path / "files.db"

    def test_unchanged(self, log, start, tmp_path):
        assert_all_same(verify(log, peers.filesystem(start()), allow=["write_file"]))

        elsewhere = start().rename(tmp_path / "elsewhere")
        assert_all_same(verify(log, peers.filesystem(elsewhere), allow=["write_file"]))

        assert_only_unsure(verify(log, peers.filesystem(folder := start())))
        assert not (folder / "b.txt").exists()

    @pytest.mark.parametrize(
        ("old", "new", "line"),
        [
            ("rows=3", "rows=999", 'result.content[0].text: "rows=3\\n" -> "rows=999\\n"'),
            ('"structuredContent"', '"_meta"', "result.structuredContent: removed"),
            ('"required":["path"', '"required":["mode","path"', 'new required argument "mode"'),
            ('"result":{"content"', '"result":{"isError":true,"content"', "isError: added true"),
        ],
    )
    def test_a_planted_change(self, log, start, old, new, line):
        report = verify(log, tampered(peers.filesystem(start()), old, new))

        assert not report.ok
        assert line in str(report)


@pytest.mark.parametrize("client", ["py1", "ts2-legacy"])
def test_memory(client, tmp_path):
    log = tmp_path / "memory.db"
    ada = {"name": "Ada", "entityType": "person", "observations": ["writes programs"]}
    steps = [
        LIST_TOOLS,
        call("read_graph"),
        call("create_entities", {"entities": [ada]}),
        call("search_nodes", {"query": "programs"}),
        call("read_graph"),
        call("delete_entities", {"entityNames": ["Ada"]}),
        call("read_graph"),
    ]
    drive(client, recorded(log, peers.memory(tmp_path / "recorded.jsonl")), steps)

    assert_all_same(verify(log, peers.memory(tmp_path / "all.jsonl"), allow=["*"]))
    assert_only_unsure(verify(log, peers.memory(tmp_path / "reads.jsonl")))


@pytest.mark.parametrize("client", ["py2-auto", "ts1"])
def test_git(client, tmp_path):
    log, repository = tmp_path / "git.db", tmp_path / "repository"
    repository.mkdir()
    (repository / "a.txt").write_text("one\n")
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for args in ["init", "-q"], ["add", "."], [*author, "commit", "-qm", "First"]:
        subprocess.run(["git", *args], cwd=repository, check=True)
    (repository / "a.txt").write_text("two\n")
    shutil.copytree(repository, tmp_path / "start")
    here = {"repo_path": str(repository)}
    steps = [
        LIST_TOOLS,
        call("git_status", here),
        call("git_diff_unstaged", here),
        call("git_log", here),
        call("git_show", here | {"revision": "HEAD"}),
        call("git_add", here | {"files": ["a.txt"]}),
        call("git_status", here),
        call("git_commit", here | {"message": "Second"}),
        lambda got: call("git_show", here | {"revision": got[-1].text.split()[-1]}),
        call("git_log", here),
    ]
    drive(client, recorded(log, peers.git(repository)), steps)

    def from_the_start(**options):
        shutil.rmtree(repository)
        shutil.copytree(tmp_path / "start", repository)
        return verify(log, peers.git(repository), **options)

    assert (report := from_the_start()).ok, str(report)
    assert_all_same(from_the_start(allow=["git_add", "git_commit"], varies=["id"]))
    # This comes last, since a commit in the recording's own second would have its hash.
    # A second run finds the commit already made, so it cannot show that the hash varies.
    assert_only_unsure(from_the_start(allow=["git_add", "git_commit"]))


@pytest.mark.parametrize(
    ("client", "transport", "tool"),
    [
        ("py2-modern", "http", "test_input_required_result_request_state"),
        ("py1", "http", "test_sampling"),
        ("ts1", "sse", "test_sampling"),
    ],
)
def test_a_stdio_recording_verifies_against_a_url(client, transport, tool, tmp_path):
    log = tmp_path / "example.db"
    arguments = {"prompt": "Hi"} if tool == "test_sampling" else {}
    steps = [LIST_TOOLS, call("test_simple_text"), call(tool, arguments)]
    replies = {"sample": [completion("Hello")], "elicit": [accept(ok=True)]}
    run = drive(client, recorded(log, peers.example()), steps, **replies)
    assert not run.outcomes[-1].result.get("isError")

    with peers.listening(peers.example(transport)) as port:
        url = f"http://127.0.0.1:{port}/{'mcp' if transport == 'http' else 'sse'}"
        assert_all_same(verify(log, url, allow=["test_*"]))
