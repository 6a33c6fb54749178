"""A real server restarts in mid-session, behind a client on stdio."""

import subprocess

from tests.interop import peers
from tests.support import commands

HELLO = {
    "protocolVersion": peers.LEGACY,
    "capabilities": {},
    "clientInfo": {"name": "patient", "version": "1"},
}


def test_the_next_call_succeeds_and_the_log_says_why(log):
    with peers.listening(peers.example("http")) as port:
        client = commands.Peer(
            *peers.RECORDER, "--db", log, "--url", f"http://127.0.0.1:{port}/mcp"
        )
        client.ask("initialize", **HELLO)
        client.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        before = client.text("test_simple_text")
    again = [word.replace("{port}", str(port)) for word in peers.example("http")]
    with client, subprocess.Popen(again) as server:
        try:
            peers.wait_for_port(port, server)
            after = client.text("test_simple_text")
            assert client.finish() == 0
            verified = commands.replay("verify", log, "--allow", "*", "--url", client.args[-1])
        finally:
            peers.stop(server)

    assert after == before
    shown = commands.replay(log)
    assert shown.returncode == 0 and "has forgotten the session" in shown.stdout
    assert verified.returncode == 0, verified.stdout + verified.stderr
