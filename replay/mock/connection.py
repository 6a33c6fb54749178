"""One client's connection to the mock, through the core, one message at a time.

The live stdio front takes in whatever has arrived, so what its rules see in flight depends on
timing. Here each message has all its effects before the next is read.
"""

import contextlib
import signal

from recorder.core.events import Event
from recorder.session import Session
from recorder.transports.framing.lines import Lines, chunks, too_long, write_all
from recorder.transports.stopping import STOP_SIGNALS
from replay.mock.back import RecordedServer
from replay.mock.faults import Disconnect
from replay.mock.outbox import Outbox

_STDIN, _STDOUT = 0, 1


class MockConnection:
    def __init__(self, session: Session, server: RecordedServer) -> None:
        self.session, self.server = session, server

    def send(self, line: bytes) -> list[bytes]:
        """Everything that the client receives on sending one message, in order."""
        return self.settle(self.session.receive("client", [line]))

    def settle(self, events: list[Event]) -> list[bytes]:
        """Pass events between the core and the server until only the client has any to take."""
        received = []
        while events:
            received += [event.body for event in events if event.target == "client"]
            asked = [event.body for event in events if event.target == "server"]
            events = self.session.receive("server", self.server.answer(asked)) if asked else []
        return received


def over_stdio(connection: MockConnection) -> None:
    """Serve until the client closes either pipe, or a signal or fault comes. On the main thread."""
    session = connection.session
    outbox = Outbox(lambda lines: write_all(_STDOUT, b"\n".join([*lines, b""])))

    def write(lines: list[bytes]) -> None:
        outbox.put(lines, connection.server.take_delay())

    def refuse() -> None:
        write(connection.settle(session.tell("oversize", "client", too_long("client"))))

    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    stream = Lines(refuse)
    with contextlib.suppress(KeyboardInterrupt, OSError, Disconnect):
        for chunk in chunks(_STDIN):
            for line in stream.feed(chunk):
                write(connection.send(line))
        write(connection.send(stream.rest()))
        write(connection.settle(session.expire(silent="client")))
        outbox.drain()
    for number in STOP_SIGNALS:  # clients close the pipe, then signal: keep the exit status
        signal.signal(number, signal.SIG_IGN)
