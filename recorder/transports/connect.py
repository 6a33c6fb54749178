"""Choose the front and the back for what the user has asked.

Network transports are imported only when chosen, so that stdio to stdio starts quickly.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from recorder.transports import Back
from recorder.transports.listening import Listen
from recorder.transports.process import Process

if TYPE_CHECKING:
    from recorder.session import Setup
    from recorder.transports.exchanges import HttpServer


class Upstream(Struct, frozen=True):
    """A live server: a command, or a URL with the headers to send to it."""

    command: tuple[str, ...] = ()
    url: str | None = None
    headers: Mapping[str, str] = {}


def open_back(upstream: Upstream) -> Back:
    """Raises UserError if the server cannot be started."""
    return Process(upstream.command)


def serve(
    setup: "Setup",
    listen: Listen | None,
    new_back: Callable[[], Back],
    http: "HttpServer | None" = None,
) -> int:
    """Run the front that `listen` names, or stdio, to its end. Returns the exit status.

    Each session gets a `new_back()`. A Streamable HTTP front uses `http` instead, if it is given.
    Call this on the main thread.
    """
    if listen is None:
        from recorder.session import Session
        from recorder.transports.stdio import Relay

        return Relay(Session(setup), new_back()).run()

    from recorder.transports.network import run

    return run(setup, listen, new_back, http)
