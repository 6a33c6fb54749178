"""OAuth sign-in. The specification forbids passing tokens through, so the proxy is the client.

    authorizer whether a request gets a token; it loads `account` only then
    account    one server's tokens, on the SDK's OAuth client, which is slow to import
    browser    the user's part: a window, or an address to paste

Tokens are kept in a private folder for each server URL, and go to that URL's origin only. Every
redactor knows a token before a server gets it. All proxies share one sign-in and one refresh.
"""

import threading
import weakref
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from recorder.places import home

if TYPE_CHECKING:
    from recorder.redaction import Redactor

SIGNED_IN = "signed-in"
"""An empty file beside a server's tokens, which says without the SDK that there are some."""
_RECENT_SECRETS = 32


class SignIn(Struct, frozen=True):
    """How to sign in. By default the proxy registers itself, and asks for the suggested scopes."""

    client_id: str | None = None
    client_secret: str | None = None
    client_metadata_url: str | None = None
    scopes: tuple[str, ...] | None = None
    redirect_uri: str | None = None
    opens_browser: bool = False
    """Without it, only stored tokens are used and renewed."""


class IssuedSecrets:
    """Tells redactors of the secrets that servers issue while they run. It is thread-safe."""

    def __init__(self) -> None:
        self._redactors: weakref.WeakSet[Redactor] = weakref.WeakSet()
        self._recent: deque[str] = deque(maxlen=_RECENT_SECRETS)
        self._lock = threading.Lock()

    def subscribe(self, redactor: "Redactor") -> None:
        with self._lock:
            self._redactors.add(redactor)
            for token in self._recent:
                redactor.learn({"secret": token})

    def add_token(self, token: str) -> None:
        with self._lock:
            if token not in self._recent:
                self._recent.append(token)
                for redactor in self._redactors:
                    redactor.learn({"secret": token})

    def add_cookie(self, cookie: str) -> None:
        """It may change with every reply, so redactors forget it sooner than a token."""
        with self._lock:
            for redactor in self._redactors:
                redactor.headers({"cookie": cookie})


def folder_for(url: str) -> Path:
    """Where a server's tokens are. Its name is a digest, since a URL may hold a secret."""
    import hashlib  # loads OpenSSL, which the stdio proxy does without

    return home() / "sign-in" / hashlib.sha256(url.encode()).hexdigest()[:32]
