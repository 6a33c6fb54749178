"""Choose the front and the back for what the user has asked."""

from collections.abc import Mapping

from msgspec import Struct

from recorder.transports import Back
from recorder.transports.process import Process


class Upstream(Struct, frozen=True):
    """A live server: a command, or a URL with the headers to send to it."""

    command: tuple[str, ...] = ()
    url: str | None = None
    headers: Mapping[str, str] = {}


def open_back(upstream: Upstream) -> Back:
    """Raises UserError if the server cannot be started."""
    return Process(upstream.command)
