"""Choose the front and the back for what the user has asked.

Network transports are imported only when chosen, so that stdio to stdio starts quickly.
"""

import functools
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec import Struct, field
from msgspec.structs import replace

from recorder.transports import Back
from recorder.transports.backs.process import Process
from recorder.transports.fronts.listening import TOKEN_VARIABLE, Listen
from recorder.transports.signin import IssuedSecrets, SignIn

if TYPE_CHECKING:
    from recorder.session import Setup
    from recorder.transports.backs.client import HttpClient
    from recorder.transports.framing.exchanges import HttpServer


class Upstream(Struct, frozen=True):
    """A live server: a command, or a URL with the headers to send to it."""

    command: tuple[str, ...] = ()
    url: str | None = None
    headers: Mapping[str, str] = {}
    env: Mapping[str, str] = {}
    """Variables that a command gets on top of ours."""
    cwd: str | None = None
    in_process: Callable[[], Back] | None = None
    """In place of a command or a URL: starts a server in this process."""
    sign_in: SignIn | None = field(default_factory=SignIn)
    """With None, not even stored tokens are used."""
    issued: IssuedSecrets = field(default_factory=IssuedSecrets)
    is_url_secret: bool = False

    @property
    def logged_url(self) -> str | None:
        """Of a secret URL, only the origin."""
        if not (self.url and self.is_url_secret):
            return self.url
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    def behind(self, listen: Listen | None) -> "Upstream":
        """The server for this front's clients. An open port must not lend out a sign-in."""
        return replace(self, sign_in=None) if listen and not listen.token else self


def open_back(upstream: Upstream, echo: bool = True) -> Back:
    """Raises UserError if the server cannot be started. `echo` copies its stderr to ours."""
    if upstream.in_process:
        return upstream.in_process()
    if upstream.url is None:
        env = {**os.environ, **upstream.env}
        env.pop(TOKEN_VARIABLE, None)  # it lets clients in, and is none of the server's business
        return Process(upstream.command, env, echo, upstream.cwd)

    from recorder.transports.backs.remote import RemoteServer

    if client := http_server(upstream):
        from recorder.transports.backs import http

        return RemoteServer(functools.partial(http.connect, client), echo)

    from recorder.transports.backs import websocket

    return RemoteServer(functools.partial(websocket.connect, upstream.url, upstream.headers), echo)


def http_server(upstream: Upstream) -> "HttpClient | None":
    """The server exchange by exchange, if it is at an HTTP URL."""
    if not (upstream.url and upstream.url.lower().startswith("http")):
        return None

    from recorder.transports.backs.client import HttpClient
    from recorder.transports.signin.authorizer import Authorizer

    authorizer = Authorizer(upstream.url, upstream.sign_in, upstream.issued)
    return HttpClient(upstream.url, upstream.headers, authorizer)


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
