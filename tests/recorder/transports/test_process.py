"""However the proxy ends, nothing of the server is left running."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from recorder.recording import default_name
from recorder.transports.connect import Upstream
from tests.support.commands import proxy, replayed, rows

STUBBORN = (
    "import os, signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN);"
    "print(os.getpid(), flush=True); time.sleep(100)"
)
WRAPPER = ["sh", "-c", f"{sys.executable} -c '{STUBBORN}'; echo unreachable"]


def client_dies(client):
    client.send("ping", more="x" * 100_000)  # the proxy is stuck writing this to the server
    client.stdin.close()
    client.stdout.close()


ENDINGS = {
    "end of input": lambda client: client.stdin.close(),
    "client dies": client_dies,
    "SIGTERM": lambda client: client.send_signal(signal.SIGTERM),
    "SIGKILL": lambda client: client.kill(),
}


def runs(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.posix("signals")
def test_a_wrapper_whose_child_ignores_everything_is_ended_whole(tmp_path):
    """All endings at once, since each waits out a period of grace."""

    def is_ended_whole(name):
        with proxy(tmp_path / f"{name}.db", server=WRAPPER) as client:
            child = psutil.Process(client.read())
            tree = psutil.Process(client.pid).children(recursive=True)
            ENDINGS[name](client)
            client.wait(30)
        assert child in tree
        left = (psutil.wait_procs(tree, timeout=0.05)[1] for _ in range(600))
        return any(not any(map(runs, processes)) for processes in left)

    with ThreadPoolExecutor(len(ENDINGS)) as pool:
        ended = dict(zip(ENDINGS, pool.map(is_ended_whole, ENDINGS), strict=True))

    assert ended == dict.fromkeys(ENDINGS, True)


@pytest.mark.posix("signals")
def test_a_signal_reaches_the_server_and_the_log_is_closed(tmp_path):
    with proxy(tmp_path / "log.db") as client:
        client.ask("ping")
        client.send_signal(signal.SIGTERM)
        assert client.wait(30) == 128 + signal.SIGTERM

    assert [path.name for path in tmp_path.iterdir()] == ["log.db"]
    assert replayed(tmp_path / "log.db")[0]["complete"]


def ignoring(*signals):
    """A server that says when it ignores these signals, and outlasts its input."""
    ignore = "".join(f"signal.signal({int(number)}, signal.SIG_IGN);" for number in signals)
    return [sys.executable, "-c", f"import signal; {ignore} print(1, flush=True); signal.pause()"]


@pytest.mark.parametrize(
    ("ignored", "exits"), [([signal.SIGINT], [(143,)]), ([signal.SIGINT, signal.SIGTERM], [])]
)
@pytest.mark.posix("signals")
def test_a_second_signal_is_passed_on_and_ends_the_session_at_once(log, ignored, exits):
    with proxy(log, server=ignoring(*ignored)) as client:
        client.read()
        client.send_signal(signal.SIGINT)
        client.send_signal(signal.SIGTERM)
        client.wait(30)

    assert replayed(log)[0]["complete"]
    assert rows(log, "select body ->> 'status' from events where kind = 'exit'") == exits


@pytest.mark.posix("signals")
def test_a_signal_just_as_the_server_starts_is_an_ordinary_end(log):
    with proxy(log, server=["sh", "-c", "kill -TERM $PPID; exec sleep 100"]) as client:
        assert client.wait(30) == 128 + signal.SIGTERM

    assert replayed(log)[0]["complete"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("npx -y @modelcontextprotocol/server-filesystem@1.2 /data", "server-filesystem"),
        ("uvx mcp-server-git --repository .", "mcp-server-git"),
        ("/usr/bin/node /opt/weather/dist/index.js", "weather"),
        ("python3.12 -m weather", "weather"),
        ("python server.py", "server"),
    ],
)
def test_a_server_is_named_after_its_program(command, name):
    assert default_name(Upstream(tuple(command.split()))) == name
