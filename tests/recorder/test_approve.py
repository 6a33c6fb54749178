import os

import pytest

from tests.support.commands import one_line_error, proxy, recorder, replayed


def at_a_terminal(typed, *args):
    keyboard, terminal = os.openpty()
    try:
        os.write(keyboard, typed)
        return recorder(*args, stdin=terminal)
    finally:
        os.close(keyboard)
        os.close(terminal)


@pytest.mark.posix("a pseudo-terminal")
def test_approve_shows_the_call_and_lets_it_through_once_after_a_yes_at_a_terminal(log, tmp_path):
    (tmp_path / "policy.toml").write_text("confirm.tools = ['write']")
    with proxy(log, "--policy", tmp_path / "policy.toml") as client:

        def write():
            return client.text("write", path="a", content="\x1b[2Jnew")

        approve = write().split("`")[1].split()[1:]
        assert "terminal" in one_line_error(recorder(*approve, input="y\n"))
        assert at_a_terminal(b"n\n", *approve).returncode == 1
        assert write() != "written"

        shown = at_a_terminal(b"y\n", *approve).stdout

        assert '"path":"a"' in shown and "\x1b" not in shown
        assert [write() == "written" for _ in range(2)] == [True, False]

    assert replayed(log)[0]["diverged"] is False
    assert sorted(path.name for path in tmp_path.iterdir()) == ["policy.toml", "session.db"]


@pytest.mark.posix("removing a folder that a process is in")
def test_a_call_is_still_refused_when_the_working_folder_is_gone(log, tmp_path):
    (tmp_path / "policy.toml").write_text("confirm.tools = ['write']")
    (folder := tmp_path / "checkout").mkdir()
    with proxy(log, "--policy", tmp_path / "policy.toml", cwd=folder) as client:
        before = client.text("write", path="a", content="new")
        folder.rmdir()

        assert client.text("write", path="a", content="new") == before
