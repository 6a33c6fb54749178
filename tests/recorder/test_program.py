"""What the commands say to the ways in which people mistype them."""

import os
import shlex
import subprocess

import pytest

import recorder.cli
import replay.cli
from tests.support.commands import replay as run_replay

PROGRAMS = {"recorder": recorder.cli.program, "replay": replay.cli.program}


@pytest.fixture
def typed(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line):
        words = shlex.split(line)
        monkeypatch.setattr("sys.argv", words)
        with pytest.raises(SystemExit) as stopped:
            PROGRAMS[words[0]].run()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("recorder python server.py --port 3", "Put -- before"),
        ("recorder npx --yes server", "Put -- before"),
        ("recorder --name=db sqlite-server --db data.db", "Put -- before"),
        ("recorder uv run -- server", "Put -- before"),
        ("replay verify a.db python server.py --name x", "Put -- before"),
        ("recorder warp cursor", "Did you mean 'recorder wrap'?"),
        ("replay verfy a.db -- server", "Did you mean 'replay verify'?"),
        ("replay verify --port a.db", "No such option: --port"),
        ("replay serve", "Missing argument 'LOG'. See 'replay serve --help'."),
        ("replay a.db b.db", "(b.db). See 'replay --help'."),
        ("replay show a.db", "There is no log at a.db."),
    ],
)
def test_a_mistake_gets_one_line_and_starts_nothing(typed, tmp_path, line, cause):
    status, out, err = typed(line)

    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not any(tmp_path.iterdir())


def test_a_file_with_a_name_like_a_commands_is_read_as_a_log(typed, tmp_path):
    (tmp_path / "stat").touch()

    assert "stat is empty" in typed("replay stat")[2]


def test_a_reader_that_has_left_is_not_taken_for_a_difference(play, tmp_path):
    proxy = play()
    proxy.call("doc").answered("manual")
    reading, writing = os.pipe()
    os.close(reading)

    with open(writing, "wb") as pipe:
        log = proxy.save(tmp_path / "a.db")
        done = run_replay(log, capture_output=False, stdout=pipe, stderr=subprocess.PIPE)

    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize("asked", ["--help", "-h", "help"])
def test_help_lists_the_other_commands(typed, asked):
    status, out, _ = typed(f"recorder {asked}")

    assert status == 0
    assert "unwrap    Take the proxy out" in out
