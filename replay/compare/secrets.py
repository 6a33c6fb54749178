"""Placeholders and the secrets that they stand for, while a recording is run again.

All that is read, recorded or live, passes `hide`. Only bytes on their way to the server pass
`reveal`, so nothing that is compared, printed or stored holds a secret.
"""

import os
from typing import Any
from urllib.parse import quote, quote_plus

from recorder.log.key import existing_key
from recorder.redaction import PLACEHOLDER, Redactor
from recorder.transports.connect import Upstream
from replay.normalise.leaves import replaced

VARIABLE_PREFIX = "REPLAY_SECRET_"


class MissingSecret(LookupError):
    """Its argument is the environment variable that would supply it."""


class Secrets:
    """A redactor that remembers what it hid."""

    def __init__(self, upstream: Upstream | None = None) -> None:
        self._hidden: dict[str, bytes] = {}
        self._redactor = redactor = Redactor(
            existing_key() or os.urandom(32), on_hide=self._remember
        )
        redactor.learn(os.environ)
        if upstream:
            redactor.learn(upstream.headers)
            upstream.issued.subscribe(redactor)
            redactor.argv([*upstream.command, upstream.url or ""])
        for name, value in os.environ.items():
            redactor.placeholder(value)  # a variable of any name may hold a recorded secret
            if name.startswith(VARIABLE_PREFIX):
                redactor.learn({"secret": value})
        for secret in list(self._hidden.values()):  # in a URL, each has another placeholder
            for encoded in quote(secret, safe=""), quote_plus(secret):
                redactor.placeholder(encoded)

    def hide(self, message: bytes) -> bytes:
        return self._redactor.message(message)

    def hide_in_text(self, text: str) -> str:
        return self._redactor.text(text)

    def reveal(self, value: Any) -> Any:
        """The value with a secret in place of each placeholder. Raises `MissingSecret`."""
        return replaced(value, self._revealed)

    def _revealed(self, _key: str, leaf: Any) -> Any:
        if not isinstance(leaf, str):
            return leaf
        return PLACEHOLDER.sub(lambda match: self._secret(match[0]), leaf)

    def _secret(self, placeholder: str) -> str:
        variable = VARIABLE_PREFIX + placeholder.strip("[]").partition(":")[2].upper()
        if given := os.environ.get(variable):
            return given
        if placeholder not in self._hidden:
            raise MissingSecret(variable)
        secret = self._hidden[placeholder].decode(errors="surrogatepass")
        self._redactor.learn({"secret": secret})  # its variable may have a harmless name
        return secret

    def _remember(self, placeholder: bytes, secret: bytes) -> None:
        self._hidden[placeholder.decode()] = secret
