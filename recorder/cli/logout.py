"""`recorder logout`: forget a server's tokens."""

import asyncio

from recorder.cli.endpoints import ServerUrl, account_at
from recorder.terminal import warn
from recorder.transports.signin import SignIn

_OUTCOMES = {
    None: "There is no sign-in for this URL.",
    True: "Signed out. The tokens are deleted and revoked.",
    False: "Signed out. The tokens are deleted, but the server has not revoked them.",
}


def command(url: ServerUrl) -> None:
    """Delete a server's tokens, and revoke them if it can.

    Example:

        recorder logout https://docs.example/mcp
    """
    warn(_OUTCOMES[asyncio.run(account_at(url, SignIn()).log_out())])
