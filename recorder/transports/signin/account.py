"""The user's sign-in at one server. The SDK does the OAuth, and one refresh for all processes.

This adds what several proxies need: one browser window between them, and a pause after a sign-in
that failed, so that a client which keeps trying opens no more.
"""

import asyncio
import contextlib
import shutil
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import httpx2
from filelock import AsyncFileLock, Timeout
from mcp.client import oauth
from yarl import URL

from recorder.errors import UserError
from recorder.protocol import wire
from recorder.terminal import warn
from recorder.transports import ServerError
from recorder.transports.backs.posting import why_refused
from recorder.transports.backs.tls import tls_context
from recorder.transports.framing.exchanges import CHALLENGE, SESSION_ID, Reply, Send
from recorder.transports.framing.headers import VERSION, Headers
from recorder.transports.signin import SIGNED_IN, IssuedSecrets, SignIn, folder_for
from recorder.transports.signin.browser import open_browser, take_pasted_address

CLIENT_NAME = "MCP session recorder"
WAIT_SECONDS = 300.0
PAUSE_SECONDS = 300.0
_POLL_SECONDS = 0.1
_WAY_BACK = "If the server is wrapped, 'recorder unwrap CLIENT SERVER' lets the client sign in."
_USELESS = ("new_token_rejected", "scope_not_granted")
_LOOPBACK = dict.fromkeys(("all://127.0.0.1", "all://localhost", "all://[::1]"))  # no web proxy


class Account:
    def __init__(self, url: str, options: SignIn, issued: IssuedSecrets) -> None:
        self._url, self._host, self._issued = url, URL(url).host, issued
        self.on_wait: Callable[[str], Awaitable[None]] | None = None
        self._folder = folder_for(url)
        self._failure = self._folder / "failure"
        self._steps = _Steps(options)
        self._tried = ""  # the access token that was last sent
        self._prompts: set[asyncio.Task[None]] = set()
        settings = oauth.ServerSettings(
            scopes=options.scopes,
            redirect_uri=options.redirect_uri,
            allow_fixed_redirect_uri=bool(options.redirect_uri),
        )
        self._auth = oauth.OAuthApp(
            CLIENT_NAME,
            store=oauth.FileOAuthStore(self._folder, encryption_key=None),
            authorization_handler=self._prompt if options.opens_browser else None,
            client_metadata_url=options.client_metadata_url,
            server_settings={url: settings},
            steps=self._steps,
            http_client_factory=partial(httpx2.AsyncClient, mounts=_LOOPBACK, verify=tls_context()),
        ).auth(url, user_id="local")

    async def send(self, send: Send, verb: str, headers: Headers, refusal: Reply | None) -> Reply:
        """Make a request with a token, and again with a better one if the server refuses that.

        `refusal` is the server's reply to this request without a token, if it has had it so.
        """
        # After a handshake, with or without a session id, the SDK is to prompt only for a POST.
        in_session = {SESSION_ID: "yes"} if headers.keys() & {SESSION_ID, VERSION} else {}
        flow = self._auth.async_auth_flow(httpx2.Request(verb, self._url, headers=in_session))
        reply = refusal
        if self._prompts and verb == "POST":  # such as `initialize`, after a probe has timed out
            await self._say_why()
        try:
            request = await anext(flow)
            while True:
                if bearer := request.headers.get("authorization"):
                    reply = await self._send_with(bearer, send, headers)
                reply = reply or await send(headers)
                challenge = reply.headers.get(CHALLENGE, "").encode(errors="replace")
                seen = httpx2.Response(reply.status, headers=[(CHALLENGE.encode(), challenge)])
                try:
                    request = await flow.asend(seen)
                except StopAsyncIteration:
                    return reply
        except oauth.OAuthError as error:
            if error.reason in _USELESS:
                self._failure.write_text(_cause(error), encoding="utf-8")
            advice = "Run 'recorder login URL', or give a token with --header or --header-env. "
            text = self._explain(error, advice)
            # Many clients show nothing of an error in a handshake. Nobody waits for a GET stream.
            if error.reason != "paused" and (verb == "POST" or not in_session):
                warn(text)
            said = f"{why_refused(reply, advise=False)} " if reply else ""
            raise ServerError(said + text) from None
        finally:
            await flow.aclose()

    async def log_in(self) -> None:
        async def show(url: str) -> None:
            open_browser(url).cancel()  # whether there is one makes no difference here
            warn(f"To sign in to {self._host}, open this address, if no browser has opened it:")
            print(self._steps.authorization_url, flush=True)
            warn("A browser elsewhere ends at a page that does not load. Paste its address here.")
            await take_pasted_address(url)

        try:
            await oauth.authorize_in_browser(self._auth, open_url=show, timeout=WAIT_SECONDS)
        except oauth.OAuthError as error:
            raise UserError(self._explain(error)) from None
        self._on_signed_in()

    async def log_out(self) -> bool | None:
        """Whether the tokens were revoked as well as deleted. None if there were none."""
        had_tokens = (self._folder / SIGNED_IN).exists()
        try:
            is_revoked = await self._auth.delete_tokens()
        except oauth.OAuthError:  # the store is damaged, and deleting it is the cure
            is_revoked = False
        try:
            with contextlib.suppress(FileNotFoundError):
                shutil.rmtree(self._folder)
        except OSError as error:
            raise UserError(f"Cannot delete {self._folder}: {error.strerror}.") from None
        return is_revoked if had_tokens else None

    async def _send_with(self, bearer: str, send: Send, headers: Headers) -> Reply:
        token = bearer.removeprefix("Bearer ")
        if token != self._tried:
            self._issued.add_token(token)
            if tokens := await self._auth.get_tokens():
                secret = tokens.client.client_secret if tokens.client else None
                for other in filter(None, (tokens.refresh_token, secret)):
                    self._issued.add_token(other)
            self._tried = token
        reply = await send(headers | {"authorization": bearer})
        # An error quotes such a body, to the client and on stderr.
        if token.encode() in reply.body and (
            reply.status >= 300 or wire.parse(reply.body).id is None
        ):
            reply.body = reply.body.replace(token.encode(), b"[redacted]")
        return reply

    async def _prompt(self, auth: oauth.UserAuth, challenge: oauth.Challenge | None) -> None:
        """The sign-in outlives the request: a client may give up while the user is typing."""
        task = asyncio.create_task(self._sign_in_once(challenge))
        self._prompts.add(task)
        task.add_done_callback(self._prompts.discard)
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(task)

    async def _sign_in_once(self, challenge: oauth.Challenge | None) -> None:
        lock = AsyncFileLock(self._folder / "lock", run_in_executor=False)
        try:
            await lock.acquire(blocking=False)
        except Timeout:  # another proxy is at it
            await self._say_why()
            await lock.acquire()
        try:
            if not await self._has_better_token(challenge):
                await self._sign_in(challenge)
        finally:
            await lock.release()

    async def _sign_in(self, challenge: oauth.Challenge | None) -> None:
        earlier = self._recent_failure()
        if earlier:
            raise oauth.OAuthError(earlier, reason="paused")
        is_open = False

        async def open_window(url: str) -> None:
            nonlocal is_open
            # If this process is killed now, the next one may open one more window.
            unfinished = "" if earlier is None else "Two sign-ins were left unfinished"
            self._failure.write_text(unfinished, encoding="utf-8")
            is_open, opening = True, open_browser(url)
            await self._say_why()
            while self._failure.exists():  # `recorder login` deletes it when it succeeds
                if opening.done() and not opening.result():
                    is_open = False
                    self._failure.unlink(missing_ok=True)
                    raise oauth.OAuthError("No browser could be opened")
                await asyncio.sleep(_POLL_SECONDS)
            raise oauth.OAuthError(reason="signed_in_elsewhere")

        try:
            await oauth.authorize_in_browser(
                self._auth, challenge, open_url=open_window, timeout=WAIT_SECONDS
            )
        except oauth.OAuthError as error:
            if error.reason == "signed_in_elsewhere":
                return
            if is_open:
                self._failure.write_text(_cause(error), encoding="utf-8")
            raise
        self._on_signed_in()

    async def _say_why(self) -> None:
        waiting = f"Waiting for you to sign in to {self._host} in your browser."
        warn(waiting)
        if self.on_wait:
            await self.on_wait(waiting)

    def _on_signed_in(self) -> None:
        (self._folder / SIGNED_IN).touch()
        self._failure.unlink(missing_ok=True)

    async def _has_better_token(self, challenge: oauth.Challenge | None) -> bool:
        tokens = await self._auth.get_tokens()
        if tokens is None or tokens.expired or tokens.access_token == self._tried:
            return False
        needed = challenge.scopes if challenge and challenge.insufficient_scope else ()
        return set(needed) <= set(tokens.requested_scopes)

    def _recent_failure(self) -> str | None:
        """Why the last sign-in failed, during the pause after it. Empty if it was cut off."""
        with contextlib.suppress(FileNotFoundError):
            if abs(time.time() - self._failure.stat().st_mtime) < PAUSE_SECONDS:
                return self._failure.read_text(encoding="utf-8")
        return None

    def _explain(self, error: oauth.OAuthError, advice: str = "") -> str:
        failed = f"Cannot sign in to {self._host}"
        if error.reason == "store_failed":
            return (
                f"{failed}: The tokens in {self._folder} cannot be read or written. "
                "'recorder logout URL' deletes them."
            )
        if isinstance(error, oauth.OAuthUnavailableError):  # the next request tries again
            return f"{failed}: {_cause(error)}."
        return f"{failed}: {_cause(error)}. {advice}{_WAY_BACK}"


class _Steps(oauth.OAuthSteps):
    def __init__(self, options: SignIn) -> None:
        self._options = options
        self.authorization_url = ""

    async def get_client(
        self, ctx: oauth.StepContext, discovery: oauth.Discovery, scopes: Sequence[str], /
    ) -> oauth.RegisteredClient:
        """A client that the user names belongs to the issuer at which it first signed in."""
        issuer = discovery.authorization_server.issuer
        client_id, secret = self._options.client_id, self._options.client_secret
        known = ctx.tokens and ctx.tokens.client
        if known and known.kind == "pre_registered" and client_id in (None, known.client_id):
            if known.issuer != issuer:
                raise oauth.OAuthError(
                    "The server now names another authorization server than the client id's; "
                    "if you trust that one, run 'recorder logout URL' first"
                )
            client_id, secret = known.client_id, secret or known.client_secret
        if client_id:
            return oauth.RegisteredClient(issuer=issuer, client_id=client_id, client_secret=secret)
        return await super().get_client(ctx, discovery, scopes)

    async def start_authorization(
        self,
        ctx: oauth.StepContext,
        discovery: oauth.Discovery,
        client: oauth.RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> oauth.PendingAuthorization:
        pending = await super().start_authorization(ctx, discovery, client, scopes, **params)
        self.authorization_url = pending.url
        return pending


def _cause(error: oauth.OAuthError) -> str:
    """In a user's words: the SDK's later sentences are advice for programmers."""
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return (
            "It offers no sign-in, or admits only clients that it knows; give such a client's "
            f"--client-id (the redirect URI is {error.redirect_uri}, on any port)"
        )
    if error.reason == "access_denied":
        return "The sign-in was refused"
    return str(error).partition(". ")[0]
