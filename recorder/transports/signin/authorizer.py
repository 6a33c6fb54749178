"""Whether a request gets a token. Until one does, none of the SDK is imported."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from yarl import URL

from recorder.errors import UserError
from recorder.transports import ServerError
from recorder.transports.backs.posting import why_refused
from recorder.transports.framing.exchanges import CHALLENGE, Reply, Send
from recorder.transports.framing.headers import Headers, unlogged
from recorder.transports.signin import SIGNED_IN, IssuedSecrets, SignIn, folder_for

if TYPE_CHECKING:
    from recorder.transports.signin.account import Account


def load_account(url: str, options: SignIn, issued: IssuedSecrets | None = None) -> "Account":
    """Raises UserError if the SDK is too old, or does not take the options."""
    from recorder.versions import require_recent

    require_recent("mcp", "Sign-in")
    from recorder.transports.signin.account import Account

    try:
        return Account(url, options, issued or IssuedSecrets())
    except ValueError as error:
        raise UserError(f"Cannot sign in with these options: {error}.") from None


class Authorizer:
    def __init__(self, url: str, options: SignIn | None, issued: IssuedSecrets) -> None:
        self._url, self.issued = url, issued
        self._options = options if URL(url).user is None else None
        self._account: Account | None = None
        self._loading = asyncio.Lock()
        self._has_stored = (folder_for(url) / SIGNED_IN).exists()
        self.on_wait: Callable[[str], Awaitable[None]] | None = None
        """Is told why, when requests have to wait for the user."""

    async def send(self, send: Send, verb: str, headers: Headers) -> Reply:
        """Only a request that the server has turned away for its token is sent again."""
        if self._options is None or "authorization" in headers:
            return await send(headers)
        refusal = None
        if not (self._account or self._has_stored):
            refusal = await send(headers)
            if not self._calls_for_sign_in(refusal, headers):
                return refusal
        async with self._loading:
            try:
                self._account = self._account or await asyncio.to_thread(
                    load_account, self._url, self._options, self.issued
                )
            except UserError as error:
                said = f"{why_refused(refusal, advise=False)} " if refusal else ""
                raise ServerError(f"{said}{error}") from None
        self._account.on_wait = self.on_wait

        async def send_and_hold(headers: Headers) -> Reply:
            return held.enter_context(await send(headers))

        with ExitStack() as held:  # the SDK may fail, or be cancelled, after the server has replied
            reply = await self._account.send(send_and_hold, verb, headers, refusal)
            held.pop_all()
        return reply

    def _calls_for_sign_in(self, reply: Reply, headers: Headers) -> bool:
        wants_scope = "insufficient_scope" in reply.headers.get(CHALLENGE, "")
        if not (reply.status == 401 or (reply.status == 403 and wants_scope)):
            return False
        from recorder.redaction import is_secret_name  # the server is asked before that is loaded

        # Beside an API key, a 401 means a wrong key, unless the user has asked for a sign-in.
        has_key = any(map(is_secret_name, unlogged(headers.items()).keys() - {"cookie"}))
        return not has_key or self._options not in (SignIn(), SignIn(opens_browser=True))
