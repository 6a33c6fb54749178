"""Choose the front and the back for what the user has asked.

Network transports are imported only when chosen, so that stdio to stdio starts quickly.
"""

import functools
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from recorder.transports import Back
from recorder.transports.backs.process import Process
from recorder.transports.fronts.listening import TOKEN_VARIABLE, Listen

if TYPE_CHECKING:
    from recorder.session import Setup
    from recorder.transports.framing.exchanges import HttpServer


class Upstream(Struct, frozen=True):
    """A live server: a command, or a URL with the headers to send to it."""

    command: tuple[str, ...] = ()
    url: str | None = None
    headers: Mapping[str, str] = {}
    env: Mapping[str, str] = {}
    """Variables that a command gets on top of ours."""
    cwd: str | None = None


def open_back(upstream: Upstream, echo: bool = True) -> Back:
    """Raises UserError if the server cannot be started. `echo` copies its stderr to ours."""
    if upstream.url is None:
        env = {**os.environ, **upstream.env}
        env.pop(TOKEN_VARIABLE, None)  # it lets clients in, and is none of the server's business
        return Process(upstream.command, env, echo, upstream.cwd)

    from recorder.transports.backs.remote import RemoteServer

    if _is_http(upstream):
        from recorder.transports.backs.http import connect
    else:
        from recorder.transports.backs.websocket import connect
    return RemoteServer(functools.partial(connect, upstream.url, upstream.headers), echo)


def http_server(upstream: Upstream) -> "HttpServer | None":
    """The server exchange by exchange, if it is at an HTTP URL."""
    if not (upstream.url and _is_http(upstream)):
        return None

    from recorder.transports.backs.client import HttpClient

    return HttpClient(upstream.url, upstream.headers)


def _is_http(upstream: Upstream) -> bool:
    return (upstream.url or "").lower().startswith("http")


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
        from recorder.transports.fronts.stdio import StdioFront

        return StdioFront(Session(setup), new_back()).run()

    from recorder.transports.fronts.network import run

    return run(setup, listen, new_back, http)
