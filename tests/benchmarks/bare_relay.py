"""What bounds a recorder in Python: `bare_relay.py parse|redact SERVER...`.

It parses each line, with `redact` also redacts it, and journals it before passing it on. It pairs
nothing, runs no rule and fills no SQLite file.
"""

import subprocess
import sys
import threading
import time
from pathlib import Path

from recorder.core.events import Event
from recorder.log.journal import Journal
from recorder.protocol import wire
from recorder.redaction import Redactor
from recorder.transports.framing.lines import Lines, chunks, write_all

clean = Redactor(b"key").message if sys.argv[1] == "redact" else bytes
journal = Journal(Path("bare.db"))
server = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def relay(side, source, target):
    stream = Lines(lambda: None)
    for lines in filter(None, map(stream.feed, chunks(source))):
        at = time.time_ns() // 1000
        events = [Event(0, at, "message", side, clean(wire.parse(line).raw)) for line in lines]
        journal.append("bare", events)
        write_all(target, b"\n".join(lines) + b"\n")


threading.Thread(target=relay, args=["server", server.stdout.fileno(), 1], daemon=True).start()
relay("client", 0, server.stdin.fileno())
