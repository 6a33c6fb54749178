"""A wrapped URL entry works under a client that gives its servers few variables."""

import asyncio
import json
import os
import sys

from aiohttp import web

from tests.support.commands import recorder, rows, run
from tests.support.network import answer, http_upstream

CLIENT = """
import json, os, subprocess, sys
[entry] = json.load(open(sys.argv[1]))["mcpServers"].values()
few = {name: os.environ[name] for name in os.environ.keys() & {"PATH", "SYSTEMROOT"}}
env = few | {name: os.path.expandvars(value) for name, value in entry["env"].items()}
ping = b'{"jsonrpc":"2.0","id":1,"method":"ping"}\\n'
subprocess.run([entry["command"], *entry["args"]], input=ping, env=env)
"""


async def test_it_has_the_clients_web_proxy_and_the_shells_folder(tmp_path, private_state):
    config = tmp_path / "c.json"
    config.write_text(json.dumps({"mcpServers": {"s": {"url": "${MCP_URL}"}}}))
    recorder("wrap", config)
    seen = []

    async def web_proxy(request, *_):
        seen.append(str(request.url))
        return web.json_response(answer(1, "pong"))

    async with http_upstream(web_proxy) as address:
        url = "http://server.invalid/mcp?for=hunter2"
        env = {name: os.environ[name] for name in os.environ if "proxy" not in name.lower()}
        env |= {"http_proxy": address, "MCP_URL": url}
        done = await asyncio.to_thread(run, [sys.executable, "-c", CLIENT], config, env=env)

    log = private_state / "session.db"
    assert json.loads(done.stdout) == answer(1, "pong"), done.stderr
    assert seen == [url]
    assert rows(log, "select url from sessions") == [("http://server.invalid",)]
    assert b"hunter2" not in log.read_bytes()
