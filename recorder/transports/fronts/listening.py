"""Where a front listens, and whom it lets in."""

import contextlib
import functools
import ipaddress
from typing import Literal
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct

from recorder.errors import UserError

TOKEN_VARIABLE = "RECORDER_TOKEN"
MAX_SESSIONS = 256
IDLE_SECONDS = 1800.0
BACKLOG = 1024

Transport = Literal["http", "sse", "websocket"]


class Listen(Struct, frozen=True):
    transport: Transport
    host: str
    port: int
    path: str
    token: str = ""
    max_sessions: int = MAX_SESSIONS
    idle_seconds: float = IDLE_SECONDS

    @classmethod
    def at(
        cls,
        url: str,
        token: str = "",
        max_sessions: int = MAX_SESSIONS,
        idle_seconds: float = IDLE_SECONDS,
    ) -> "Listen":
        """A path that ends in `/sse` means HTTP+SSE. Port 0 means any free port."""
        parts = split_url(url, "--listen", ("http", "ws"))
        host, path, token = parts.hostname or "", parts.path.rstrip("/"), token.strip()
        if not (token or is_loopback(host)):
            raise UserError(
                f"Other machines could reach {host}. Listen on 127.0.0.1, or set {TOKEN_VARIABLE} "
                "to a bearer token that clients must send."
            )
        port = 80 if parts.port is None else parts.port
        transport: Transport = "http"
        if parts.scheme == "ws":
            transport = "websocket"
        elif path.endswith("/sse"):
            transport = "sse"
        return cls(transport, host, port, path, token, max_sessions, idle_seconds)

    def url(self, port: int) -> str:
        scheme = "ws" if self.transport == "websocket" else "http"
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{scheme}://{host}:{port}{self.path}"

    def objection(self, path: str, headers: dict[str, str]) -> tuple[int, str] | None:
        """The status and the reason with which to turn a request away, if there is one.

        A web page can reach loopback, by its own name too (DNS rebinding). Elsewhere this machine
        has names that we cannot know, and the token keeps such a page out.
        """
        host, origin = headers.get("host", ""), headers.get("origin")
        if is_loopback(self.host) and not _names_loopback(f"//{host}"):
            return 421, "The proxy answers only to a loopback name in the Host header."
        if not (origin is None or _names_loopback(origin) or origin == f"http://{host}"):
            return 403, "The proxy takes no requests from a page of this Origin."
        if self.token and not self._is_bearer(headers.get("authorization", "")):
            return 401, f"Send the proxy's {TOKEN_VARIABLE} as 'Authorization: Bearer TOKEN'."
        if path.rstrip("/") != self.path:
            return 404, f"The proxy serves only {self.path or '/'}."
        return None

    @property
    def full(self) -> str:
        return f"The proxy has its limit of {self.max_sessions} sessions open (--max-sessions)."

    def _is_bearer(self, authorization: str) -> bool:
        import hmac  # loads OpenSSL, which the stdio proxy does without

        scheme, _, token = authorization.partition(" ")
        given, wanted = (text.encode(errors="surrogateescape") for text in (token, self.token))
        return scheme.lower() == "bearer" and hmac.compare_digest(given, wanted)


def split_url(url: str, option: str, schemes: tuple[str, ...]) -> SplitResult:
    from yarl import URL  # what the transports will read it with; stdio does without

    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if URL(url).port is not None and parts.scheme in schemes and parts.hostname:
            return parts
    starts = ", ".join(f"{scheme}://" for scheme in schemes)
    raise UserError(f"{option} takes a URL ({starts}) with a valid host and port.")


def is_loopback(host: str) -> bool:
    if host in ("127.0.0.1", "localhost"):
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@functools.lru_cache(maxsize=16)
def _names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
