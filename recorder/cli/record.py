"""`recorder`: the proxy itself."""

import gc
import os
import shutil
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from recorder.cli.endpoints import listen_options, sign_in_options, upstream_options
from recorder.cli.options import Keep, LogFile, NoRedact, policy_options, with_options
from recorder.errors import UserError
from recorder.overlay import Overlay
from recorder.places import log_path
from recorder.quantities import retention
from recorder.transports.connect import Upstream, http_server, open_back, serve
from recorder.transports.fronts.listening import TOKEN_VARIABLE, Listen
from recorder.transports.signin import SignIn
from recorder.transports.stopping import catch_stops


@with_options(
    upstream=upstream_options,
    sign_in=sign_in_options,
    listen=listen_options,
    overlay=policy_options,
)
def command(
    *,
    upstream: Upstream | None,
    sign_in: SignIn,
    listen: Listen | None,
    db: LogFile = None,
    home: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The state folder, as RECORDER_HOME.")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The server's name in the log.")
    ] = None,
    keep: Keep = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Sign in only with the tokens of `recorder login`.")
    ] = False,
    no_redact: NoRedact = False,
    overlay: Overlay,
) -> None:
    """Stand between an MCP client and a server, and record every message.

    Traffic passes unchanged, but for the notes that answer repeated calls and whatever a policy
    file switches on. The exit status is the server's.

    Example:

        recorder --db session.db --deterministic 'get_doc*' -- python server.py
    """
    if upstream is None:
        raise UserError("Give the server's command after --, or its --url. See 'recorder --help'.")
    if sign_in != SignIn() and not (upstream.behind(listen).sign_in and upstream.url):
        raise UserError(f"Sign-in needs --url, and with --listen it needs {TOKEN_VARIABLE} too.")
    if home:
        os.environ["RECORDER_HOME"] = os.path.expanduser(home)
    if upstream.url:
        from recorder.configs.network import adopt_client_settings  # a local server starts sooner

        adopt_client_settings()
    sign_in = replace(sign_in, opens_browser=not no_browser)
    upstream = replace(upstream, sign_in=sign_in).behind(listen)
    policy, log = overlay.over(), log_path(db)
    kept = None if keep is None else retention(keep, "--keep")
    if listen and upstream.command and not shutil.which(upstream.command[0]):
        raise UserError(f"Cannot start the server {upstream.command[0]}: no such program.")
    back = None
    if not listen:
        catch_stops()  # or a signal could end us between the server's start and its watchdog's
        back = open_back(upstream)  # first: it boots during the imports below

    gc.disable()  # modules are never garbage, and looking through them would stall a call
    from recorder.recording import recording

    gc.freeze()
    gc.enable()
    with recording(log, policy, upstream, name, not no_redact, bool(listen), kept) as setup:
        status = serve(setup, listen, lambda: back or open_back(upstream), http_server(upstream))
    raise typer.Exit(status)
