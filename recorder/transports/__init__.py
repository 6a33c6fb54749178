"""Transports move bytes between a `Session` and the two sides. They decide nothing.

A front faces the client, and a back faces the server. `connect` chooses one of each.

    fronts/    read the client, own the sessions, and send the events that those return
    backs/     talk to a server: a process, or a URL
    signin/    gets and keeps the OAuth tokens that a server asks for
    bridge/    joins a front in an event loop to its server
    framing/   lines, server-sent events, headers and queues, for both sides

Every message that leaves is the body of an event that the session returned, so it is in the log
first. The session also knows which requests are open: ask it.

`Back` is the blocking form of a back, which the stdio front and `replay verify` use. A process, a
URL and the mock all have it.
"""

from typing import TYPE_CHECKING, Any, Protocol

from recorder.core.events import Event, Kind

if TYPE_CHECKING:
    from recorder.core.pairing import Request
    from recorder.session import Session

STOPPED = "The proxy was stopped before the server answered."


class ServerError(Exception):
    """The server could not be reached, or broke off. The text says how, in a sentence."""


class Listener(Protocol):
    """Where a back reports, from any thread. A call may block, to slow the server down."""

    def lines(self, lines: list[bytes], end: bytes = b"\n") -> None:
        """Messages from the server, each on one line. `end` is empty if the last was cut off."""

    def stderr(self, lines: list[bytes]) -> None: ...

    def tell(self, kind: Kind, body: Any, request: int | None = None) -> None:
        """An event that is no message, such as a `failure` of the request whose event has this
        `seq`, or of all. It never waits."""

    def exited(self, status: int) -> None:
        """The last call that a back makes."""


class Back(Protocol):
    def start(self, listener: Listener) -> None: ...

    def send(self, events: list[Event], end: bytes = b"\n") -> None:
        """Send each event's body. It may block, and is never called by two threads at once."""

    def finish(self) -> None:
        """Nothing more will be sent. A process gets the end of its input, and may still answer.
        A connection is closed, so wait for its answers first."""

    def stop(self, signal: int) -> None:
        """End the server now, as that signal would. It returns when the back is about to exit."""


def owed_answers(session: "Session") -> "list[Request]":
    """The requests whose answers the client waits for. A subscription has none: it just ends."""
    return [
        request
        for request in session.state.pending.by_seq.values()
        if request.source == "client"
        and not (request.cancelled or request.method == "subscriptions/listen")
    ]


def fail_owed(session: "Session") -> list[Event]:
    """Give each of those requests an error. Returns what to send."""
    return [
        event
        for request in owed_answers(session)
        for event in session.tell("failure", "server", STOPPED, request=request.seq)
    ]
