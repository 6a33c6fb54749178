"""What bounds a recorder in Python: `bare_relay.py WORK SERVER...`, or `WORK --http PORT URL`.

It parses each message and journals it before passing it on. If WORK is `redact` it also redacts it,
and if it is `detect` it also gives each answered call to the detector of loops. It has no session,
runs no rule, logs no HTTP head and fills no SQLite file.
"""

import gc
import subprocess
import sys
import threading
import time
from pathlib import Path

from recorder.core.events import Event
from recorder.core.loops import Progress
from recorder.log.journal import Journal
from recorder.protocol import wire
from recorder.protocol.answers import asked_call, with_answer
from recorder.protocol.tools import Tool
from recorder.redaction import Redactor
from recorder.transports.framing.lines import Lines, chunks, write_all

_, work, *server = sys.argv
clean = bytes if work == "parse" else Redactor(b"key").message
journal, progress, requests, tool = Journal(Path("bare.db")), Progress(), {}, Tool("echo")


def record(side, lines):
    at, events = time.time_ns() // 1000, []
    for line in lines:
        events.append(Event(0, at, "message", side, clean(line)))
        message = wire.parse(line)
        if work == "detect":
            detect(message, (at, 0))
    journal.append("bare", events)


def detect(message, at):
    if message.tool:
        requests[message.id] = asked_call(message, tool, False, at), message.arguments
    elif request := requests.pop(message.id, None):
        progress.add(progress.judge(with_answer(*request, message, at, None)))


def relay_lines(side, source, target):
    for lines in filter(None, map(Lines(lambda: None).feed, chunks(source))):
        record(side, lines)
        write_all(target, b"\n".join(lines) + b"\n")


def relay_stdio(command):
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    gc.freeze()
    answers = ["server", child.stdout.fileno(), 1]
    threading.Thread(target=relay_lines, args=answers, daemon=True).start()
    relay_lines("client", 0, child.stdin.fileno())


def relay_http(port, url):
    """On the proxy's own libraries and settings."""
    import uvloop
    from aiohttp import web
    from yarl import URL

    from recorder.transports.backs.client import _new_pool
    from recorder.transports.framing.headers import folded, passed_on
    from recorder.transports.fronts.listening import BACKLOG
    from recorder.transports.fronts.network import _GC_THRESHOLDS

    async def handle(request):
        record("client", [body := await request.read()])
        headers = passed_on(folded(request.headers.items()))
        async with pool.post(url, data=body, headers=headers) as reply:
            record("server", [body := await reply.read()])
        headers = passed_on(folded(reply.headers.items()))
        return web.Response(body=body, status=reply.status, headers=headers)

    async def build():
        return _new_pool(is_tls=False), web.Server(handle, access_log=None)

    url, loop = URL(url), uvloop.new_event_loop()
    pool, front = loop.run_until_complete(build())
    loop.run_until_complete(loop.create_server(front, "127.0.0.1", int(port), backlog=BACKLOG))
    gc.freeze()
    gc.set_threshold(*_GC_THRESHOLDS)
    loop.run_forever()


if server[0] == "--http":
    relay_http(*server[1:])
else:
    relay_stdio(server)
