"""A recording as an MCP server, behind the proxy's own core.

No answer depends on a clock, so the same requests give the same bytes. `recording` reads the calls
into an `index`, `history` chooses among those that ask the same (`choices`) by the `effects` of the
client's writes, and `player` plays the chosen one. Only `live` ever starts or calls a server.
"""

from collections.abc import Iterable
from itertools import count

from recorder.log.learning import RecentCalls
from recorder.log.reader import Log, Recorded
from recorder.overlay import Overlay
from recorder.session import Session, Setup
from recorder.transports.connect import serve
from recorder.transports.fronts.listening import Listen
from replay.mock.back import RecordedServer
from replay.mock.connection import MockConnection, over_stdio
from replay.mock.faults import Faults
from replay.mock.misses import MISSES_TRANSPORT, Misses
from replay.mock.player import AskLive
from replay.mock.recording import Recording

__all__ = ["Faults", "Misses", "Mock", "MockConnection"]


class Mock:
    """The sessions of one server, under the newest one's policy. The log must stay open."""

    def __init__(
        self,
        log: Log,
        sessions: list[Recorded],
        overlay: Overlay | None = None,
        ignore: Iterable[str] = (),
        misses: Misses | None = None,
        maps: Iterable[str] = (),
        faults: Faults | None = None,
        ask_live: AskLive | None = None,
    ) -> None:
        self.misses = Misses(quiet=True) if misses is None else misses
        self._faults, self._ask_live = faults or Faults(), ask_live
        proxied = [each for each in sessions if each.start.transport != MISSES_TRANSPORT]
        overlay, start, ids = overlay or Overlay(), (proxied or sessions)[-1].start, count(1)
        policy = overlay.over(start.policy)
        self._recording = Recording(log, sessions, policy, ignore, maps)
        if self._faults:
            self._faults.require_tools(self._recording.whole.tools)
        learned = start.learned if policy.repeats.learn else ()
        if policy.repeats.learn and (overlay.learn or not start.policy.repeats.learn):
            with log.explained():
                learned = RecentCalls(log.connection).learned(start.name)
        self.setup = Setup(
            start.name, policy, learned=learned, clock=lambda: 0, new_id=lambda: f"mock{next(ids)}"
        )
        if not ask_live:  # a real file may have changed since
            self.setup.look_up = self._recording.look_up

    def server(self) -> RecordedServer:
        """The bare server, with no rules before it, for one client from the start."""
        return RecordedServer(self._recording, self.misses.add, self._faults, self._ask_live)

    def connect(self) -> MockConnection:
        """A new client's connection, in this process."""
        return MockConnection(Session(self.setup), self.server())

    def serve(self, listen: Listen | None = None) -> None:
        """Serve on stdio or at `listen`, until the client leaves or a signal comes."""
        was_http = any(each.start.transport == "http" for each in self._recording.sessions)
        if listen is None:
            over_stdio(self.connect())
        elif listen.transport == "http" and was_http and not (self._faults or self._ask_live):
            from replay.mock.http import RecordedHttpServer  # asyncio is slow to import

            http = RecordedHttpServer(self._recording, self.misses.add)
            serve(self.setup, listen, self.server, http)
        else:
            serve(self.setup, listen, self.server)
