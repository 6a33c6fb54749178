"""`recorder login`: sign in to a server ahead of time."""

import asyncio

from recorder.cli.endpoints import ServerUrl, account_at, sign_in_options
from recorder.cli.options import with_options
from recorder.terminal import warn
from recorder.transports.signin import SignIn


@with_options(sign_in=sign_in_options)
def command(url: ServerUrl, *, sign_in: SignIn) -> None:
    """Sign in to a server, for the proxy, verify and snapshot.

    It prints the address to open. With no browser on this machine, open that on another one, and
    paste back the address that it ends at.

    Example:

        recorder login https://docs.example/mcp
    """
    asyncio.run(account_at(url, sign_in).log_in())
    warn("Signed in.")
