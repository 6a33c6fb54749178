import os
import subprocess
import sys

import pytest

from tests.support.commands import RECORDER, SERVER, proxy, rows

SHELL = ["cmd", "/c"] if os.name == "nt" else ["sh", "-c", '"$@"; true', "launcher"]
CLIENT = """
import subprocess, sys
for _ in range(2):
    subprocess.run(sys.argv[1:], input=b"", env={ENV}, check=True)
"""


def run_ids(log):
    return [run_id for (run_id,) in rows(log, "select run_id from sessions order by started_at")]


def client(log, *launcher, has=(), gives=()):
    """A process of its own that connects twice, and gives its servers a bare environment."""
    bare = {name: value for name, value in os.environ.items() if name != "RECORDER_RUN"}
    script = CLIENT.replace("{ENV}", repr(bare | dict(gives)))
    command = [*launcher, *RECORDER, "--db", str(log), "--", *SERVER]
    subprocess.run([sys.executable, "-c", script, *command], env=bare | dict(has), check=True)


def test_the_proxies_of_one_client_are_one_run_and_another_client_has_its_own(log):
    client(log)
    client(log, *SHELL)

    first, again, other, other_again = run_ids(log)

    assert first == again != other == other_again


def test_a_run_is_named_by_the_proxys_environment_or_else_by_its_clients(log):
    with proxy(log, env=os.environ | {"RECORDER_RUN": "job 1"}):
        pass
    client(log, has={"RECORDER_RUN": "job 2"}, gives={"CLAUDE_CODE_SESSION_ID": "app"})

    assert run_ids(log) == ["job 1", "job 2", "job 2"]


def test_an_apps_id_is_not_taken_by_a_client_that_was_started_in_its_shell(log):
    app = {"CLAUDE_CODE_SESSION_ID": "0b5e7c1a-52d1-4c0e-9c55-3f1f6f0e8a11"}
    client(log, gives=app)
    client(log, has=app, gives=app)

    given, _, inherited, _ = run_ids(log)

    assert given == app["CLAUDE_CODE_SESSION_ID"] != inherited


@pytest.mark.parametrize("launcher", [[], SHELL])
def test_the_client_is_found_without_proc_too(launcher):
    code = "from recorder.runs import _portable_client as c; print(c().identity.split()[0])"

    found = subprocess.check_output([*launcher, sys.executable, "-c", code])

    assert int(found) == os.getpid()
