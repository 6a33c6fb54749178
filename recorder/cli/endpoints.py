"""The options that say where the server is and where the client connects."""

import os
import re
from typing import TYPE_CHECKING, Annotated

import typer

from recorder.errors import UserError
from recorder.transports.connect import Upstream
from recorder.transports.fronts.listening import (
    IDLE_SECONDS,
    MAX_SESSIONS,
    TOKEN_VARIABLE,
    Listen,
    is_loopback,
    split_url,
)
from recorder.transports.signin import SignIn

if TYPE_CHECKING:
    from recorder.transports.signin.account import Account


ServerUrl = Annotated[str, typer.Argument(metavar="URL", help="The server, as --url has it.")]


def sign_in_options(
    client_id: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Sign in as this OAuth client, which the server knows."),
    ] = None,
    client_secret_env: Annotated[
        str | None,
        typer.Option(metavar="VARIABLE", help="The variable that holds that client's secret."),
    ] = None,
    client_metadata_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Sign in as the client that this document describes."),
    ] = None,
    scope: Annotated[
        list[str] | None,
        typer.Option(metavar="SCOPES", help="OAuth scopes to ask for. Default: the server's."),
    ] = None,
    redirect_uri: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The client's redirect URI, if the server fixes one."),
    ] = None,
) -> SignIn:
    secret = os.environ.get(client_secret_env or "", "").strip() or None
    if client_secret_env is not None and not (secret and client_id):
        raise UserError("--client-secret-env needs --client-id, and the variable must be set.")
    if client_metadata_url is not None:
        split_url(client_metadata_url, "--client-metadata-url", ("https",))
    if redirect_uri is not None:
        parts = split_url(redirect_uri, "--redirect-uri", ("http",))
        if parts.port is None or not is_loopback(parts.hostname or ""):
            raise UserError("--redirect-uri is on loopback, and has a port.")
    scopes = tuple(" ".join(scope).split()) if scope else None
    return SignIn(client_id, secret, client_metadata_url, scopes, redirect_uri)


def account_at(url: str, sign_in: SignIn) -> "Account":
    from recorder.transports.signin.authorizer import load_account  # slow to import

    split_url(url, "Sign-in", ("http", "https"))
    return load_account(url, sign_in)


def upstream_options(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="A stdio server's command line."),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="A Streamable HTTP, HTTP+SSE or WebSocket server."
        ),
    ] = None,
    url_env: Annotated[
        str | None,
        typer.Option(metavar="VARIABLE", help="The same from a variable, if it may be a secret."),
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option(metavar="'NAME: VALUE'", help="A header to send to --url. It is not logged."),
    ] = None,
    header_env: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VARIABLE", help="The same, with an environment variable's value."
        ),
    ] = None,
) -> Upstream | None:
    if url_env is not None:
        if url or not os.environ.get(url_env):
            raise UserError("--url-env takes the place of --url, and the variable must be set.")
        url = os.environ[url_env]
    if command and url:
        raise UserError("Give either a command or --url, not both.")
    if (header or header_env) and not url:
        raise UserError("--header and --header-env need --url.")
    if not command and url is None:
        return None
    if url is not None:
        split_url(url, "--url", ("http", "https", "ws", "wss"))
    headers = dict([*map(_header, header or ()), *map(_header_from_env, header_env or ())])
    return Upstream(tuple(command or ()), url, headers, is_url_secret=bool(url_env))


def listen_options(
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Serve clients at http://HOST:PORT/mcp, http://HOST:PORT/sse or ws://HOST:PORT, "
            f"not on stdio. Off loopback, set {TOKEN_VARIABLE} to their bearer token.",
        ),
    ] = None,
    max_sessions: Annotated[
        int, typer.Option(metavar="N", min=1, help="With --listen: the most sessions at once.")
    ] = MAX_SESSIONS,
    idle_timeout: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0.1, help="With --listen: end a session idle so long."),
    ] = IDLE_SECONDS,
) -> Listen | None:
    if listen is None:
        return None
    return Listen.at(listen, os.environ.get(TOKEN_VARIABLE, ""), max_sessions, idle_timeout)


def _header(text: str) -> tuple[str, str]:
    """Errors never quote the text, which may be a secret."""
    name, colon, value = (part.strip() for part in text.partition(":"))
    if not (colon and re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII)):
        raise UserError(
            "A header is given as --header 'Name: value' or --header-env Name=VARIABLE."
        )
    if not value.isprintable():
        raise UserError(f"The value of the header {name} holds a control character.")
    return name.lower(), value


def _header_from_env(text: str) -> tuple[str, str]:
    name, _, variable = text.partition("=")
    value = os.environ.get(variable)
    if not value:
        raise UserError("--header-env takes Name=VARIABLE, and the variable must be set.")
    return _header(f"{name}:{value}")
