"""Clients that keep one connection, by WebSocket or HTTP+SSE: each has a session and a back."""

from collections.abc import Callable

from recorder.core.events import Event
from recorder.session import Session, Setup
from recorder.transports import Back, ServerError, fail_owed
from recorder.transports.bridge.link import Link, started
from recorder.transports.framing.frames import Frame
from recorder.transports.framing.mailbox import Mailbox
from recorder.transports.fronts.alarm import Alarm
from recorder.transports.fronts.closing import Closing
from recorder.transports.fronts.listening import Listen


class Connection:
    def __init__(self, session: Session, back: Back) -> None:
        self.to_client = Mailbox(keep_alive=True)
        self._session = session
        self._closed = False
        self._alarm = Alarm(session, self.dispatch)
        self._link = Link(back, session, self)

    async def from_client(self, body: bytes) -> None:
        await self._link.room()
        await self.room()
        if not self._closed:
            self.dispatch(self._session.receive("client", [body]))

    def interrupt(self) -> None:
        self.dispatch(fail_owed(self._session))
        self._closed = True
        self.to_client.close()

    async def close(self) -> None:
        self._closed = True
        self.to_client.close()
        self.dispatch(self._session.expire(silent="client"))
        await self._link.close()
        self._alarm.cancel()
        self._session.close()

    async def room(self) -> None:
        await self.to_client.room()

    def on_exit(self) -> None:
        self.to_client.close()

    def dispatch(self, events: list[Event]) -> None:
        for event in events:
            if event.target == "server":
                self._link.send(event)
            elif event.body.strip():
                self.to_client.put(Frame(event.body, name="message"))
        self._alarm.set()


class Connections:
    def __init__(self, setup: Setup, listen: Listen, new_back: Callable[[], Back]) -> None:
        self._setup, self._listen, self._new_back = setup, listen, new_back
        self._open: set[Connection] = set()
        self._closing = Closing()

    @property
    def is_full(self) -> bool:
        return len(self._open) >= self._listen.max_sessions

    async def accept(self) -> Connection:
        """`leave` it later. Raises ServerError if there is no room, or the server cannot start."""
        await self._closing.room(self._open, self._listen.max_sessions)
        if self.is_full:
            raise ServerError(self._listen.full)
        back = started(self._new_back)
        connection = Connection(Session(self._setup, self._listen.transport), back)
        self._open.add(connection)
        return connection

    def leave(self, connection: Connection) -> None:
        self._open.remove(connection)
        self._closing.start(connection.close())

    def interrupt(self) -> None:
        """Give each waiting request an error, before the front hangs up."""
        for connection in self._open:
            connection.interrupt()

    async def close(self) -> None:
        """Call it once the front has hung up on its clients."""
        await self._closing.finish()
