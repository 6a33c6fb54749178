"""Starting and ending a server on Windows. `make windows` runs these under Wine."""

import json
import sys
from pathlib import Path

import psutil
import pytest

from recorder.places import open_shared, sqlite_uri
from tests.support.commands import one_line_error, proxy, recorder

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows, or Wine")


@pytest.fixture
def script(tmp_path):
    """A .cmd that hands its arguments to a program, as npx.cmd does."""

    def write(code):
        folder = tmp_path / "my tools"
        folder.mkdir()
        (folder / "server.py").write_text(code)
        (folder / "server.cmd").write_text(f'@"{sys.executable}" "%~dp0server.py" %*\n')
        return folder / "server.cmd"

    return write


@pytest.mark.parametrize(
    "args",
    [
        ["postgres://h/db?a=1&b=2", "a|b", "<c>", "(d)"],
        ["pkg@^1.2", "^^", "!OS!"],
        ["%OS%", "100%", "a%20b%2Cc", "%%", "%1", "%~dp0", '%" & echo "%'],
        ['{"a": "b & c"}', '"', 'a\\"b'],
        ["two words", "", "C:\\My Files\\", "a=b,c;d"],
    ],
)
def test_arguments_reach_a_script_intact(log, script, args):
    server = script("import json, sys; print(json.dumps(sys.argv[1:]))")

    done = recorder("--db", log, "--", server, *args)

    assert json.loads(done.stdout) == args


@pytest.mark.parametrize(
    ("word", "cause"), [("a\nb", "line break"), ("a" * 8200, "too long")], ids=["break", "length"]
)
def test_an_argument_that_would_be_cut_is_refused(log, script, word, cause):
    assert cause in one_line_error(recorder("--db", log, "--", script(""), word))


def test_a_log_may_have_a_unc_path():
    uri = sqlite_uri(Path(r"\\host\share\my logs\a.db"), "rw")

    assert uri == "file:////host/share/my%20logs/a.db?mode=rw"


def test_a_journal_segment_can_be_removed_under_its_reader(tmp_path):
    (segment := tmp_path / "segment").write_bytes(b"frames")

    with open(segment, "rb", opener=open_shared) as file:
        segment.unlink()
        assert file.read() == b"frames"


def client_dies(client):
    client.send("ping")
    client.stdin.close()
    client.stdout.close()


@pytest.mark.parametrize(
    "ending", [lambda client: client.stdin.close(), client_dies, lambda client: client.kill()]
)
def test_what_a_script_has_started_ends_with_the_proxy(log, script, ending):
    server = script("import os, time; print(os.getpid(), flush=True); time.sleep(100)")
    with proxy(log, server=[server]) as client:
        child = psutil.Process(client.read())
        ending(client)
        client.wait(30)

    child.wait(30)
    assert not child.is_running()


def test_a_call_that_is_open_when_the_input_closes_is_answered(log, script):
    answer = {"jsonrpc": "2.0", "id": 1, "result": {}}
    slow = f"import sys, time; sys.stdin.read(); time.sleep(4); print({json.dumps(answer)!r})"
    with proxy(log, server=[script(slow)]) as client:
        client.send("ping")
        client.stdin.close()

        assert client.read() == answer
